"""The sizes past which an input is refused before it is unpacked."""

from lrframe.errors import UserError

PIXELS = 150_000_000  # in one image
COLUMNS = 100_000
CATEGORIES = 1_000  # in one column
CLASSES = 10_000
STREAMED_BYTES = 2**38  # unpacked, for formats that are read a block at a time
MATLAB_BYTES = 2**33  # unpacked, for a file before version 7.3, which is loaded whole
WORKBOOK_BYTES = 2**31  # unpacked


def require_within(origin: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise UserError(f"{origin} has {count:,} {what}; the limit is {limit:,}.")


def require_unpacked(origin: object, size: int, limit: int = STREAMED_BYTES) -> None:
    if size > limit:
        raise UserError(
            f"{origin} unpacks to {size / 2**30:,.1f} GiB; the limit is {limit // 2**30} GiB. "
            "A .npy file has no limit."
        )
