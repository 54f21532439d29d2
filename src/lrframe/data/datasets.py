"""Named data sets. Each is a function `(part, ReadOptions) -> Rows`, for `name` or `name:part`."""

from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lrframe.data.options import ReadOptions
from lrframe.data.rows import Rows
from lrframe.errors import UserError, unknown


def digits(part: str, options: ReadOptions) -> Rows:
    """scikit-learn's 1,797 digits of 8x8 pixels. Every fourth is in `test`, the rest in `train`."""
    from sklearn.datasets import load_digits

    data = load_digits()
    in_test = np.arange(len(data.target)) % 4 == 3
    chosen = np.isin(np.where(in_test, "test", "train"), _parts("digits", part))
    return Rows(data.images[chosen].astype(np.uint8), data.target[chosen])


def mnist(part: str, options: ReadOptions) -> Rows:
    return _torchvision("MNIST", part, options)


def fashion_mnist(part: str, options: ReadOptions) -> Rows:
    return _torchvision("FashionMNIST", part, options)


def cifar10(part: str, options: ReadOptions) -> Rows:
    return _torchvision("CIFAR10", part, options)


def _parts(name: str, part: str) -> list[str]:
    if part not in ("train", "test", "all", ""):
        raise unknown("part", part, ("train", "test", "all"), name)
    return [part] if part in ("train", "test") else ["train", "test"]


def _torchvision(name: str, part: str, options: ReadOptions) -> Rows:
    from torchvision import datasets

    root = Path(options.root).expanduser()
    parts = _parts(name, part)

    def load(download: bool) -> list[Any]:
        return [getattr(datasets, name)(root, train=p == "train", download=download) for p in parts]

    try:
        try:
            sets = load(download=False)
        except RuntimeError:  # absent, or still packed
            with FileLock(root / ".lrframe.lock"):  # ranks start together
                sets = load(download=True)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"{name} is not in {root} and could not be downloaded ({str(error).splitlines()[0]}). "
            "Point --data.root at a folder that holds it in torchvision's layout."
        ) from error
    return Rows(
        np.concatenate([np.asarray(data.data) for data in sets]),
        np.concatenate([np.asarray(data.targets) for data in sets]),
    )
