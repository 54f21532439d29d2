"""What the DSCNet benchmarks share."""

import argparse
import logging
import warnings
from pathlib import Path

import lightning as L
import numpy as np
import yaml
from scipy.io import loadmat
from sklearn import datasets

import lrframe
from lrframe_dscnet import DSCNet
from lrframe_dscnet.scores import agreement

CONFIGS = Path(__file__).parents[2] / "configs" / "dscnet"
SETS = ("orl", "coil20", "yaleb")
OTHERS = ("digits", "wine", "iris", "breast_cancer", "mnist3000")
FILES = "the folder with orl/ORL_32x32.mat, coil20/COIL20.mat, yaleb/yaleb_48x42.npz and mnist/"


def parser(description, data=FILES):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help=data)
    return parser


def read(folder, name, seed):
    """Rows and labels in an order drawn from `seed`: the files are sorted by class."""
    if name == "mnist3000":
        digits = lrframe.read("mnist", lrframe.ReadOptions(root=str(folder / "mnist")))
        x, y = digits.x[:3000], digits.y[:3000]
    elif name in OTHERS:
        bunch = getattr(datasets, f"load_{name}")()
        x, y = bunch.get("images", bunch.data), bunch.target
    elif name == "yaleb":
        file = np.load(folder / "yaleb" / "yaleb_48x42.npz")
        x, y = file["images"], file["labels"]
    else:
        file = loadmat(folder / name / {"orl": "ORL_32x32.mat", "coil20": "COIL20.mat"}[name])
        x, y = file["fea"].reshape(-1, 32, 32).transpose(0, 2, 1), file["gnd"].ravel()
    order = np.random.default_rng(seed).permutation(len(x))
    return x[order].astype(np.float32), y[order]


def fit(config, x, seed, baseline=None, **options):
    """Train a bundled config, or one of its baselines, on `x`. It is given no labels."""
    settings = yaml.safe_load((CONFIGS / f"{config}.yaml").read_text())
    options = settings["model"].get("init_args", {}) | options
    if baseline:
        options |= DSCNet(**options).baselines()[baseline]
    L.seed_everything(seed, verbose=False)
    batch_size = settings["data"].get("init_args", {}).get("batch_size", 100)
    model, data = DSCNet(**options), lrframe.UnlabeledDataModule(x, batch_size=batch_size)
    L.Trainer(accelerator="cpu", barebones=True).fit(model, data)
    return model


def accuracy(clusters, labels):
    return 100 * agreement(clusters, labels)["accuracy"]


def spread(values):
    """The mean and the sample standard deviation."""
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=min(1, len(values) - 1)):.1f}"
