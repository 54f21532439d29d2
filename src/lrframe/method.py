"""`Method`: what a plugin implements, and what a trained model can do."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from lrframe import checkpoint, distributed
from lrframe.data.base import DataModule
from lrframe.data.loaders import Batch
from lrframe.data.options import ReadOptions
from lrframe.data.rows import Rows
from lrframe.data.sources import Source, read_like
from lrframe.data.spec import DataSpec
from lrframe.errors import UserError
from lrframe.options import Range, check_values, option_names, plain
from lrframe.output.kinds import in_kind
from lrframe.training import PhasedModule

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Outputs = dict[str, Tensor]


class Method(PhasedModule):
    """A way of learning from data.

    The constructor only stores its options, as plain values under their own names. Implement
    `build`, `forward`, and `training_step` or `phases`; the other hooks are optional.
    """

    datamodule: ClassVar[str] = "UnlabeledDataModule"
    """The registered data module to use when none is named."""
    accepts_missing: ClassVar[bool] = False
    """Whether inputs may hold NaN."""
    accepts_resized: ClassVar[bool] = True
    """Whether images of another size may be resized without the user asking."""
    files: ClassVar[tuple[str, ...]] = ()
    """The options that name a file to train from. Its contents are part of a run's identity."""
    ranges: ClassVar[Mapping[Range, Sequence[str]]] = {}
    """The numbers that options may take. An option annotated as a `Literal` needs no entry."""
    adjustable: ClassVar[tuple[str, ...]] = ()
    """The options that a trained model can change. `loaded` reacts to them."""
    scored: tuple[str, ...] | None = None
    """The outputs that `score` needs. By default all are kept for it, which may take memory."""
    monitor: ClassVar[tuple[str, Literal["min", "max"]] | None] = None
    """The main score and its better direction. `val` chooses by it, and `compare` ranks by it."""
    control: ClassVar[str | None] = None
    """The baseline that is this method switched off. To score worse than it is to do harm."""

    spec: DataSpec

    def __init__(self) -> None:
        super().__init__()
        # What the method worked out from the data, as plain values: saved and reported.
        self.facts: dict[str, Any] = {}
        self.data_recipe: dict[str, Any] = {}
        self._held: list[tuple[Outputs, Tensor]] = []

    # What a plugin implements.

    def check_options(self) -> None:
        """Refuse what is wrong whatever the data. This runs before any is read."""
        check_values(self, self.ranges)

    def build(self, spec: DataSpec) -> None:
        """Make the networks. Also runs on loading, so it reads no data and downloads nothing."""
        raise NotImplementedError

    def prepare(self, data: DataModule) -> None:
        """Take what is needed from `data.rows` before the first step, the same on every rank.

        A parameter or buffer whose size depends on the data starts empty in `build`, and is
        replaced here (a buffer also later). On loading it takes the saved size.
        """

    def forward(self, x: Tensor) -> Outputs:
        """Named outputs, a row for each row of `x` (rows, *spec.shape), in the user's units."""
        raise NotImplementedError

    def score(self, outputs: Outputs, y: Tensor) -> dict[str, float]:
        """Compare a whole split's outputs with its labels."""
        return {}

    def measure(self, data: DataModule) -> dict[str, float]:
        """Numbers that describe the trained model without labels."""
        return {}

    def loaded(self, changed: list[str]) -> None:
        """React to being loaded with the options in `changed` unlike the saved ones."""

    def figures(self, data: DataModule) -> dict[str, "Figure"]:
        """Pictures of the trained model, by file name."""
        return {}

    def baselines(self) -> dict[str, dict[str, Any]]:
        """The simple alternatives by name, each as the options that turn this method into it."""
        return {}

    def exported(self) -> torch.nn.Module:
        """The module to export: `forward` with no branch on values or on the number of rows."""
        return self

    # Using a model.

    @property
    def options(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: plain(getattr(self, name), name) for name in option_names(type(self))}

    def predict(self, source: Source) -> dict[str, Any]:
        """Named outputs, a row for each row of a file, a named data set or an object in memory.

        They are tensors for a tensor, Series and DataFrames for a DataFrame, and else arrays.
        """
        batches = [self.to_user(outputs) for outputs in self.outputs(self.read(source))]
        arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        return in_kind(arrays, source, self.spec)

    def evaluate(self, rows: Rows) -> dict[str, float]:
        """The scores on labelled rows, such as those of `DataModule.scoring_splits`."""
        kept = [_only(self.scored, outputs) for outputs in self.outputs(rows)]
        return self._score(_concatenate(kept), torch.as_tensor(rows.y))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to one file, for `lrframe.load`."""
        contents = {"lrframe": checkpoint.header(self), "state_dict": self.state_dict()}
        checkpoint.write(contents, Path(path))

    def read(self, source: Source, options: ReadOptions | None = None) -> Rows:
        """Read new rows as the training data was read, and check that they fit the model."""
        self.require_trained()
        options = options or ReadOptions.among(self.data_recipe.get("options", {}))
        return self.checked(read_like(source, options, self.spec, labeled=False))

    def outputs(self, rows: Rows) -> Iterator[Outputs]:
        """The outputs for `rows`, a batch at a time, in order, on the CPU."""
        modes = [(module, module.training) for module in self.modules()] if self.training else []
        self.eval()
        try:
            for x in rows.batches():
                with torch.no_grad():
                    outputs = self(x.to(self.device))
                yield {name: value.detach().cpu() for name, value in outputs.items()}
        finally:
            for module, mode in modes:
                module.training = mode

    def to_user(self, outputs: Outputs) -> dict[str, np.ndarray]:
        """Outputs as arrays, with classes spelt as the user spelt them."""
        arrays = {name: value.numpy() for name, value in outputs.items()}
        if self.spec.classes and "prediction" in arrays:
            arrays["prediction"] = np.array(self.spec.classes)[arrays["prediction"]]
        return arrays

    def checked(self, rows: Rows) -> Rows:
        """`rows`, if this method can take their values."""
        if rows.resized and not self.accepts_resized:
            raise UserError(
                f"{rows.resized}. To resize all, pass --data.shape [h,w] for grey or [h,w,3] "
                "for colour."
            )
        rows.require_finite(allow_missing=self.accepts_missing)
        return rows

    def require_trained(self) -> None:
        closes = type(self).finish is not PhasedModule.finish
        if not hasattr(self, "spec") or (closes and not self.finished):
            raise UserError(
                f"this {type(self).__name__} has not finished training. Complete the fit, and "
                "use the run's model.ckpt or a file written by `model.save` after it."
            )

    def _score(self, outputs: Outputs, y: Tensor) -> dict[str, float]:
        # A blank label is -1 among classes and NaN among values.
        known = (~y.isnan() if y.is_floating_point() else y >= 0).reshape(len(y), -1).all(1)
        scores = self.score({name: value[known] for name, value in outputs.items()}, y[known])
        return {name: float(value) for name, value in scores.items()}

    # Shape comes from the data, and travels in the state dict.

    def attach(self, data: DataModule) -> None:
        """Read the data and, unless the model is already built, build and prepare it."""
        self.check_options()
        data.setup("fit")
        self.data = data
        for rows in data.given.values():
            self.checked(rows)
        self.data_recipe = data.recipe()
        if hasattr(self, "spec"):
            self.spec.require_same_layout(data.spec)
            return
        self.seed = data.seed
        self.spec = data.spec
        try:
            self.reseed(0)
            self.build(self.spec)
            self.prepare(data)
        except BaseException:
            del self.spec  # a half-prepared model must not pass for a built one
            raise

    def setup(self, stage: str) -> None:
        if stage == "fit":
            data = self.trainer.datamodule  # type: ignore[attr-defined]
            if not isinstance(data, DataModule):
                raise UserError(f"{type(self).__name__} needs a data module: {self.datamodule}.")
            if getattr(self, "data", None) is not data:
                self.attach(data)
                data.warn_of_guessed_ids()  # the command has attached already, and printed them
            if self.finished:  # a further fit goes through the phases again, from these weights
                self.entered, self.finished = -1, False
            self.train()
            self.lay_out(self.trainer, data)
            self._val_limit = self.trainer.limit_val_batches
            if "val" not in data.scoring_splits():
                self.trainer.limit_val_batches = 0
            if not any(parameter.requires_grad for parameter in self.parameters()):
                # DDP refuses such a model, and would have nothing to keep in step.
                vars(self.trainer.strategy)["configure_ddp"] = lambda: None

    def teardown(self, stage: str) -> None:
        if stage == "fit":
            self.trainer.limit_val_batches = self._val_limit
            vars(self.trainer.strategy).pop("configure_ddp", None)

    def get_extra_state(self) -> dict[str, Any]:
        return {
            "spec": self.spec.to_plain() if hasattr(self, "spec") else None,
            "facts": plain(self.facts, "facts"),
            "data": self.data_recipe,
            "seed": self.seed,
            "entered": self.entered,
            "finished": self.finished,
            "last_step": self.last_step,
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.facts, self.data_recipe = dict(state["facts"]), state["data"]
        self.seed, self.entered, self.finished = state["seed"], state["entered"], state["finished"]
        self.last_step = state["last_step"]

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        extra = state_dict["_extra_state"]
        if not hasattr(self, "spec"):
            self.set_extra_state(extra)  # first, so that `build` can use the facts
            self.spec = DataSpec.from_plain(extra["spec"])
            self.build(self.spec)
        for name, tensor in [*self.named_parameters(), *self.named_buffers()]:
            saved = state_dict.get(name)
            if saved is not None and (tensor.numel() == 0 or saved.numel() == 0):
                tensor.data = torch.empty_like(saved, device=tensor.device)
        return super().load_state_dict(state_dict, strict, assign)

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        self.check_finite()
        contents["lrframe"] = checkpoint.header(self)

    # Lightning's evaluation loops. Every rank ends up with every row, once and in order.

    def _gathered(self, batch: Batch, names: tuple[str, ...] | None = None) -> Outputs:
        outputs = _only(names, self(batch["x"]))
        mine = {name: value[: batch["count"]].detach().cpu() for name, value in outputs.items()}
        widened = {k: v.float() if v.dtype == torch.bfloat16 else v for k, v in mine.items()}
        return _concatenate(distributed.gather_objects(widened))

    def predict_step(self, batch: Batch) -> Outputs:
        return self._gathered(batch)

    def test_step(self, batch: Batch) -> None:
        self._held.append((self._gathered(batch, self.scored), batch["all_y"].cpu()))

    def validation_step(self, batch: Batch) -> None:
        self.test_step(batch)

    def on_test_epoch_end(self) -> None:
        self._report("test")

    def on_validation_epoch_end(self) -> None:
        self._report("val")

    def _report(self, split: str) -> None:
        held, self._held = self._held, []
        scores = self._score(_concatenate([o for o, _ in held]), torch.cat([y for _, y in held]))
        named = {f"{split}/{name}": value for name, value in scores.items()}
        # In a fit, `record` does the logging, so that all metrics count steps alike.
        fitting = self.trainer.state.fn == "fit"
        self.log_dict(named, logger=False if fitting else None, sync_dist=True)
        if fitting and not self.trainer.sanity_checking:
            self.record(scores, split)


def _only(names: tuple[str, ...] | None, outputs: Outputs) -> Outputs:
    return outputs if names is None else {name: outputs[name] for name in names}


def _concatenate(batches: list[Outputs]) -> Outputs:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
