"""Callbacks that make a run resumable and choose its model."""

import copy
import signal
import time
from pathlib import Path
from typing import Any, cast

import lightning as L
import torch

from lrframe import distributed
from lrframe.errors import Interrupted
from lrframe.method import Method

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_AGREE_EVERY = 10  # steps between the ranks' votes on saving and stopping


class SaveLast(L.Callback):
    """Saves `last.ckpt` at the start, by the clock, at the end, and on SIGTERM or Ctrl-C."""

    def __init__(self, path: Path, seconds: float, identity: dict[str, Any]) -> None:
        self.path, self.seconds, self.identity = path, seconds, identity
        self._due = 0.0
        self._signal = 0
        self._handlers: dict[int, Any] = {}

    def listen(self) -> None:
        """From now on a signal is only noted, and acted on between steps."""
        if not self._handlers:
            self._handlers = {number: signal.signal(number, self._note) for number in _SIGNALS}

    def _note(self, number: int, frame: Any) -> None:
        self._signal = number

    def setup(self, trainer: L.Trainer, pl_module: L.LightningModule, stage: str) -> None:
        self.listen()
        # Lightning's own handling saves nothing, hangs if only one rank is signalled, and makes
        # every step wait for a broadcast.
        internals: Any = trainer
        internals._signal_connector.register_signal_handlers = lambda: None
        internals.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None

    def on_train_batch_start(
        self, trainer: L.Trainer, pl_module: L.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        # Here the last step's logging and validation are done, and nothing of the next is.
        if batch_idx % trainer.accumulate_grad_batches:
            return
        if distributed.world_size() > 1 and trainer.global_step % _AGREE_EVERY:
            return
        due, stop = self._vote(trainer)
        if due or stop:
            self._save(trainer)
        if stop:
            raise self._stopped(trainer, stop)

    def on_train_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self._save(trainer)

    def on_fit_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        # The closing step may be long and has nothing to save, so there a signal ends the process.
        self._restore_handlers()
        if stop := self._vote(trainer)[1]:
            raise self._stopped(trainer, stop)

    def on_exception(
        self, trainer: L.Trainer, pl_module: L.LightningModule, exception: BaseException
    ) -> None:
        self._restore_handlers()

    def _vote(self, trainer: L.Trainer) -> tuple[bool, int]:
        """Whether any rank is due to save, and the signal that any has had."""
        due, stop = time.monotonic() >= self._due, self._signal
        if distributed.world_size() == 1:
            return due, stop
        votes = torch.tensor([due, stop, stop > 0], device=trainer.strategy.root_device)
        dues, signals, stops = distributed.total(votes).tolist()
        return dues > 0, signals // max(stops, 1)

    def _stopped(self, trainer: L.Trainer, number: int) -> Interrupted:
        return Interrupted(
            f"stopped at step {trainer.global_step} and saved. "
            f"To carry on, run the command again with --run_dir {self.path.parent}",
            128 + number,
        )

    def _restore_handlers(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def _save(self, trainer: L.Trainer) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)
        self._due = time.monotonic() + self.seconds

    def state_dict(self) -> dict[str, Any]:
        return {"identity": self.identity}


class KeepBest(L.Callback):
    """Ends the fit on the weights that scored best on the `val` split, the latest among equals."""

    def __init__(self) -> None:
        self.best: dict[str, Any] = {}

    def on_validation_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        model = cast(Method, pl_module)
        if model.monitor is None or trainer.sanity_checking:
            return
        name, direction = model.monitor
        cost = float(trainer.callback_metrics[f"val/{name}"]) * (1 if direction == "min" else -1)
        # Weights from an earlier phase are not a candidate for the finished model.
        if model.entered != self.best.get("phase") or cost <= self.best["cost"]:
            state = copy.deepcopy(model.state_dict())
            step = trainer.global_step
            self.best = {"phase": model.entered, "cost": cost, "step": step, "state": state}

    def on_fit_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        model = cast(Method, pl_module)
        if self.best.get("phase") == model.entered:
            model.load_state_dict(self.best["state"])
            model.facts["best_step"] = self.best["step"]

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict
