"""What the data modules share: reading splits, keeping labels from methods, and loaders."""

import os
import warnings
from dataclasses import asdict, replace
from typing import Any, ClassVar, Literal, Self

import lightning as L
import numpy as np

from lrframe import registry
from lrframe.data import labels
from lrframe.data.layout import common_layout, conform, require_carried
from lrframe.data.loaders import Batch, Dealer, EvaluationLoader, TrainLoader
from lrframe.data.options import ReadOptions, as_list
from lrframe.data.rows import Rows
from lrframe.data.sources import absolute, expecting, locate, read, read_like, read_unlabeled
from lrframe.data.spec import DataSpec
from lrframe.data.spelling import fold
from lrframe.errors import UserError, listing
from lrframe.options import option_names, plain

_EVALUATION = ("val", "test")


class DataModule(L.LightningDataModule):
    """Reads splits and deals batches.

    After `setup("fit")`, `rows` holds what a method may learn from. Labels that may only score
    are kept apart, in `scoring_splits()`.

    Args:
        batch_size: Rows per step from each split, over all devices together.
    """

    splits: ClassVar[tuple[str, ...]]
    """The options that name data. Each is stored under its own name."""
    required: ClassVar[tuple[str, ...]]
    """The splits that training cannot do without."""
    main: ClassVar[str]
    """The split that the user wants outputs for; the first split stands in if it is absent."""
    task: ClassVar[Literal["classifier", "regressor"] | None] = None
    """What its methods are to scikit-learn."""

    def __init__(self, batch_size: int = 100, **read_options: Any) -> None:
        super().__init__()
        if batch_size < 1:
            raise UserError(f"--data.batch_size must be at least 1, not {batch_size}.")
        self.batch_size = batch_size
        self.read_options = ReadOptions(**read_options)
        self.seed = 0
        self.given_seed: int | None = None  # in place of the global one
        self.steps: int | None = None  # the run's length, which the method sets
        self.given: dict[str, Rows] = {}  # each split as read, for checks and fingerprints
        self.rows: dict[str, Rows] = {}
        self.deal = Dealer()
        self._scoring: dict[str, Rows] = {}

    # What a data module implements.

    def label_spec(self, spec: DataSpec, splits: dict[str, Rows]) -> DataSpec:
        """`spec` with the classes or targets of the training splits."""
        return spec

    def arrange(self, splits: dict[str, Rows]) -> dict[str, Rows]:
        """Make `rows` from the training splits, through `withhold` where labels only score."""
        raise NotImplementedError

    def draw(self, step: int, size: int) -> Batch:
        """The training batch of a step, with about `size` rows per split, each from `deal`."""
        raise NotImplementedError

    def batch_size_at(self, step: int) -> int | None:
        """A batch size in place of `batch_size`. The method replaces this with its phases'."""
        return None

    @classmethod
    def from_arrays(cls, x: Any, y: Any, **options: Any) -> Self:
        """The training splits from scikit-learn's `X` and `y`."""
        return cls(**{cls.required[0]: x}, **options)

    @staticmethod
    def has_label(y: np.ndarray) -> np.ndarray:
        """Which rows of scikit-learn's `y` have a label, (rows,)."""
        return np.asarray(~labels.blank(labels.tidy(y)).reshape(len(y), -1).all(1))

    # Reading.

    def setup(self, stage: str) -> None:
        if stage != "fit" or self.rows:
            return
        # Set by `seed_everything`, and so the same on every rank.
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0))
        self.seed = seed if self.given_seed is None else self.given_seed
        sources = {name: s for name in self.splits if (s := getattr(self, name)) is not None}
        for name in self.required:
            if name not in sources:
                raise UserError(f"no training data: give --data.{name}.")
        for source in sources.values():
            if isinstance(source, str | os.PathLike):
                locate(os.fspath(source))  # report a missing file before reading any
        first = read(sources[self.required[0]], self.read_options)
        options = expecting(self.read_options, first)
        training = {
            name: first if name == self.required[0] else read_unlabeled(source, options)
            for name, source in sources.items()
            if name not in _EVALUATION
        }
        require_carried(as_list(self.read_options.carry), list(training.values()))
        layout = common_layout(list(training.values()))
        training = {name: conform(rows, layout) for name, rows in training.items()}
        self.given = dict(training)
        self.spec = self.label_spec(layout, training)
        rows = self.arrange(training)
        self.spec = replace(self.spec, counts={name: len(part) for name, part in rows.items()})
        for name in _EVALUATION:
            if name in sources:
                self.given[name] = self.scoring_split(name, self.spec)
        self.rows = rows

    def withhold(self, name: str, rows: Rows) -> Rows:
        """`rows` without their labels, which are kept to score the finished model."""
        if labels.has_labels(rows):
            self._scoring[name] = replace(rows, y=labels.encode(rows, self.spec))
        return replace(rows, y=None)

    def scoring_splits(self) -> dict[str, Rows]:
        """The splits whose labels judge a model. Never train or select on them, `val` apart."""
        return dict(self._scoring)

    def scoring_split(self, name: str, spec: DataSpec) -> Rows:
        """The split `val` or `test`, read for a model with `spec`."""
        if name not in self._scoring:
            if getattr(self, name, None) is None:
                raise UserError(f"nothing to score: give labelled rows with --data.{name}.")
            source = getattr(self, name)
            self._scoring[name] = read_like(source, self.read_options, spec, labeled=True)
        return self._scoring[name]

    def warn_of_guessed_ids(self) -> None:
        options, first = self.read_options, self.given[self.required[0]]
        named = set(map(fold, as_list(options.carry)))
        guessed = [name for name in first.carried if fold(name) not in named]
        if guessed and self.spec.columns and not options.features:
            warnings.warn(
                f"the columns {listing(guessed)} look like ids or times, and are not learnt from. "
                "Name them in the data option `carry`, or list the inputs in `features`.",
                stacklevel=2,
            )

    def main_rows(self) -> Rows:
        return replace(self.given.get(self.main, self.given[self.required[0]]), y=None)

    def recipe(self) -> dict[str, Any]:
        """The registered name and plain options. Splits given as arrays are left out."""
        options = {name: getattr(self, name) for name in option_names(type(self))}
        for name in self.splits:
            is_named = isinstance(options[name], str | os.PathLike)
            options[name] = absolute(os.fspath(options[name])) if is_named else None
        options = plain(options | asdict(self.read_options), "the data options")
        return {"name": registry.name_of("datamodules", type(self)), "options": options}

    # Loaders.

    def batches_per_epoch(self) -> int:
        return max(1, max(self.spec.counts.values()) // self.batch_size)

    def train_dataloader(self) -> TrainLoader:
        trainer = self.trainer
        if trainer:
            self.deal = Dealer.on(trainer.strategy.root_device)
        repeats = trainer.accumulate_grad_batches if trainer else 1
        return TrainLoader(
            lambda index: self.draw(index, self.batch_size_at(index // repeats) or self.batch_size),
            lambda: trainer.global_step * repeats if trainer else 0,
            self.batches_per_epoch() if self.steps is None else self.steps * repeats,
        )

    def val_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader("test")

    def predict_dataloader(self) -> EvaluationLoader:
        self.setup("fit")
        return EvaluationLoader(self.main_rows())

    def _evaluation_loader(self, name: str) -> EvaluationLoader:
        model = self.trainer.lightning_module if self.trainer else None
        return EvaluationLoader(self.scoring_split(name, getattr(model, "spec", None) or self.spec))
