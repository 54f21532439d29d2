"""A method on a problem: the fits that the checks look at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import lightning as L
import torch
from torch import Tensor

from lrframe import checkpoint, registry
from lrframe.method import Method
from lrframe.quiet import SILENT_TRAINER, silence_lightning
from lrframe.testing.problems import Problem

STEPS = 24
_BATCH_SIZE = 15  # odd, so that two ranks get unequal shards


@dataclass
class Trial:
    method: type[Method]
    options: dict[str, Any]
    problem: Problem
    folder: Path

    def fit(
        self,
        options: dict[str, Any] | None = None,
        splits: dict[str, Any] | None = None,
        resume: Path | None = None,
        **trainer: Any,
    ) -> Method:
        """A short run, with some options and splits replaced."""
        model = self.method(**self.options | (options or {}))
        arguments = {"batch_size": _BATCH_SIZE} | self.problem.splits | (splits or {})
        data = registry.load("datamodules", self.method.datamodule)(**arguments)
        data.given_seed = 0
        if resume:  # as the command does, so that `prepare` does not run again
            model.load_state_dict(checkpoint.read(resume)["state_dict"])
        usual: dict[str, Any] = {
            "accelerator": "cpu",
            "max_steps": STEPS,
            "default_root_dir": self.folder,
        }
        usual |= {"use_distributed_sampler": False, "num_sanity_val_steps": 0}
        L.Trainer(**SILENT_TRAINER | usual | trainer).fit(model, data, ckpt_path=resume)
        return model

    @cached_property
    def model(self) -> Method:
        """The short run that the others are compared with."""
        return self.fit()

    def outputs(self, model: Method) -> dict[str, Any]:
        return model.predict(self.problem.x.copy())


class SaveAt(L.Callback):
    """Saves the training state at the start of some steps, each given with its file."""

    def __init__(self, files: dict[int, Path]) -> None:
        self.files = files

    def on_train_batch_start(self, trainer: L.Trainer, *_: Any) -> None:
        if trainer.global_step in self.files:
            trainer.save_checkpoint(self.files[trainer.global_step], weights_only=False)


class Gradients(L.Callback):
    """Writes to a file each phase's first two gradients, and the buffers at the run's second step.

    A layer that starts at zero lets no gradient through at the first. Use it inside `one_thread`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.kept: dict[str, list[Tensor]] = {}
        self.buffers: dict[str, Tensor] = {}

    def setup(self, *_: Any, **__: Any) -> None:
        silence_lightning()  # this may be a new process
        torch.set_num_threads(1)

    def on_before_optimizer_step(
        self, trainer: L.Trainer, pl_module: L.LightningModule, optimizer: torch.optim.Optimizer
    ) -> None:
        kept = self.kept.setdefault(cast(Method, pl_module).phase.name, [])
        if trainer.global_step == 1:
            self.buffers = {name: value.clone() for name, value in pl_module.named_buffers()}
        if len(kept) < 2:
            stepped = [p for group in optimizer.param_groups for p in group["params"]]
            each = [torch.zeros_like(p) if p.grad is None else p.grad for p in stepped]
            kept.append(torch.cat([gradient.flatten() for gradient in each]))

    def on_fit_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if trainer.is_global_zero:
            torch.save((self.kept, self.buffers), self.path)


class Leave(L.Callback):
    """Ends a rank's process group. A gloo thread that outlives the interpreter aborts it."""

    def teardown(self, *_: Any, **__: Any) -> None:
        torch.distributed.destroy_process_group()


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently on more threads, and a solver may then stop a step sooner."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
