"""Any method as a scikit-learn estimator."""

from collections.abc import Callable
from typing import Any, Self

import lightning as L
import numpy as np
from lightning.pytorch.utilities.seed import isolate_rng
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TransformerTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from lrframe import registry
from lrframe.data.base import DataModule
from lrframe.data.readers.objects import as_array
from lrframe.errors import UserError, unknown
from lrframe.method import Method
from lrframe.options import option_names
from lrframe.quiet import SILENT_TRAINER, quiet_lightning


def _solves(*tasks: str) -> Callable[["Estimator"], bool]:
    return lambda estimator: estimator._data_class().task in tasks


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Fits a method on `X` and `y`, for use in a Pipeline or a search.

    All training rows go in `X`, so that earlier steps of a Pipeline see them all. For a classifier,
    -1 or a blank in `y` marks an unlabelled row. For domain adaptation, NaN marks a target row.

    Args:
        method: The method's registered name.
        output: The named output that `predict` and `transform` give. By default `prediction` (or
            else the first) for `predict`, and the first with several values for `transform`.
        data: Options for the data module, such as `batch_size`.
        trainer: Options for Lightning's Trainer, such as `max_steps`.
        random_state: The seed.
        **options: The method's options.
    """

    model_: Method

    def __init__(
        self,
        method: str,
        *,
        output: str | None = None,
        data: dict[str, Any] | None = None,
        trainer: dict[str, Any] | None = None,
        random_state: int = 0,
        **options: Any,
    ) -> None:
        self.method, self.output, self.data, self.trainer = method, output, data, trainer
        self.random_state = random_state
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), **self._options}

    def set_params(self, **params: Any) -> Self:
        own = self._get_param_names()
        super().set_params(**{name: value for name, value in params.items() if name in own})
        self._options = self._options | {k: v for k, v in params.items() if k not in own}
        return self

    def _data_class(self) -> type[DataModule]:
        name = registry.load("methods", self.method).datamodule
        data_class: type[DataModule] = registry.load("datamodules", name)
        return data_class

    def __sklearn_tags__(self) -> Tags:
        tags, task = super().__sklearn_tags__(), self._data_class().task
        tags.estimator_type, tags.target_tags.required = task, task is not None
        tags.classifier_tags = ClassifierTags() if task == "classifier" else None
        tags.regressor_tags = RegressorTags() if task == "regressor" else None
        tags.transformer_tags = TransformerTags(preserves_dtype=["float32"])
        tags.input_tags.allow_nan = registry.load("methods", self.method).accepts_missing
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        cls = registry.load("methods", self.method)
        for name in self._options.keys() - option_names(cls):
            raise unknown("option", name, option_names(cls), self.method)
        if self._data_class().task and np.shape(y)[:1] != np.shape(X)[:1]:
            raise UserError(f"{self.method} needs y, with an entry for each row of X.")
        data = self._data_class().from_arrays(X, y, **(self.data or {}))
        data.given_seed = self.random_state or 0
        trained = cls(**self._options)
        with isolate_rng(), quiet_lightning():
            L.Trainer(**SILENT_TRAINER | (self.trainer or {})).fit(trained, data)
            # A fresh copy holds neither the trainer nor the training rows.
            self.model_ = cls(**self._options)
            self.model_.load_state_dict(trained.state_dict())
        self.model_.eval()
        self._flat = y is None or as_array(y).ndim == 1
        if self.model_.spec.classes:
            known = as_array(y)[data.has_label(as_array(y))]
            given = {str(label): label for label in known.flat}  # in the user's own type
            self.classes_ = np.array([given.get(str(c), c) for c in self.model_.spec.classes])
        return self

    def outputs(self, X: Any) -> dict[str, np.ndarray]:
        """All of the method's named outputs."""
        check_is_fitted(self)
        outputs = {name: np.asarray(values) for name, values in self.model_.predict(X).items()}
        if self.model_.spec.classes:
            places = {name: place for place, name in enumerate(self.model_.spec.classes)}
            outputs["prediction"] = self.classes_[[places[c] for c in outputs["prediction"]]]
        if self.output is not None and self.output not in outputs:
            raise unknown("output", self.output, outputs, self.method)
        return outputs

    def predict(self, X: Any) -> np.ndarray:
        outputs = self.outputs(X)
        name = self.output or ("prediction" if "prediction" in outputs else next(iter(outputs)))
        values = outputs[name]
        return values[:, 0] if self._flat and values.shape[1:] == (1,) else values

    def transform(self, X: Any) -> np.ndarray:
        outputs = self.outputs(X)
        wide = [name for name, values in outputs.items() if values.ndim > 1]
        values = outputs[self.output or (wide or list(outputs))[0]]
        return values.reshape(len(values), -1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X, y).predict(X)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X, y).transform(X)

    @available_if(_solves("classifier"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.outputs(X)["probabilities"]

    @available_if(_solves("classifier", "regressor"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any) -> float:
        """Accuracy or R², over the rows that have a label."""
        data_class, y = self._data_class(), as_array(y)
        known, predicted = data_class.has_label(y), self.outputs(X)["prediction"]
        if data_class.task == "classifier":
            return float(accuracy_score(y[known].astype(predicted.dtype.type), predicted[known]))
        return float(r2_score(y[known], predicted[known]))
