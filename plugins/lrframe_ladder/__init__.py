"""The ladder network: a classifier from a few labels and many unlabelled rows."""

from lrframe_ladder.method import Ladder

__all__ = ["Ladder"]
