"""The three data modules: no labels, a few labels, and labels from another domain."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from lrframe.data import labels
from lrframe.data.base import DataModule
from lrframe.data.loaders import Batch
from lrframe.data.readers.objects import as_array
from lrframe.data.rows import Joined, Rows
from lrframe.data.sampling import Balanced, Shuffled
from lrframe.data.sources import Source
from lrframe.data.spec import DataSpec
from lrframe.errors import UserError, listing


class UnlabeledDataModule(DataModule):
    """Rows with no labels. A batch is `{"train": ...}`.

    Args:
        train: The rows to learn from. Any labels in them only score.
        clean: The known clean part of each training row.
        test: Labelled rows to score the model on.
    """

    splits = ("train", "clean", "test")
    required = ("train",)
    main = "train"

    def __init__(
        self,
        train: Source | None = None,
        clean: Source | None = None,
        test: Source | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.train, self.clean, self.test = train, clean, test

    def arrange(self, splits: dict[str, Rows]) -> dict[str, Rows]:
        train = self.withhold("train", splits["train"])
        if clean := splits.get("clean"):
            if len(clean) != len(train):
                raise UserError(
                    f"{clean.origin} has {len(clean)} rows and {train.origin} has {len(train)}; "
                    "--data.clean needs one for each training row."
                )
            clean.require_finite(allow_missing=True)
            train = replace(train, extras={**train.extras, "clean": clean.x})
        self._drawn, self._sampler = train, Shuffled(len(train), (self.seed, 0))
        return {"train": train}

    def hold(self, index: np.ndarray) -> None:
        """Draw batches only from these rows, kept in memory. An `id` is then a place in `index`.

        For sources that are slow to read out of order, such as compressed video.
        """
        rows = self.rows["train"]
        self._drawn = Rows(rows.x[index], extras={k: v[index] for k, v in rows.extras.items()})
        self._sampler = Shuffled(len(index), (self.seed, 0))

    def draw(self, step: int, size: int) -> Batch:
        return {"train": self.deal(self._drawn, self._sampler(step, size))}


class SemiSupervisedDataModule(DataModule):
    """A few rows with classes, and many without.

    A batch is `{"labeled": ..., "unlabeled": ...}`. The labelled part is balanced over classes.
    The unlabelled part is drawn from the rows of both splits.

    Args:
        labeled: Rows with classes. Those whose label is blank count as unlabelled.
        unlabeled: More rows. Any labels in them only score.
        val: Labelled rows that choose the best step. Without them, the last step is the model.
        test: Labelled rows to score the model on.
        n_labels: Keep only this many labels, drawn by the seed equally from each class.
        labeled_batch_size: Labelled rows per step. By default as many as unlabelled ones.
    """

    splits = ("labeled", "unlabeled", "val", "test")
    required = ("labeled",)
    main = "unlabeled"
    task = "classifier"

    def __init__(
        self,
        labeled: Source | None = None,
        unlabeled: Source | None = None,
        val: Source | None = None,
        test: Source | None = None,
        n_labels: int | None = None,
        labeled_batch_size: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.labeled, self.unlabeled, self.val, self.test = labeled, unlabeled, val, test
        self.n_labels, self.labeled_batch_size = n_labels, labeled_batch_size
        if self.batch_size < 2 or (labeled_batch_size is not None and labeled_batch_size < 2):
            raise UserError("--data.batch_size and --data.labeled_batch_size are at least 2.")

    @classmethod
    def from_arrays(cls, x: Any, y: Any, **options: Any) -> Self:
        y = labels.tidy(as_array(y))
        if not (known := cls.has_label(y)).all():
            y = np.where(known, y.ravel(), "" if y.dtype.kind == "U" else np.nan)
        return cls((x, y), **options)

    @staticmethod
    def has_label(y: np.ndarray) -> np.ndarray:
        marked = np.isin(y.astype(str).ravel(), ["-1", "-1.0"])
        return np.asarray(DataModule.has_label(y) & ~marked)

    def label_spec(self, spec: DataSpec, splits: dict[str, Rows]) -> DataSpec:
        classes = labels.find_classes(splits["labeled"])
        if len(classes) < 2:
            raise UserError(
                f"{splits['labeled'].origin} has only the class {listing(classes)}. "
                "Label rows of at least two classes."
            )
        return replace(spec, classes=classes)

    def arrange(self, splits: dict[str, Rows]) -> dict[str, Rows]:
        rows = splits["labeled"]
        y = labels.encode(rows, self.spec)
        kept = np.flatnonzero(y >= 0) if self.n_labels is None else self._few(y, self.n_labels)
        labeled = Rows(rows.x[kept], y[kept], rows.origin, rows.columns, info=rows.info)
        pool = replace(rows, y=None)
        if "unlabeled" in splits:
            rest = splits["unlabeled"]
            try:
                self.withhold("unlabeled", rest)
            except UserError as error:  # such as subfolders that are not classes
                warnings.warn(f"the unlabelled rows are not scored: {error}", stacklevel=2)
            x = Joined([rows.x, rest.x])
            pool = Rows(x, None, f"{rows.origin} and {rest.origin}", rows.columns, info=rows.info)
        elif self.test is None and len(kept) < (y >= 0).sum():
            hidden = y.copy()
            hidden[kept] = -1
            self._scoring["unlabeled"] = replace(rows, y=hidden)
        self._labeled = Balanced(y[kept], (self.seed, 0))
        self._unlabeled = Shuffled(len(pool), (self.seed, 1))
        return {"labeled": labeled, "unlabeled": pool}

    def _few(self, y: np.ndarray, wanted: int) -> np.ndarray:
        counts = np.bincount(y[y >= 0])
        if not len(counts) <= wanted <= len(counts) * counts.min():
            raise UserError(
                f"--data.n_labels {wanted} cannot be drawn equally from {len(counts)} classes, "
                f"the smallest of which has {counts.min()} rows. Give a number from "
                f"{len(counts)} to {len(counts) * counts.min()}, or null for all labels."
            )
        return np.sort(Balanced(y, (self.seed, 2))(0, wanted))

    def draw(self, step: int, size: int) -> Batch:
        unlabeled = self._unlabeled(step, size)
        labeled = self._labeled(step, self.labeled_batch_size or len(unlabeled))
        return {
            "labeled": self.deal(self.rows["labeled"], labeled),
            "unlabeled": self.deal(self.rows["unlabeled"], unlabeled),
        }


class SourceTargetDataModule(DataModule):
    """Rows with values from one domain, and rows without from another.

    A batch is `{"source": ..., "target": ...}`, drawn independently, with `"target_labeled"` if
    that is given. A split smaller than the batch size comes whole. Labels are (rows, outputs).

    Args:
        source: Rows with the values to predict.
        target: Rows from the domain that the model will serve. Any labels in them only score.
        target_labeled: A few target rows whose labels may be learnt from.
        val: Held-out source rows that choose the best step. Without them, it is the last.
        test: Labelled target rows to score the model on.
    """

    splits = ("source", "target", "target_labeled", "val", "test")
    required = ("source", "target")
    main = "target"
    task = "regressor"

    def __init__(
        self,
        source: Source | None = None,
        target: Source | None = None,
        target_labeled: Source | None = None,
        val: Source | None = None,
        test: Source | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.source, self.target, self.target_labeled = source, target, target_labeled
        self.val, self.test = val, test

    @classmethod
    def from_arrays(cls, x: Any, y: Any, **options: Any) -> Self:
        x, y = x if hasattr(x, "columns") else as_array(x), as_array(y)
        known = cls.has_label(y)
        if known.all() or not known.any():
            raise UserError("y must hold values for the source rows, and NaN for the target rows.")
        return cls((x[known], y[known]), x[~known], **options)

    def label_spec(self, spec: DataSpec, splits: dict[str, Rows]) -> DataSpec:
        outputs = labels.values(splits["source"]).shape[1]
        numbered = tuple(f"y{index}" for index in range(outputs)) if outputs > 1 else ("y",)
        return replace(spec, targets=splits["source"].label_names or numbered)

    def arrange(self, splits: dict[str, Rows]) -> dict[str, Rows]:
        rows = {
            name: self.withhold(name, part) if name == "target" else self._fully_labeled(part)
            for name, part in splits.items()
        }
        if "target" in self._scoring and "target_labeled" in rows:
            self._score_target_without(rows["target_labeled"])
        self._samplers = {
            name: Shuffled(len(part), (self.seed, self.splits.index(name)))
            for name, part in rows.items()
        }
        return rows

    def _score_target_without(self, learnt: Rows) -> None:
        """Leave rows whose labels train out of the target's score."""

        def each(rows: Rows) -> Iterator[int]:
            return (hash(row.tobytes()) for x in rows.batches() for row in x.numpy())

        scored, known = self._scoring.pop("target"), set(each(learnt))
        y = np.where([[row in known] for row in each(scored)], np.nan, np.asarray(scored.y))
        if not np.isnan(y).any(1).all():
            self._scoring["target"] = replace(scored, y=y)

    def _fully_labeled(self, rows: Rows) -> Rows:
        y = labels.encode(rows, self.spec)
        if len(blanks := np.argwhere(np.isnan(y))):
            row, column = blanks[0]
            raise UserError(
                f"{rows.origin}: row {row + 1} has no value for the label "
                f"{self.spec.targets[column]!r}. Fill it in, or remove the row."
            )
        return replace(rows, y=y)

    def draw(self, step: int, size: int) -> Batch:
        return {
            name: self.deal(rows, self._samplers[name](step, size))
            for name, rows in self.rows.items()
        }
