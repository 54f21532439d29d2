"""Image folders, flat or with a folder per class, and single images."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from lrframe.data.options import ReadOptions
from lrframe.data.rows import Rows
from lrframe.errors import UserError

SUFFIXES = frozenset(
    [".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"]
)
_IN_MEMORY_BYTES = 2**30
_DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "F")
_GREY_MODES = ("1", "L", "LA", *_DEEP_MODES)


def read(path: Path, options: ReadOptions) -> Rows:
    """Images in natural order, as (height, width) if all are grey, else (height, width, 3).

    They are decoded at once if they fit in 1 GiB, and on demand if not or if the reader option
    `stream` is true. The first level of subfolders gives the labels.
    """
    files = natural_files(path, SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no images ({' '.join(sorted(SUFFIXES))}).")
    names = [file.relative_to(path if path.is_dir() else path.parent) for file in files]
    y = np.array([name.parts[0] if len(name.parts) > 1 else "" for name in names])
    images = ImageFiles(files, options.shape)
    size = math.prod(images.shape) * images.dtype.itemsize
    stream = (options.reader_options or {}).get("stream", size > _IN_MEMORY_BYTES)
    return Rows(
        images if stream else images[np.arange(len(files))],
        y if (y != "").any() else None,
        carried={"file": np.array([name.as_posix() for name in names])},
        digest=digest(files) if stream else None,
    )


def natural_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """The files below a folder with these suffixes, hidden ones apart; 2 comes before 10."""
    found: list[Path] = []
    for path in sorted(folder.iterdir(), key=_natural):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.suffix.lower() in suffixes:
            found.append(path)
        elif path.is_dir():
            found += natural_files(path, suffixes)
    return found


def _natural(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", path.name.casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], path.name


def digest(files: Sequence[Path]) -> str:
    """A fingerprint of the files' bytes."""
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


class ImageFiles:
    """Images decoded on demand, with pixels from 0 to 255, and resized if `shape` is given."""

    def __init__(self, files: Sequence[Path], shape: Sequence[int] | None) -> None:
        if shape is not None and (len(shape) < 2 or list(shape[2:]) not in ([], [3])):
            raise UserError(f"--data.shape for images is [h, w] or [h, w, 3], not {list(shape)}.")
        self.files = files
        sizes, modes = zip(*map(_header, files), strict=True)
        if shape is None:
            for file, size in zip(files, sizes, strict=True):
                if size != sizes[0]:
                    raise UserError(
                        f"{file} has height and width {size}, but {files[0]} has {sizes[0]}. "
                        "To resize all, pass --data.shape [h,w] for grey or [h,w,3] for colour."
                    )
            shape = sizes[0] if set(modes) <= set(_GREY_MODES) else (*sizes[0], 3)
        self.shape = (len(files), *shape)
        self.dtype = np.dtype(np.float32 if set(modes) & set(_DEEP_MODES) else np.uint8)

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(index), *self.shape[1:]), self.dtype)

        def fill(slot: int) -> None:
            pixels[slot] = self._decode(self.files[index[slot]])

        # Only the decoding of large images spends long enough outside the GIL to gain.
        if math.prod(self.shape[1:]) < 2**15:
            list(map(fill, range(len(index))))
        else:
            with ThreadPoolExecutor() as pool:
                list(pool.map(fill, range(len(index))))
        return pixels

    def _decode(self, path: Path) -> np.ndarray:
        _, height, width, *colour = self.shape
        with _opened(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            gain = 1 / 257 if image.mode.startswith("I") else 1
            if image.mode in _DEEP_MODES:
                image = image.convert("F")
            else:
                if image.has_transparency_data:
                    white = Image.new("RGBA", image.size, "white")
                    image = Image.alpha_composite(white, image.convert("RGBA"))
                image = image.convert("RGB" if colour else "L")
            pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        pixels = pixels if gain == 1 else pixels * gain
        return pixels[..., None] if colour and pixels.ndim == 2 else pixels


def _header(path: Path) -> tuple[tuple[int, int], str]:
    """Height and width as the image is shown, and its mode."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if turned else (image.height, image.width), image.mode


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} cannot be read as an image: {error}") from error
