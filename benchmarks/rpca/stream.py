"""Streaming a 320x240 colour video: frames a second, and peak memory against the clip's length."""

import subprocess
import sys
import tempfile
from collections import deque
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

import lrframe
from benchmarks.rpca.common import fit, parser, timed

SHORT = 300
# A child's peak memory starts at its parent's, so a small process in between starts it.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def looped(source: Path, path: Path, frames: int) -> Path:
    """An H.264 clip of that many frames, made of the source's."""
    pixels = lrframe.read(source, lrframe.ReadOptions(shape=[240, 320, 3])).x
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=320, height=240)
        for index in islice(cycle(range(pixels.shape[0])), frames):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels[np.array([index])][0])))
        file.mux(stream.encode())
    return path


def peak_megabytes(*arguments: object) -> float:
    """Of one `lrframe` command, in a process of its own."""
    command = [sys.executable, "-m", "lrframe", *map(str, arguments)]
    return int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command])) / 1024


def memory(source: Path, folder: Path) -> None:
    for frames in (SHORT, 10 * SHORT):
        clip, run = looped(source, folder / f"{frames}.mp4", frames), folder / f"run{frames}"
        fitting = peak_megabytes(
            "fit", "--config=rpca/video", "--data.train", clip, "--run_dir", run
        )
        predicting = peak_megabytes(
            *("predict", "--ckpt_path", folder / f"run{SHORT}" / "model.ckpt", "--input", clip),
            *("--output", run / "again", "--model.update=closed_form"),
        )
        print(f"{frames} frames: fit {fitting:.0f} MB; predict and update {predicting:.0f} MB")


def speed(source: Path, folder: Path) -> None:
    fit("video", source).save(saved := folder / "model.ckpt")
    frames = lrframe.read(source).x[np.arange(SHORT)]

    def from_file(model: lrframe.Method) -> int:
        rows = model.read(source)
        deque(model.outputs(rows), 0)
        return len(rows)

    def to_files(model: lrframe.Method) -> int:
        rows = model.read(source)
        assert rows.writer is not None
        with rows.writer(Path(tempfile.mkdtemp(dir=folder), "output"), rows, model.spec) as add:
            for outputs in model.outputs(rows):
                add(model.to_user(outputs))
        return len(rows)

    def live(model: lrframe.Method) -> int:
        return sum(len(model.predict(frame[None])["score"]) for frame in frames)

    for name, work in {
        "file to arrays": from_file,
        "file to 3 videos": to_files,
        "one frame a call": live,
    }.items():
        for update in (None, "closed_form", "recursive"):
            count, took = timed(work, lrframe.load(saved, update=update))
            print(
                f"{name:18} {update or 'score only':12} {count / took:4.0f} frames a second",
                flush=True,
            )


def main() -> None:
    arguments = parser(__doc__, "A colour video of 320x240, such as highway.mpg.")
    arguments.add_argument("part", choices=["speed", "memory"])
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (speed if args.part == "speed" else memory)(args.data, Path(folder))


if __name__ == "__main__":
    main()
