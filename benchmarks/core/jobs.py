"""A small job for each method on generated images, for checks that treat all methods alike."""

import numpy as np

SIDE = 12


def images(rows, seed=0):
    """Three patterns of varying strength, with noise and a few spikes; and which, how strong."""
    patterns = np.random.default_rng(99).uniform(size=(3, SIDE, SIDE))
    rng, kind = np.random.default_rng(seed), np.arange(rows) % 3
    strength = rng.uniform(100, 200, rows)
    x = strength[:, None, None] * patterns[kind] + rng.normal(size=(rows, SIDE, SIDE))
    return (x + 100 * (rng.uniform(size=x.shape) < 0.02)).astype(np.float32), kind, strength


def write_jobs(folder):
    """Write the data into `folder`, and give the arguments of each method's `lrframe fit`."""
    (x, kind, strength), (other, other_kind, other_strength) = images(61), images(47, seed=1)
    splits = {
        "few": (x[:9], kind[:9]),
        "kinds": (x, kind),
        "test": (other, other_kind),
        "source": (x, strength),
        "target": (300 - other / 2, other_strength),
    }
    for name, (inputs, labels) in splits.items():
        np.savez(folder / f"{name}.npz", x=inputs, y=labels)
    np.save(folder / "frames.npy", x)
    flags = {
        "ladder": [
            "--data.labeled={}/few.npz",
            "--data.unlabeled={}/kinds.npz",
            # Every part at once: convolutions, a full decoder, all kinds of noise.
            "--model.hidden=[{conv: 4, stride: 2}, pool, 16]",
            "--model.denoising_weights=[1, 0.1, 0.1, 0.1, 0.1]",
            *("--model.noise=0.2", "--model.augment=0.2", "--model.neighbors=3"),
            "--model.teacher_targets=false",
        ],
        "rpca": ["--data.train={}/frames.npy"],
        "dscnet": ["--data.train={}/kinds.npz", "--data.test={}/test.npz", "--model.n_clusters=3"],
        "rsd": ["--data.source={}/source.npz", "--data.target={}/target.npz"],
    }
    common = ["--data.batch_size=15", "--trainer.enable_progress_bar=false"]
    return {
        name: [
            "fit",
            f"--config={name}/default",
            *common,
            *(flag.replace("{}", str(folder)) for flag in own),
        ]
        for name, own in flags.items()
    }


METHODS = ("ladder", "rpca", "dscnet", "rsd")
