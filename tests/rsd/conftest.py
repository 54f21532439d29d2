import lightning as L
import numpy as np
import pytest

import lrframe
from lrframe_rsd import RSDAdapter


@pytest.fixture(scope="session")
def instrument():
    """Makes rows of 12 readings and their two labels. Instrument 1 has other gains and offsets."""

    def make(rows, which=0, seed=0):
        fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
        mixing, gain, offset = fixed.normal(size=(3, 12)), *fixed.uniform(0.5, 2, (2, 12))
        causes = random.normal(size=(rows, 3))
        x = causes @ mixing + 0.05 * random.normal(size=(rows, 12))
        y = causes[:, :2] * [100, 0.1] + [5000, -3]
        return (x * gain + 2 * offset if which else x).astype("f4"), y.astype("f4")

    return make


@pytest.fixture(scope="session")
def fit():
    """Trains a small model with a stock Trainer."""

    def run(source, target, labeled=None, batch_size=32, precision=32, **options):
        small = {"steps": 120, "learning_rate": 0.01, "weight_decay": 0.1}
        model = RSDAdapter(**{"encoder_options": {"widths": [24]}, **small, **options})
        data = lrframe.SourceTargetDataModule(source, target, labeled, batch_size=batch_size)
        L.Trainer(accelerator="cpu", barebones=True, precision=precision).fit(model, data)
        return model

    return run


@pytest.fixture
def small_run(instrument):
    """Writes small splits, and gives the arguments that fit a tiny model on them."""
    for seed, (name, which) in enumerate({"source": 0, "target": 1, "test": 1}.items()):
        x, y = instrument(61, which, seed)
        np.savez(f"{name}.npz", x=x, y=y)
    return [
        *("fit", "--config", "rsd/default", "--data.source", "source.npz"),
        *("--data.target", "target.npz", "--data.test", "test.npz", "--data.batch_size", 15),
        *("--model.encoder_options", "{widths: [16]}", "--model.learning_rate", 0.01),
        *("--trainer.max_steps", 20, "--trainer.accelerator", "cpu"),
    ]
