import lightning as L
import numpy as np
import pytest

import lrframe
from lrframe_dscnet import DSCNet


@pytest.fixture
def subspaces():
    """Makes rows near random subspaces of 30 dimensions, which k-means cannot tell apart."""

    def make(rows, seed=0, clusters=3, dimension=3, noise=0.02):
        bases = np.random.default_rng(99).normal(size=(clusters, dimension, 30))
        random, y = np.random.default_rng(seed), np.arange(rows) % clusters
        x = np.einsum("nd,ndm->nm", random.normal(size=(rows, dimension)), bases[y])
        return (x + noise * random.normal(size=x.shape)).astype(np.float32), y

    return make


@pytest.fixture
def stripes():
    """Makes images from 0 to 255 whose class is the direction of their stripes."""

    def make(rows, seed=0, shape=(12, 11)):
        random, y = np.random.default_rng(seed), np.arange(rows) % 3
        down, across = np.indices(shape[:2])
        waves = np.stack([down, across, down + across])[y] + random.uniform(0, 7, (rows, 1, 1))
        grey = np.sin(waves).reshape(rows, *shape[:2], *[1] * len(shape[2:]))
        return (128 + 100 * grey + random.normal(0, 5, (rows, *shape))).astype(np.float32), y

    return make


@pytest.fixture
def fit():
    """Trains briefly with a stock Trainer."""

    def run(x, n_clusters=3, model=None, **options):
        model = model or DSCNet(n_clusters, **{"finetune_steps": 10} | options)
        trainer = L.Trainer(accelerator="cpu", barebones=True)
        trainer.fit(model, lrframe.UnlabeledDataModule(x))
        return model

    return run
