"""`rpca/faces` on the RASL sets: recovery of known warps, and the sharpness of the mean image."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import affine_transform

import lrframe
from benchmarks.rpca.common import fit, parser, spread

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


def main() -> None:
    arguments = parser(__doc__, f"The folder with {', '.join(SETS)}.")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--picture", type=Path, help="Save the mean images here.")
    args = arguments.parse_args()
    means = []
    for name, shape in SETS.items():
        x = lrframe.read(args.data / name, lrframe.ReadOptions(shape=shape)).tensor().numpy()
        aligned, errors = fit("faces", x).predict(x)["aligned"], []
        for seed in range(args.seeds):
            copies, true = shaken(np.pad(x[seed], 6, "edge"), 100, seed)
            found = fit("faces", copies[:60], seed).predict(copies)["warp"]
            errors.append(corner_errors(true, found, copies.shape[1:]))
        means += [np.asarray(Image.fromarray(m.mean(0)).resize((180, 220))) for m in (x, aligned)]
        seen, new = np.split(np.array(errors), [60], axis=1)
        gain = sharpness(aligned) / sharpness(x)
        print(f"{name}: mean image {gain:.2f} times as sharp. Corner errors in pixels:")
        for images, each in {"training": seen, "new": new}.items():
            print(
                f"  {images:8} mean {spread(list(each.mean(1)))}, worst {each.max():.2f}, "
                f"{(each < 0.5).mean():.1%} within 0.5",
                flush=True,
            )
    if args.picture:
        Image.fromarray(np.hstack([m * 255 / m.max() for m in means]).astype(np.uint8)).save(
            args.picture
        )


if __name__ == "__main__":
    main()
