"""Outputs as pictures: a folder of images for each, or a video, beside a table of the rest."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from lrframe.data.rows import Rows
from lrframe.data.spec import DataSpec
from lrframe.output.writers import Add, write_csv

# Takes a batch of 8-bit pictures (n, h, w) or (n, h, w, 3).
Sink = Callable[[np.ndarray], None]


@contextmanager
def write_images(path: Path, rows: Rows, spec: DataSpec) -> Iterator[Add]:
    """A folder of PNG files for each output that is a picture, named after the input files."""
    with _writing(path, rows, spec, _image_folder) as add:
        yield add


@contextmanager
def write_videos(path: Path, rows: Rows, spec: DataSpec) -> Iterator[Add]:
    """An H.264 video for each output that is a picture."""
    with _writing(path, rows, spec, _video_file) as add:
        yield add


@contextmanager
def _writing(
    path: Path, rows: Rows, spec: DataSpec, opener: Callable[[Path, Rows, ExitStack], Sink]
) -> Iterator[Add]:
    path.mkdir()
    sinks: dict[str, Sink] = {}
    pending: list[Future[None]] = []
    with ExitStack() as files, ThreadPoolExecutor(1) as worker:
        add_rest = files.enter_context(write_csv(path / "rows.csv", rows, spec))

        def write(outputs: dict[str, np.ndarray]) -> None:
            shaped = {name: v for name, v in outputs.items() if v.shape[1:] == spec.shape}
            if rest := {name: v for name, v in outputs.items() if name not in shaped}:
                add_rest(rest)
            for name, pictures in _pictures(shaped, rows.info.get("kind") == "video").items():
                if name not in sinks:
                    sinks[name] = opener(path / name, rows, files)
                sinks[name](pictures)

        def add(outputs: dict[str, np.ndarray]) -> None:
            # One batch is compressed while the next is computed, and no more are kept waiting.
            if pending:
                pending.pop().result()
            pending.append(worker.submit(write, outputs))

        yield add
        if pending:
            pending.pop().result()


def _pictures(outputs: Mapping[str, np.ndarray], video: bool) -> dict[str, np.ndarray]:
    """Outputs as 8-bit pictures, under the names that their users know them by."""
    shown = {name: torch.from_numpy(values) for name, values in outputs.items()}
    if shown.keys() >= {"low_rank", "sparse", "mask"}:
        low_rank, sparse, mask = (shown.pop(name) for name in ("low_rank", "sparse", "mask"))
        # A pixel has one mask for all its channels.
        shown["masks"] = mask if mask.ndim == 3 else mask[..., 0]
        if video:
            foreground = _bytes(low_rank + sparse).mul_(mask.view(torch.uint8))
            shown |= {"background": low_rank, "foreground": foreground}
        else:
            shown |= {"low_rank": low_rank, "outliers": sparse.abs()}
    return {name: _bytes(values).contiguous().numpy() for name, values in shown.items()}


def _bytes(values: torch.Tensor) -> torch.Tensor:
    if values.is_floating_point():
        return values.clamp(0, 255).round_().to(torch.uint8)
    return values.to(torch.uint8) * 255 if values.dtype == torch.bool else values.to(torch.uint8)


def _image_folder(path: Path, rows: Rows, files: ExitStack) -> Sink:
    inputs = [Path(name) for name in rows.carried["file"]]
    names = [name.with_suffix(".png") for name in inputs]
    if len(set(names)) < len(names):  # a.jpg beside a.png
        names = [name.with_name(f"{name.name}.png") for name in inputs]
    remaining = iter(names)

    def sink(pictures: np.ndarray) -> None:
        for picture in pictures:
            file = path / next(remaining)
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(file, compress_level=1)

    return sink


def _video_file(path: Path, rows: Rows, files: ExitStack) -> Sink:
    import av

    container = files.enter_context(av.open(path.with_suffix(".mp4"), "w"))
    rate = Fraction(rows.info["frame_rate"]).limit_denominator(1001)
    stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "18"})
    codec = stream.codec_context
    codec.height, codec.width = rows.shape[:2]
    # Players expect halved chroma, which needs even sides.
    codec.pix_fmt = "yuv444p" if codec.height % 2 or codec.width % 2 else "yuv420p"
    codec.thread_count = 1
    files.callback(lambda: container.mux(stream.encode()))  # the frames still in the encoder

    def sink(pictures: np.ndarray) -> None:
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "rgb24")
            container.mux(stream.encode(frame))

    return sink
