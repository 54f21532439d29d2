"""The Lightning side of a method: run length, phases, schedules, seeding and the loss terms."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import lightning as L
import numpy as np
import torch
from lightning.pytorch.plugins import Precision
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import GradClipAlgorithmType
from torch import Tensor
from torch.optim import Optimizer

from lrframe import distributed
from lrframe.data.base import DataModule
from lrframe.data.loaders import Batch
from lrframe.errors import UserError, listing
from lrframe.phase import Phase, Plan

# Reading a value back stalls a GPU, so there the terms are checked only this often.
_CHECK_EVERY = 10


class PhasedModule(L.LightningModule):
    """Takes a list of phases through one `Trainer.fit`, as a single Lightning epoch."""

    steps: int
    learning_rate: float
    plan: Plan

    def __init__(self) -> None:
        super().__init__()
        self.seed = 0
        self.entered = -1
        self.last_step = 0  # unlike `global_step`, it comes back from spawned processes
        self.finished = False
        self.terms: dict[str, float] = {}
        self._unchecked: list[tuple[int, dict[str, Tensor]]] = []

    def phases(self) -> Sequence[Phase]:
        """The stages of training. By default one: `self.steps` calls of `training_step`."""
        takes_steps = type(self).training_step is not PhasedModule.training_step
        return [Phase("train", self.steps if takes_steps else 0, schedule=self.schedule)]

    def optimizer(self) -> Optimizer:
        """The optimiser of every phase that names none."""
        return torch.optim.Adam(self.parameters(), lr=self.learning_rate, fused=True)

    def schedule(self, progress: float) -> float:
        """The factor on the learning rate in the default phase, as `progress` goes from 0 to 1."""
        return 1.0

    def finish(self) -> None:
        """The closing step, such as clustering. Runs on every rank, however short the run."""

    def reseed(self, *key: int) -> None:
        """Make torch's next random numbers a function of the run's seed and `key`."""
        seed = int(np.random.SeedSequence([self.seed, *key]).generate_state(1)[0])
        # torch.manual_seed visits every kind of device, which is slow for a call at each step.
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        elif self.device.type == "mps":
            torch.mps.manual_seed(seed)

    def lay_out(self, trainer: L.Trainer, data: DataModule) -> None:
        """Settle the run's length: the trainer's limits if it has any, else the phases' own."""
        limits = [trainer.max_steps] if trainer.max_steps >= 0 else []
        if trainer.max_epochs is not None and trainer.max_epochs >= 0:
            batches = trainer.max_epochs * data.batches_per_epoch()
            limits.append(-(-batches // trainer.accumulate_grad_batches))
        self.plan = Plan(self.phases(), min(limits, default=None))
        trainer.fit_loop.epoch_loop.max_steps = self.plan.steps
        trainer.fit_loop.max_epochs = -1
        data.steps = self.plan.steps
        data.batch_size_at = self._batch_size_at  # type: ignore[method-assign]
        if isinstance(trainer.strategy, DDPStrategy):
            # Methods keep their buffers equal on all ranks, and some buffers are large.
            trainer.strategy._ddp_kwargs.setdefault("broadcast_buffers", False)

    if not TYPE_CHECKING:  # mypy cannot follow a setter that extends an inherited property

        @L.LightningModule.trainer.setter
        def trainer(self, trainer: L.Trainer | None) -> None:
            # The only moment before Lightning turns "no limit given" into 1000 epochs.
            if trainer is not None and trainer.max_epochs is None:
                trainer.fit_loop.max_epochs = -1
            L.LightningModule.trainer.fset(self, trainer)

    @property
    def phase(self) -> Phase:
        """The phase last entered."""
        return self.plan.phases[max(self.entered, 0)]

    def _batch_size_at(self, step: int) -> int | None:
        return self.plan.phases[self.plan.index_at(step, self.entered)].batch_size

    def _enter_up_to(self, index: int) -> None:
        while self.entered < index:
            self.entered += 1
            if self.phase.enter is not None:
                self.reseed(1, self.entered)
                self.phase.enter()

    def configure_optimizers(self) -> Optimizer:
        if not self.plan.steps:
            return torch.optim.SGD([torch.zeros(0)])  # Lightning wants one even with no steps
        self._enter_up_to(self.plan.index_at(0, self.entered))
        return (self.phase.optimizer or self.optimizer)()

    def clip_gradients(
        self,
        optimizer: Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        plugin = self.trainer.precision_plugin
        if plugin.precision != "bf16-mixed":
            return super().clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)
        # Lightning refuses a fused optimiser's gradients as scaled, which under bf16 they are not.
        algorithm = GradClipAlgorithmType(gradient_clip_algorithm or "norm")
        return Precision.clip_gradients(plugin, optimizer, gradient_clip_val or 0, algorithm)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        # Not in on_train_epoch_start, which Lightning skips after some resumes.
        trainer, step = self.trainer, self.global_step
        index = self.plan.index_at(step, self.entered)
        if index != self.entered:
            self._enter_up_to(index)
            self.zero_grad()
            trainer.strategy.setup_optimizers(trainer)
        if self.phase.schedule is not None:
            factor = self.phase.schedule(self.plan.progress(index, step))
            for group in trainer.optimizers[0].param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor
        self.reseed(2, step, batch_idx % trainer.accumulate_grad_batches)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        """Give `loss` and any terms to log. A method with one phase overrides this."""
        if self.phase.step is None:
            raise NotImplementedError("override training_step, or give each Phase a step")
        terms = self.phase.step(batch)
        if distributed.world_size() > 1 or not terms["loss"].requires_grad:
            # DDP waits for a gradient from every parameter, also those idle in this phase.
            idle = sum(p.flatten()[:0].sum() for p in self.parameters() if p.requires_grad)
            return {**terms, "loss": (terms["loss"] + idle).requires_grad_()}
        return terms

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        trainer, step = self.trainer, self.global_step
        terms = dict(outputs) if isinstance(outputs, Mapping) else {"loss": outputs}
        terms["loss"] = terms["loss"] * trainer.accumulate_grad_batches  # Lightning divided it
        self._unchecked.append((step, {name: term.detach() for name, term in terms.items()}))
        every = max(trainer.log_every_n_steps, 1)  # type: ignore[attr-defined]
        due = step % every == 0 or step == self.plan.steps
        due = due and (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        if due or self.device.type == "cpu" or len(self._unchecked) >= _CHECK_EVERY:
            self._check_terms()
        if due:
            rate = trainer.optimizers[0].param_groups[0]["lr"]
            self.record({**self.terms, "learning_rate": rate}, "train")

    def record(self, values: Mapping[str, float], prefix: str) -> None:
        """Send values to the loggers and to callbacks that monitor them, at the current step."""
        named = {f"{prefix}/{name}": value for name, value in values.items()}
        self.trainer.callback_metrics.update({k: torch.tensor(v) for k, v in named.items()})
        for logger in self.loggers:
            logger.log_metrics(named, self.global_step or self.last_step)
            logger.save()

    def _check_terms(self) -> None:
        unchecked, self._unchecked = self._unchecked, []
        for step, terms in unchecked:
            # The mean over ranks also makes all of them stop together.
            values = distributed.mean(torch.stack([t.float() for t in terms.values()])[None])
            self.terms = dict(zip(terms, values.tolist(), strict=True))
            bad = [name for name, value in self.terms.items() if not np.isfinite(value)]
            if bad:
                raise _diverged(f"the term {listing([n for n in bad if n != 'loss'] or bad)}", step)

    def check_finite(self) -> None:
        """Raise if training has diverged, so that no bad state replaces a good checkpoint."""
        self._check_terms()
        for name, parameter in self.named_parameters():
            if not parameter.isfinite().all():
                raise _diverged(f"the parameter {name!r}", self.global_step)

    def on_fit_end(self) -> None:
        # Not in on_train_end, which Lightning skips when no step is left to take.
        self.to(self.trainer.strategy.root_device)
        self.check_finite()
        self._enter_up_to(len(self.plan.phases) - 1)
        self.reseed(3)
        self.finish()
        self.finished, self.last_step = True, self.global_step
        self.cpu()


def _diverged(what: str, step: int) -> UserError:
    return UserError(
        f"training stopped at step {step}: {what} is not finite. No checkpoint holds this state. "
        "Try a lower learning rate or smaller loss weights."
    )
