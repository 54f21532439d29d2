"""Foreground masks for SBI's clips, grey and at half size: F-measure and time beside pyrpca's."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.results import Result, benchmark
from benchmarks.rpca.peer import pyrpca
from benchmarks.running import fit, timed

CLIPS = ("CAVIAR2", "CaVignal", "IBMtest2")
SIMPLER = {
    "masks not tidied": {"mask_smoothing": 1},
    "frames in no order": {"video": False, "rank": 16},
    "PCA": {"robust": False, "video": False, "rank": 16},
}


def halved(folder: Path, resampling: Image.Resampling) -> np.ndarray:
    images = [Image.open(file).convert("L") for file in sorted(folder.iterdir())]
    size = (images[0].width // 2, images[0].height // 2)
    return np.stack([np.asarray(image.resize(size, resampling)) for image in images])


def f_measure(mask: np.ndarray, truth: np.ndarray) -> float:
    """Over all frames. Ground truth other than 0 and 255 is not scored."""
    hits, false = (mask & (truth == 255)).sum(), (mask & (truth == 0)).sum()
    return float(2 * hits / (hits + false + (truth == 255).sum()))


def found(frames: np.ndarray, seed: int, **options: object) -> np.ndarray:
    return fit("rpca/video", {"train": frames}, seed, **options).predict(frames)["mask"]


@benchmark("sbi", tuned="yes, the rules for video were developed on these clips")
def masks(run):
    """Foreground masks.

    The F-measure over all frames of three SBI clips, grey and at half size. `rpca/video` fits its
    dictionary to 100 frames and trains no encoder. It is timed through `fit` and `predict`, and
    pyrpca 1.0.1 in the same run; pyrpca's mask is a residual above 0.08 of full scale.
    """
    results, seconds, peer = [], [], 0
    for clip in CLIPS:
        frames = halved(run.data / "sbi" / clip / "input", Image.Resampling.BOX)
        truth = halved(run.data / "sbi" / clip / "groundtruth", Image.Resampling.NEAREST)
        peers = {k: [f_measure(found(frames, 0, **own), truth)] for k, own in SIMPLER.items()}
        runs = [timed(found, frames, seed) for seed in run.seeds(3)]
        (_, sparse), took = timed(pyrpca, frames.reshape(len(frames), -1) / 255)
        peers["pyrpca"] = [f_measure(abs(sparse).reshape(frames.shape) > 0.08, truth)]
        results.append(Result(clip, [f_measure(mask, truth) for mask, _ in runs], peers))
        seconds.append([took for _, took in runs])
        peer += took
    yield from results
    peers = {name: [np.mean([r.peers[name] for r in results])] for name in results[0].peers}
    yield Result("mean", list(np.mean([r.ours for r in results], 0)), peers).at_least(0.8)
    yield Result("all three, s", list(np.sum(seconds, 0)), {"pyrpca": [peer]}).faster(30, "pyrpca")
