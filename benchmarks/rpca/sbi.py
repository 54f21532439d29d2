"""Foreground masks for SBI's clips, grey and at half size: F-measure and time beside pyrpca's."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.rpca.common import fit, parser, pyrpca, spread, timed

CLIPS = ("CAVIAR2", "CaVignal", "IBMtest2")


def halved(folder: Path, resampling: Image.Resampling) -> np.ndarray:
    images = [Image.open(file).convert("L") for file in sorted(folder.iterdir())]
    size = (images[0].width // 2, images[0].height // 2)
    return np.stack([np.asarray(image.resize(size, resampling)) for image in images])


def f_measure(mask: np.ndarray, truth: np.ndarray) -> float:
    """Over all frames. Ground truth other than 0 and 255 is not scored."""
    hits, false = (mask & (truth == 255)).sum(), (mask & (truth == 0)).sum()
    return float(2 * hits / (hits + false + (truth == 255).sum()))


def masks(frames: np.ndarray, seed: int, **options: object) -> np.ndarray:
    return fit("video", frames, seed, **options).predict(frames)["mask"]


def main() -> None:
    arguments = parser(__doc__, "The folder with each clip's input/ and groundtruth/.")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--no-peer", action="store_true", help="Skip pyrpca.")
    arguments.add_argument("--ablations", action="store_true", help="Also score simpler variants.")
    args = arguments.parse_args()
    variants: dict[str, dict[str, object]] = {
        "no smoothing": {"mask_smoothing": 1},
        "frames as unordered images": {"video": False, "rank": 16},
        "PCA": {"robust": False, "video": False, "rank": 16},
    }
    scores: dict[str, list[list[float]]] = {}
    seconds: dict[str, float] = {}

    def record(name: str, runs: list[tuple[np.ndarray, float]]) -> None:
        each, median = [f_measure(m, truth) for m, _ in runs], np.median([t for _, t in runs])
        scores.setdefault(name, []).append(each)
        seconds[name] = seconds.get(name, 0) + float(median)
        print(f"{clip:10} {name:28} F {spread(each, '.3f')}  {median:6.2f} s", flush=True)

    for clip in CLIPS:
        frames = halved(args.data / clip / "input", Image.Resampling.BOX)
        truth = halved(args.data / clip / "groundtruth", Image.Resampling.NEAREST)
        record("rpca/video", [timed(masks, frames, seed) for seed in range(args.seeds)])
        for name, options in variants.items() if args.ablations else ():
            record(name, [timed(masks, frames, 0, **options)])
        if not args.no_peer:
            (_, sparse), took = timed(pyrpca, frames.reshape(len(frames), -1) / 255)
            record("pyrpca", [(abs(sparse).reshape(frames.shape) > 0.08, took)])
    for name, values in scores.items():
        mean = spread(list(np.mean(values, 0)), ".3f")
        print(f"{'all':10} {name:28} F {mean}  {seconds[name]:6.2f} s")
    if not args.no_peer:
        print(f"{seconds['pyrpca'] / seconds['rpca/video']:.0f} times faster than pyrpca")


if __name__ == "__main__":
    main()
