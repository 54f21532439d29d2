"""`biwi`: the Biwi Kinect head pose database, from its published folders below --data.root."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from lrframe import ReadOptions, Rows, UserError
from lrframe_rsd.data.parts import in_root, parse_part, settings, split_rows, square_side

_FEMALE = (1, 2, 3, 4, 5, 6, 15, 18, 21)
_SEQUENCES = {"female": _FEMALE, "male": tuple(n for n in range(1, 25) if n not in _FEMALE)}
_HEAD_MILLIMETRES = 300


def dataset(part: str, options: ReadOptions) -> Rows:
    """Heads (Fanelli et al. 2013), labelled with pitch, yaw and roll in degrees.

    The part is `female` or `male`, perhaps with `/test`. Each image is a square of 30 cm round the
    head's recorded centre, 128 pixels a side unless --data.shape is given.
    """
    domain, split = parse_part("biwi", part, tuple(_SEQUENCES))
    settings("biwi", options)
    side = square_side("biwi", options, 128)
    root = in_root(options, "biwi/hpdb", "ETH Zurich, as kinect_head_pose_db.tgz")
    folders = [root / f"{number:02}" for number in _SEQUENCES[domain]]
    frames = [frame for folder in folders for frame in sorted(folder.glob("frame_*_rgb.png"))]
    frames = [frames[row] for row in split_rows(len(frames), split)]
    x, y = np.empty((len(frames), side, side, 3), np.uint8), np.empty((len(frames), 3))

    def fill(row: int) -> None:
        pose = _numbers(frames[row].with_name(frames[row].name.replace("rgb.png", "pose.txt")), 12)
        x[row], y[row] = _head(frames[row], pose[9:], side), _angles(pose[:9].reshape(3, 3))

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(len(frames))))
    names = np.array([frame.relative_to(root).as_posix() for frame in frames])
    return Rows(x, y, label_names=("pitch", "yaw", "roll"), carried={"file": names})


def _numbers(path: Path, count: int) -> np.ndarray:
    try:
        return np.array(path.read_text().split()[:count], float).reshape(count)
    except (OSError, ValueError) as error:
        raise UserError(f"{path} does not hold Biwi's {count} numbers: {error}") from error


def _angles(rotation: np.ndarray) -> np.ndarray:
    """Pitch, yaw and roll, with the signs that work on this database commonly uses."""
    pitch = np.arctan2(rotation[1, 2], rotation[2, 2])
    yaw = np.arctan2(rotation[0, 2], np.hypot(rotation[1, 2], rotation[2, 2]))
    roll = -np.arctan2(rotation[0, 1], rotation[0, 0])
    degrees: np.ndarray = np.degrees([pitch, yaw, roll])
    return degrees


def _head(frame: Path, centre: np.ndarray, side: int) -> np.ndarray:
    # Intrinsics, four distortion terms, and the turn and shift from the depth camera to this one.
    lens, _, turn, shift = np.split(_numbers(frame.with_name("rgb.cal"), 25), [9, 13, 22])
    across, down, depth = lens.reshape(3, 3) @ (turn.reshape(3, 3) @ centre + shift)
    reach = lens[0] * _HEAD_MILLIMETRES / 2
    left, top, right, bottom = (
        np.array([across - reach, down - reach, across + reach, down + reach]) / depth
    )
    try:
        with Image.open(frame, formats=["PNG"]) as image:
            head = image.convert("RGB").crop((left, top, right, bottom))
    except OSError as error:
        raise UserError(f"{frame} cannot be read as an image: {error}") from error
    return np.asarray(head.resize((side, side), Image.Resampling.BILINEAR))
