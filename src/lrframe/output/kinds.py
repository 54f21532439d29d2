"""Outputs in the kind of container that the inputs came in, and the names of their columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from lrframe.data.spec import DataSpec


def column_labels(name: str, values: np.ndarray, spec: DataSpec) -> Sequence[Any]:
    """What each value in a row of an output stands for: a class, a target, an input or a place."""
    width = values[0].size
    known = {"probabilities": spec.classes, "prediction": spec.targets}
    labels = known.get(name, spec.feature_names if values.shape[1:] == spec.shape else ())
    return labels if len(labels) == width else range(width)


def in_kind(outputs: dict[str, np.ndarray], source: Any, spec: DataSpec) -> dict[str, Any]:
    """Tensors for a tensor, Series and DataFrames with its index for a DataFrame, else arrays."""
    if isinstance(source, torch.Tensor):
        return {
            name: values if values.dtype.kind == "U" else torch.from_numpy(values).to(source.device)
            for name, values in outputs.items()
        }
    if not hasattr(source, "iloc"):
        return outputs
    import pandas as pd

    return {
        name: pd.Series(values, source.index, name=name)
        if values.ndim == 1
        else pd.DataFrame(
            values.reshape(len(values), -1), source.index, column_labels(name, values, spec)
        )
        for name, values in outputs.items()
    }
