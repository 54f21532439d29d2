"""Image folders, flat or with a folder per class, and single images."""

import hashlib
import math
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from lrframe.data.options import ReadOptions
from lrframe.data.readers import pixels
from lrframe.data.rows import Rows
from lrframe.errors import UserError
from lrframe.output.frames import write_images

File = str | Path
T = TypeVar("T")

SUFFIXES = frozenset(
    ".bmp .gif .jfif .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
_UNREADABLE = frozenset([".avif", ".heic", ".heif"])  # photos, which must not pass for strays
_IN_MEMORY_BYTES = 2**30
_COMMON_SIDE = 64  # the longest side that images of mixed sizes are brought to
_NUMBERS = re.compile(r"(\d+)")


def read(path: Path, options: ReadOptions) -> Rows:
    """Images in natural order. The first level of subfolders gives the labels."""
    folder = path if path.is_dir() else path.parent
    names = list(_natural_names(path, SUFFIXES | _UNREADABLE)) if path.is_dir() else [path.name]
    if not names:
        raise UserError(f"{path} holds no images ({' '.join(sorted(SUFFIXES))}).")
    y = np.array([name.partition("/")[0] if "/" in name else "" for name in names])
    return replace(
        from_files([f"{folder}/{name}" for name in names], options),
        y=y if (y != "").any() else None,
        carried={"file": np.array(names)},
        writer=write_images,
    )


def from_files(files: Sequence[File], options: ReadOptions) -> Rows:
    """Pixels from 0 to 255, as (height, width) if all are grey, else (height, width, 3).

    They are decoded at once if they fit in 1 GiB, and on demand if not or if the reader option
    `stream` is true.
    """
    extra = options.reader_options or {}
    like = extra.get("like")
    shape = options.shape or (like if like and _is_image_shape(like) else None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit is ours
        if not extra.get("stream") and (alike := _all_alike(files, options.shape, shape)):
            return alike
        images = ImageFiles(files, shape)
        size = math.prod(images.shape) * images.dtype.itemsize
        resized = "" if options.shape else images.resized
        if extra.get("stream", size > _IN_MEMORY_BYTES):
            return Rows(images, digest=digest(files), resized=resized)
        return Rows(images[np.arange(len(files))], resized=resized)


def _all_alike(
    files: Sequence[File], asked: Sequence[int] | None, shape: Sequence[int] | None
) -> Rows | None:
    """The usual folder, in one pass: None as soon as a file is unlike the first, or unexpected."""
    if asked and not _is_image_shape(asked):
        return None
    first = pixels.decode(files[0], asked)
    if first.nbytes * len(files) > _IN_MEMORY_BYTES or tuple(shape or first.shape) != first.shape:
        return None
    x = np.empty((len(files), *first.shape), first.dtype)
    alike = True

    def fill(slot: int) -> None:
        nonlocal alike
        if alike:
            image = pixels.decode(files[slot], asked)
            if (image.shape, image.dtype) == (first.shape, first.dtype):
                x[slot] = image
            else:
                alike = False

    _each(fill, files)
    return Rows(x) if alike else None


def _each(work: Callable[[int], T], files: Sequence[File]) -> list[T]:
    # Only the decoding of large files spends long enough outside the GIL to gain from threads.
    if len(files) < 2 or Path(files[0]).stat().st_size < 2**13:
        return list(map(work, range(len(files))))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, range(len(files))))


def _is_image_shape(shape: Sequence[int]) -> bool:
    return len(shape) >= 2 and list(shape[2:]) in ([], [3])


class ImageFiles:
    """Images decoded on demand, and resized to `shape` or, if sizes differ, to a common one."""

    def __init__(self, files: Sequence[File], shape: Sequence[int] | None) -> None:
        if shape is not None and not _is_image_shape(shape):
            raise UserError(f"--data.shape for images is [h, w] or [h, w, 3], not {list(shape)}.")
        self.files = files
        shapes, dtypes = zip(*map(pixels.header, files), strict=True)
        sizes = [own[:2] for own in shapes]
        size = tuple(shape[:2]) if shape else sizes[0]
        odd = next((index for index, own in enumerate(sizes) if own != size), None)
        self.resized = ""
        if odd is not None:
            other = "the training data" if shape else files[0]
            self.resized = f"{files[odd]} has height and width {sizes[odd]}, but {other} has {size}"
            if shape is None:
                median = np.median(sizes, axis=0)
                median *= min(1, _COMMON_SIDE / median.max())
                size = tuple(median.round().clip(min=1).astype(int).tolist())
        self.shape = (len(files), *(shape or (*size, *max(own[2:] for own in shapes))))
        self.dtype = np.result_type(*set(dtypes))

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        x = np.empty((len(index), *self.shape[1:]), self.dtype)
        files = [self.files[row] for row in index]

        def fill(slot: int) -> None:
            x[slot] = pixels.decode(files[slot], self.shape[1:])

        _each(fill, files)
        return x


def natural_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """The files below a folder with these suffixes, hidden ones apart; 2 comes before 10."""
    return [folder / name for name in _natural_names(folder, suffixes)]


def _natural_names(folder: Path, suffixes: frozenset[str], prefix: str = "") -> Iterator[str]:
    endings = tuple(suffixes)
    for entry in sorted(os.scandir(folder), key=_natural):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from _natural_names(Path(entry.path), suffixes, f"{prefix}{entry.name}/")
        elif entry.name.lower().endswith(endings):
            yield prefix + entry.name


def _natural(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
    pieces = _NUMBERS.split(entry.name.casefold())
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, entry.name


def digest(files: Sequence[File]) -> str:
    """A fingerprint of the files' bytes."""
    whole = hashlib.sha256()
    for path in files:
        with Path(path).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
