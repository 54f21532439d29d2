"""`rpca/faces` on the RASL sets: recovery of known warps, and the sharpness of the mean image."""

import numpy as np
from scipy.ndimage import affine_transform

import lrframe
from benchmarks.results import Result, benchmark
from benchmarks.running import fit

SETS = {"Al_Gore": [80, 60], "Dummy_59_59": [59, 59], "Digits_3": [37, 37]}


def shaken(image: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Copies moved by up to 3 pixels and 10 degrees, with other gains, noise and a covered patch.

    Also their warps (count, 3, 3), from centred (x, y) in the copy to the same in `image`.
    """
    random = np.random.default_rng(seed)
    size, copies, warps = np.array(image.shape) - 12, [], []
    for _ in range(count):
        angle, (x, y) = np.radians(random.uniform(-10, 10)), random.uniform(-3, 3, 2)
        cos, sin = np.cos(angle), np.sin(angle)
        warps.append([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])
        turn = np.array([[cos, sin], [-sin, cos]])  # the same, in (row, column) order
        offset = (np.array(image.shape) - 1) / 2 + (y, x) - turn @ ((size - 1) / 2)
        copy = affine_transform(image, turn, offset, tuple(size), mode="nearest")
        copy = copy * random.uniform(0.8, 1.2) + random.normal(0, 2, size)
        (top, left), side = random.integers(0, size - size // 5), size // 5
        copy[top : top + side[0], left : left + side[1]] = random.uniform(0, 255)
        copies.append(copy)
    return np.array(copies), np.array(warps)


def corner_errors(true: np.ndarray, found: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For each image, how far in pixels its worst corner lands from where the others' do."""
    height, width = shape
    corners = np.array([[x * width / 2, y * height / 2, 1] for x in (-1, 1) for y in (-1, 1)]).T
    landed = true[:, :2, :2] @ found @ corners + true[:, :2, 2:]
    errors: np.ndarray = np.linalg.norm(landed - np.median(landed, 0), axis=1).max(1)
    return errors


def sharpness(images: np.ndarray) -> float:
    """The mean squared gradient of the mean image, less a border of a tenth."""
    mean, edge = images.mean(0), min(images.shape[1:]) // 10
    return float(np.square(np.gradient(mean[edge:-edge, edge:-edge])).mean())


@benchmark("rasl", tuned="the weights and the coarse-to-fine schedule were chosen on these sets")
def alignment(run):
    """Alignment.

    `rpca/faces` on the sets of RASL. Sharpness is the mean image's mean squared gradient, after
    alignment over before. For known warps, one image is copied 100 times with shifts of up to 3
    pixels, turns of up to 10 degrees, a random gain, noise and a covered patch; 60 copies train.
    An image's error is that of its worst corner, in pixels.
    """
    for name, shape in SETS.items():
        x = (
            lrframe.read(run.data / "rasl" / name, lrframe.ReadOptions(shape=shape))
            .tensor()
            .numpy()
        )
        aligned, errors = fit("rpca/faces", {"train": x}).predict(x)["aligned"], []
        yield Result(f"{name}, sharpness", [sharpness(aligned) / sharpness(x)]).at_least(1)
        for seed in run.seeds(3):
            copies, true = shaken(np.pad(x[seed], 6, "edge"), 100, seed)
            found = fit("rpca/faces", {"train": copies[:60]}, seed).predict(copies)["warp"]
            errors.append(corner_errors(true, found, copies.shape[1:]))
        each = np.array(errors)
        note = f"{(each < 0.5).sum()} of {each.size} within 0.5; the worst {each.max():.2f}"
        yield Result(f"{name}, mean error", list(each.mean(1)), note=note).at_most(0.5)
