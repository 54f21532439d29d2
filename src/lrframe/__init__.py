"""lrframe: training for data with few labels, none, or labels from the wrong domain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lrframe import distributed as distributed
    from lrframe import nn as nn
    from lrframe import registry as registry
    from lrframe import testing as testing
    from lrframe.checkpoint import load as load
    from lrframe.data.base import DataModule as DataModule
    from lrframe.data.loaders import Batch as Batch
    from lrframe.data.modules import SemiSupervisedDataModule as SemiSupervisedDataModule
    from lrframe.data.modules import SourceTargetDataModule as SourceTargetDataModule
    from lrframe.data.modules import UnlabeledDataModule as UnlabeledDataModule
    from lrframe.data.options import ReadOptions as ReadOptions
    from lrframe.data.rows import Rows as Rows
    from lrframe.data.rows import spaced as spaced
    from lrframe.data.sources import read as read
    from lrframe.data.spec import DataSpec as DataSpec
    from lrframe.errors import UserError as UserError
    from lrframe.errors import configuring as configuring
    from lrframe.estimator import Estimator as Estimator
    from lrframe.method import Method as Method
    from lrframe.options import Range as Range
    from lrframe.output.export import export as export
    from lrframe.phase import Phase as Phase

__version__ = "0.1.0"

# Resolved on first use, so that `lrframe --help` and `lrframe list` never import torch.
_HOMES = {
    "Batch": "data.loaders",
    "DataModule": "data.base",
    "DataSpec": "data.spec",
    "Estimator": "estimator",
    "Method": "method",
    "Phase": "phase",
    "Range": "options",
    "ReadOptions": "data.options",
    "Rows": "data.rows",
    "SemiSupervisedDataModule": "data.modules",
    "SourceTargetDataModule": "data.modules",
    "UnlabeledDataModule": "data.modules",
    "UserError": "errors",
    "configuring": "errors",
    "export": "output.export",
    "load": "checkpoint",
    "read": "data.sources",
    "spaced": "data.rows",
}
_MODULES = ("distributed", "nn", "registry", "testing")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"lrframe.{name}")
    if name in _HOMES:
        return getattr(import_module(f"lrframe.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'lrframe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
