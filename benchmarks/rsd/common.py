"""What the RSDAdapter benchmarks share."""

import argparse
import logging
import warnings
from pathlib import Path

import lightning as L
import numpy as np
import yaml

import lrframe
from lrframe_rsd import RSDAdapter

CONFIGS = Path(__file__).parents[2] / "configs" / "rsd"
BASELINES = RSDAdapter().baselines()


def parser(description, data):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help=data)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    return parser


def fit(config, seed, source, target, target_labeled=None, **options):
    """Train a bundled config on `source` (x, y) and on `target`, which is x alone."""
    settings = yaml.safe_load((CONFIGS / f"{config}.yaml").read_text())
    sizes = {k: v for k, v in settings["data"].get("init_args", {}).items() if k == "batch_size"}
    L.seed_everything(seed, verbose=False)
    model = RSDAdapter(**settings["model"].get("init_args", {}) | options)
    data = lrframe.SourceTargetDataModule(source, target, target_labeled, **sizes)
    L.Trainer(accelerator="cpu", barebones=True, **settings.get("trainer", {})).fit(model, data)
    return model


def errors(model, x, y):
    """The mean absolute error of each output."""
    return abs(model.predict(x)["prediction"].reshape(y.shape) - y).mean(0)


def spread(values):
    """The mean and the sample standard deviation."""
    deviation = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{deviation}"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)
