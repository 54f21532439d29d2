"""`dsprites` and `mpi3d`, from their published .npz files below --data.root."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from lrframe import ReadOptions, Rows, UserError, read
from lrframe_rsd.data.painting import DOMAINS, load_backdrop, paint
from lrframe_rsd.data.parts import in_root, parse_part, settings, split_rows

_SIDE = 64
_DSPRITES = "dsprites/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
_MPI3D = {"toy": "mpi3d_toy.npz", "realistic": "mpi3d_realistic.npz", "real": "real.npz"}
_ARM_POSITIONS = 40


class _OnDemand:
    """Colour images, each made when it is needed from its number in the archive."""

    def __init__(self, numbers: np.ndarray, image: Callable[[int], np.ndarray]) -> None:
        self.numbers, self.image = numbers, image
        self.shape = (len(numbers), _SIDE, _SIDE, 3)

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        images = np.empty((len(index), *self.shape[1:]), np.uint8)
        for slot, number in enumerate(self.numbers[index]):
            images[slot] = self.image(int(number))
        return images


def dsprites(part: str, options: ReadOptions) -> Rows:
    """dSprites (Matthey et al. 2017), labelled with scale, x and y from 0 to 1.

    The part is `color`, `noisy` or `scream`, perhaps with `/test`. Reader option: `backdrop`, the
    picture behind the scream domain, by default dsprites/scream.jpg below --data.root.
    """
    domain, split = parse_part("dsprites", part, DOMAINS)
    picture = settings("dsprites", options, backdrop=None)["backdrop"]
    path = in_root(options, _DSPRITES, "github.com/google-deepmind/dsprites-dataset")
    if domain == "scream" and picture is None:
        picture = in_root(options, "dsprites/scream.jpg", "any scan of Munch's The Scream")
    backdrop = load_backdrop(picture, _SIDE)
    archive, digest = _open(path, "imgs,latents_values", (_SIDE, _SIDE))
    numbers = split_rows(len(archive), split)
    # The latents are colour, shape, scale from 0.5 to 1, orientation, x and y.
    y = np.asarray(archive.y)[numbers][:, [2, 4, 5]] * [2, 1, 1] - [1, 0, 0]

    def image(number: int) -> np.ndarray:
        random = np.random.default_rng([DOMAINS.index(domain), number])
        return paint(archive.x[np.array([number])][0], domain, backdrop, random)

    digest += domain + split + hashlib.sha256(backdrop.tobytes()).hexdigest()
    return Rows(_OnDemand(numbers, image), y, label_names=("scale", "x", "y"), digest=digest)


def mpi3d(part: str, options: ReadOptions) -> Rows:
    """MPI3D (Gondal et al. 2019), labelled with the arm's two rotations from 0 to 1.

    The part is `toy`, `realistic` or `real`, perhaps with `/test`.
    """
    domain, split = parse_part("mpi3d", part, tuple(_MPI3D))
    settings("mpi3d", options)
    origin = "github.com/rr-learning/disentanglement_dataset"
    path = in_root(options, f"mpi3d/{_MPI3D[domain]}", origin)
    archive, digest = _open(path, "images", (_SIDE, _SIDE, 3))
    # The file has no labels. Its rows count through the factors, the two rotations fastest.
    if len(archive) % _ARM_POSITIONS**2:
        raise UserError(f"{path} has {len(archive):,} images, not whole grids of 40 x 40 poses.")
    numbers = split_rows(len(archive), split)
    poses = np.column_stack([numbers // _ARM_POSITIONS, numbers]) % _ARM_POSITIONS
    return Rows(
        _OnDemand(numbers, lambda number: archive.x[np.array([number])][0]),
        poses / (_ARM_POSITIONS - 1),
        label_names=("horizontal", "vertical"),
        digest=digest + split,
    )


def _open(path: Path, arrays: str, shape: tuple[int, ...]) -> tuple[Rows, str]:
    """An archive's arrays and a digest of it. The splits of a run share one unpacked copy."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    archive = _unpacked(f"{path}:{arrays}", digest)
    if archive.shape != shape:
        raise UserError(f"{path} has images of shape {archive.shape}; the published are {shape}.")
    return archive, digest


@lru_cache(maxsize=2)
def _unpacked(source: str, digest: str) -> Rows:
    return read(source)
