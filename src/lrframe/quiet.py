"""Leaves out Lightning's advice and notes, which do not apply to lrframe's loaders and runs."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning.fabric.utilities.warnings import PossibleUserWarning

# For a Trainer that prints and writes nothing.
SILENT_TRAINER: dict[str, Any] = {
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
}


def silence_lightning() -> None:
    for logger in _loggers():
        logger.setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
    warnings.filterwarnings("ignore", "Total length of .* is zero")  # a method with no steps
    warnings.filterwarnings("ignore", "You passed in a `val_dataloader`")  # ours always offer one


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """The same for a while, in a program that is not lrframe's own."""
    levels = {logger: logger.level for logger in _loggers()}
    try:
        with warnings.catch_warnings():
            silence_lightning()
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _loggers() -> list[logging.Logger]:
    return [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
