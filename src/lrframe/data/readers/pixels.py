"""One image file as it is shown: upright, on white, with pixels from 0 to 255."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from lrframe.data import limits
from lrframe.errors import UserError

# Pillow goes by a file's contents, and hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_FAILURES = (OSError, SyntaxError, Image.DecompressionBombError)
_DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "F")
_GREY_MODES = ("1", "L", "LA", *_DEEP_MODES)


def header(path: str | Path) -> tuple[tuple[int, ...], type]:
    """The shape and type that `decode` would give, without decoding."""
    try:
        with _open(path) as image:
            size = image.size if _orientation(image) > 4 else image.size[::-1]
            shape = size if image.mode in _GREY_MODES else (*size, 3)
            return shape, np.float32 if image.mode in _DEEP_MODES else np.uint8
    except _FAILURES as error:
        raise _unreadable(path, error) from error


def decode(path: str | Path, shape: Sequence[int] | None = None) -> np.ndarray:
    """The pixels, grey (height, width) or colour (height, width, 3), brought to any `shape`."""
    try:
        with _open(path) as image:
            if shape and min(image.size) >= 4 * max(shape[:2]):
                image.draft(None, (2 * max(shape[:2]),) * 2)  # JPEG can skip the finest detail
            if _orientation(image) > 1:
                ImageOps.exif_transpose(image, in_place=True)
            return _array(image, shape)
    except _FAILURES as error:
        raise _unreadable(path, error) from error


def _array(image: Image.Image, shape: Sequence[int] | None) -> np.ndarray:
    colour = len(shape) == 3 if shape else image.mode not in _GREY_MODES
    mode = "F" if image.mode in _DEEP_MODES else "RGB" if colour else "L"
    whole_numbers = image.mode.startswith("I")
    if mode != "F" and image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != mode:
        image = image.convert(mode)
    if shape and image.size != (shape[1], shape[0]):
        image = image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    values = np.asarray(image) / np.float32(257) if whole_numbers else np.asarray(image)
    return np.stack([values] * 3, axis=2) if colour and mode == "F" else values


def _open(path: str | Path) -> Image.Image:
    image = Image.open(path, formats=_FORMATS)
    if image.width * image.height > limits.PIXELS:
        image.close()
        limits.require_within(path, image.width * image.height, limits.PIXELS, "pixels")
    return image


def _orientation(image: Image.Image) -> int:
    if "exif" not in image.info and "xmp" not in image.info:
        return 1  # Pillow turns TIFF files by itself
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def _unreadable(path: str | Path, error: Exception) -> UserError:
    if isinstance(error, Image.DecompressionBombError):
        return UserError(f"{path} has too many pixels; the limit is {limits.PIXELS:,}.")
    return UserError(f"{path} cannot be read as an image ({', '.join(_FORMATS)}): {error}")
