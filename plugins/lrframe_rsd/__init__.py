"""RSDAdapter: carry a regressor to a new domain without its labels."""

from lrframe_rsd.method import RSDAdapter

__all__ = ["RSDAdapter"]
