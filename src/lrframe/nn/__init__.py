"""Parts for any network. Each gives the same result on any number of ranks."""

from lrframe.nn.encoders import Encoder, build_encoder, channels_first
from lrframe.nn.noise import row_noise
from lrframe.nn.norm import GlobalBatchNorm, moments, normalize
from lrframe.nn.products import linear
from lrframe.nn.scale import Scale, plausible_range

__all__ = [
    "Encoder",
    "GlobalBatchNorm",
    "Scale",
    "build_encoder",
    "channels_first",
    "linear",
    "moments",
    "normalize",
    "plausible_range",
    "row_noise",
]
