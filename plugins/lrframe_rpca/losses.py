"""The encoder's training losses, for each row (n,), and the remixing that separation trains on."""

import torch
from torch import Tensor

from lrframe_rpca.functional import shrink
from lrframe_rpca.network import Encoder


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
    """½‖Us - music‖² + ½‖o - voice‖², where the music is `clean` and the voice is the rest."""
    codes = encoder(x)
    music, voice = codes @ encoder.atoms(), encoder.outliers(x, codes)
    return _distance(music, clean) + _distance(voice, x - clean)


def _distance(found: Tensor, wanted: Tensor) -> Tensor:
    return (found - wanted).nan_to_num(0.0).square().sum(1) / 2


def remix(x: Tensor, clean: Tensor, stretch: float) -> tuple[Tensor, Tensor]:
    """New spectra and their clean parts: each row's music with another row's voice.

    Each part is first moved in pitch by a random factor of up to 1 + `stretch` either way.
    """
    music, voice = _stretched(clean, stretch), _stretched((x - clean).roll(1, 0), stretch)
    return music + voice, music


def _stretched(spectra: Tensor, stretch: float) -> Tensor:
    count, bins = spectra.shape
    factors = (1 + stretch) ** (2 * torch.rand(count, 1, device=spectra.device) - 1)
    places = (factors * torch.arange(bins, device=spectra.device)).clamp(max=bins - 1)
    below = places.long().clamp(max=bins - 2)
    return torch.lerp(spectra.gather(1, below), spectra.gather(1, below + 1), places - below)
