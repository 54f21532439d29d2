"""Robust PCA that learns and streams: the clean part, the outliers and an alarm for each row."""

from lrframe_rpca.functional import objective, shrink
from lrframe_rpca.method import RPCAEncoder
from lrframe_rpca.network import Encoder
from lrframe_rpca.nonnegative import decompose_nonnegative
from lrframe_rpca.projection import Projection, project
from lrframe_rpca.solver import Decomposition, decompose

__all__ = [
    "Decomposition",
    "Encoder",
    "Projection",
    "RPCAEncoder",
    "decompose",
    "decompose_nonnegative",
    "objective",
    "project",
    "shrink",
]
