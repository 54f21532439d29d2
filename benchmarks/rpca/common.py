"""What the RPCAEncoder benchmarks share."""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import lightning as L
import numpy as np
import yaml

import lrframe
from lrframe_rpca import RPCAEncoder

T = TypeVar("T")
CONFIGS = Path(__file__).parents[2] / "configs" / "rpca"


def parser(description: str | None, data: str | None = None) -> argparse.ArgumentParser:
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("--data", type=Path, required=True, help=data)
    return parser


def bundled(config: str) -> dict[str, Any]:
    return dict(yaml.safe_load((CONFIGS / f"{config}.yaml").read_text()))


def fit(
    config: str, train: Any, seed: int = 0, data: dict[str, Any] | None = None, **options: Any
) -> RPCAEncoder:
    """Train a bundled config in this process, with some model and data options replaced."""
    settings = bundled(config)
    L.seed_everything(seed, verbose=False)
    model = RPCAEncoder(**settings["model"].get("init_args", {}) | options)
    module = lrframe.UnlabeledDataModule(train, **settings["data"]["init_args"] | (data or {}))
    trainer = L.Trainer(accelerator="cpu", barebones=True)
    trainer.fit(model, module)
    return model


def timed(work: Callable[..., T], *args: Any, repeats: int = 1, **options: Any) -> tuple[T, float]:
    """The result, and the median time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work(*args, **options)
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


def pyrpca(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peer's low-rank and sparse parts of rows (n, m), with its documented weight."""
    from pyrpca import rpca_pcp_ialm

    low_rank, sparse = rpca_pcp_ialm(x.T, 1 / np.sqrt(max(x.shape)), verbose=False)
    return low_rank.T, sparse.T


def spread(values: list[float], form: str = ".2f") -> str:
    return f"{np.mean(values):{form}} ± {np.std(values):{form}}"
