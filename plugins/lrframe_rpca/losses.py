"""The encoder's training losses, for each row (n,)."""

from torch import Tensor

from lrframe_rpca.functional import shrink
from lrframe_rpca.network import Encoder

_UNMASKED = 0.03  # enough to keep each part on the scale of what it stands for


def unsupervised(encoder: Encoder, x: Tensor, rows: int) -> Tensor:
    """The objective itself. The dictionary's penalty counts once in `rows` samples."""
    loss = encoder.objective(x, encoder(x))
    if encoder.adapt_dictionary:
        loss = loss + encoder.rank_weight / 2 * encoder.atoms().square().sum() / rows
    return loss


def supervised(encoder: Encoder, x: Tensor, clean: Tensor | None) -> Tensor:
    """The squared distance of both parts from those that go with `clean`, or the exact solver's."""
    if clean is None:
        clean = encoder.exact(x) @ encoder.dictionary
    low_rank, weight = encoder(x) @ encoder.atoms(), encoder.sparsity_weight
    outliers, wanted = (shrink(x - part, weight, encoder.nonnegative) for part in (low_rank, clean))
    return _distance(low_rank, clean) + _distance(outliers, wanted * ~clean.isnan())


def separation(encoder: Encoder, x: Tensor, clean: Tensor) -> Tensor:
    """½‖Us - music‖² + ½‖o - voice‖², where the music is `clean` and the voice is the rest.

    Non-negative parts are heard through a mask, so for them the same error after it counts most.
    """
    codes = encoder(x)
    music, voice = codes @ encoder.atoms(), encoder.outliers(x, codes)
    loss = _distance(music, clean) + _distance(voice, x - clean)
    if not encoder.nonnegative:
        return loss
    masked = x.nan_to_num(0.0) * music / (music + voice + 1e-6)
    return 2 * _distance(masked, clean) + _UNMASKED * loss


def _distance(found: Tensor, wanted: Tensor) -> Tensor:
    return (found - wanted).nan_to_num(0.0).square().sum(1) / 2
