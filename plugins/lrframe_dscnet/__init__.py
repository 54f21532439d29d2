"""Deep subspace clustering: groups from unlabelled images or vectors."""

from lrframe_dscnet.method import DSCNet

__all__ = ["DSCNet"]
