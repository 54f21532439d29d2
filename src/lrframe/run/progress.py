"""One progress bar for the whole run, with the time left."""

import sys
from typing import Any, cast

import lightning as L
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from lrframe.method import Method

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n}/{total} steps, {elapsed} gone, {remaining} left"


class RunProgress(ProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: Any = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self._bar = tqdm(
            desc=cast(Method, pl_module).phase.name,
            total=trainer.max_steps,
            initial=trainer.global_step,
            bar_format=_FORMAT + "{postfix}",
            disable=not self._enabled,
            dynamic_ncols=True,
            # A log file keeps every redraw.
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
        )

    def on_train_batch_end(self, trainer: L.Trainer, pl_module: L.LightningModule, *_: Any) -> None:
        model = cast(Method, pl_module)
        self._bar.set_description_str(model.phase.name, refresh=False)
        if "loss" in model.terms:
            self._bar.set_postfix_str(f"loss {model.terms['loss']:.4g}", refresh=False)
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
