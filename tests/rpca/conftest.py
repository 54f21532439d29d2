import lightning as L
import numpy as np
import pytest

import lrframe
from lrframe_rpca import RPCAEncoder


@pytest.fixture(scope="session")
def fit():
    """Trains with a stock Trainer, by default without encoder steps."""

    def run(x, clean=None, steps=0, **options):
        model = RPCAEncoder(steps=steps, **options)
        data = lrframe.UnlabeledDataModule(x, clean, batch_size=32)
        L.Trainer(accelerator="cpu", barebones=True).fit(model, data)
        return model

    return run


@pytest.fixture(scope="session")
def sensors():
    """Makes rows near one plane of rank 3, their clean parts, and where the outliers are."""

    def make(rows, seed=0, columns=20, noise=0.05, outliers=0.03):
        atoms = np.random.default_rng(99).normal(size=(3, columns))
        random = np.random.default_rng(seed)
        clean = random.normal(size=(rows, 3)) @ (atoms / np.linalg.norm(atoms, axis=0))
        mask = random.random(clean.shape) < outliers
        spikes = random.choice([-1, 1], clean.shape) * random.uniform(4, 10, clean.shape)
        return clean + noise * random.normal(size=clean.shape) + mask * spikes, clean, mask

    return make


@pytest.fixture(scope="session")
def shaken():
    """Makes copies (n, 32, 32) of one picture, shifted and turned, and the warps that undo it."""

    def make(count, seed=0):
        spots = np.random.default_rng(99).uniform(-11, 11, (12, 2))
        random = np.random.default_rng(seed)
        angles, shifts = random.uniform(-0.15, 0.15, count), random.uniform(-2, 2, (count, 2))
        cos, sin = np.cos(angles), np.sin(angles)
        warps = np.stack([cos, -sin, shifts[:, 0], sin, cos, shifts[:, 1]], 1).reshape(-1, 2, 3)
        places = spots @ warps[:, :, :2].mT + shifts[:, None]
        grid = np.stack(np.meshgrid(*[np.arange(32) - 15.5] * 2), -1)
        images = np.exp(-np.square(grid - places[:, :, None, None]).sum(-1) / 8).sum(1) * 90
        return images + 20 + random.normal(size=images.shape), warps

    return make
