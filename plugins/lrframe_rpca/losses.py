"""The encoder's training losses, for each row (n,), and the remixing that separation trains on."""

import torch
from torch import Tensor

from lrframe_rpca.functional import shrink
from lrframe_rpca.network import Encoder

_UNMASKED = 0.03  # enough to keep each part on the scale of what it stands for
_LOUDNESS = 0.4  # the spread of the logarithm of a remixed voice's gain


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


def remix(stems: Tensor, stretch: float, power: float) -> tuple[Tensor, Tensor]:
    """New mixtures (n, m) and their music, from the spectra (n, 2, m) of music and voice.

    Each row's music meets another row's voice, at a random loudness and in random phases. Both are
    first moved in pitch by a random factor of up to 1 + `stretch` either way. All spectra are
    magnitudes to the given `power`.
    """
    stems = stems ** (1 / power)
    music, voice = _stretched(stems[:, 0], stretch), _stretched(stems[:, 1].roll(1, 0), stretch)
    voice = voice * (_LOUDNESS * torch.randn_like(voice[:, :1])).exp()
    overlap = music * voice * (torch.pi * torch.rand_like(music)).cos()
    energy = (music.square() + voice.square() + 2 * overlap).clamp(min=1e-12)
    x = energy ** (power / 2)
    # The part in phase with the mixture, which is the most that a mask can recover.
    return x, x * ((music.square() + overlap) / energy).clamp(0, 1)


def _stretched(spectra: Tensor, stretch: float) -> Tensor:
    count, bins = spectra.shape
    factors = (1 + stretch) ** (2 * torch.rand(count, 1, device=spectra.device) - 1)
    places = (factors * torch.arange(bins, device=spectra.device)).clamp(max=bins - 1)
    below = places.long().clamp(max=bins - 2)
    return torch.lerp(spectra.gather(1, below), spectra.gather(1, below + 1), places - below)
