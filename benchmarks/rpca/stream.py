"""Streaming a 320x240 colour video: frames a second, and peak memory against the clip's length."""

import tempfile
from collections import deque
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

import lrframe
from benchmarks.results import Result, benchmark
from benchmarks.running import fit, process, timed

SHORT = 300
CLIP = "video/highway.mpg"


def looped(source: Path, path: Path, frames: int) -> Path:
    """An H.264 clip of that many frames, made of the source's."""
    pixels = lrframe.read(source, lrframe.ReadOptions(shape=[240, 320, 3])).x
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=320, height=240)
        for index in islice(cycle(range(pixels.shape[0])), frames):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels[np.array([index])][0])))
        file.mux(stream.encode())
    return path


@benchmark(CLIP)
def memory(run):
    """Memory while streaming.

    The command's peak megabytes for 3,000 frames of 320 by 240 in colour, beside those for 300.
    """
    peaks = {"`fit`, with its outputs and report": [], "`predict`, updating": []}
    for frames in (SHORT, 10 * SHORT):
        clip = looped(run.data / CLIP, run.scratch / f"{frames}.mp4", frames)
        folder, model = run.scratch / f"run{frames}", run.scratch / f"run{SHORT}" / "model.ckpt"
        fitting = ["fit", "--config=rpca/video", "--data.train", clip, "--run_dir", folder]
        predicting = [
            "predict",
            "--ckpt_path",
            model,
            "--input",
            clip,
            "--output",
            folder / "again",
        ]
        predicting.append("--model.update=closed_form")
        for each, argv in zip(peaks.values(), (fitting, predicting), strict=True):
            each.append(process("-m", "lrframe", *argv)[1])
    for name, (short, long) in peaks.items():
        yield Result(name, [long], {"300 frames": [short]}).at_most(1.1, "300 frames")


@benchmark(CLIP)
def streaming(run):
    """Streaming.

    Frames a second of `rpca/video` on 320 by 240 in colour. When updating, every frame joins the
    running sums, and the config renews the dictionary at every ninth.
    """
    source, folder = run.data / CLIP, run.scratch
    fit("rpca/video", {"train": source}).save(saved := folder / "model.ckpt")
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
            yield Result(f"{name}, {update or 'scoring only'}", [count / took]).at_least(200)
