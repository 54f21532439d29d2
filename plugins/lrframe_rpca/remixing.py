"""New mixtures from recorded stems, so that a few singers and songs stand for many."""

import math

import torch
from torch import Tensor

# Spreads of the logarithm of a gain: the voice's as a whole, and either stem's in each band.
_LOUDNESS, _COLOUR = 0.4, 0.2
_BANDS = 8


def remix(stems: Tensor, stretch: float, power: float) -> tuple[Tensor, Tensor]:
    """Mixtures (n, m) and their music, from the spectra (n, 2, m) of music and voice.

    Each row's music meets another row's voice, at a random loudness and in random phases. The voice
    moves in pitch by a factor of up to 1 + `stretch` either way, and the music half as far. All
    spectra are magnitudes to the given `power`.
    """
    music, voice = (stems ** (1 / power)).unbind(1)
    semitones = 12 * math.log2(1 + stretch) * (2 * torch.rand_like(stems[..., :1]) - 1)
    # By whole semitones, since being in tune is much of what tells instruments from a voice.
    music = _varied(music, (semitones[:, 0] / 2).round())
    voice = _varied(voice.roll(1, 0), semitones[:, 1])
    voice = voice * (_LOUDNESS * torch.randn_like(voice[:, :1])).exp()
    overlap = music * voice * (torch.pi * torch.rand_like(music)).cos()
    energy = (music.square() + voice.square() + 2 * overlap).clamp(min=1e-12)
    x = energy ** (power / 2)
    # The part in phase with the mixture, which is the most that a mask can recover.
    return x, x * ((music.square() + overlap) / energy).clamp(0, 1)


def _varied(spectra: Tensor, semitones: Tensor) -> Tensor:
    """Spectra (n, m) through a random equaliser, then lowered by `semitones` (n, 1)."""
    bins = torch.arange(spectra.shape[1], device=spectra.device)
    gains = (_COLOUR * torch.randn(len(spectra), _BANDS, device=spectra.device)).exp()
    bands = (bins / len(bins)).sqrt() * (_BANDS - 1)  # narrower where the pitch is low
    coloured = spectra * _between(gains, bands.expand_as(spectra))
    return _between(coloured, torch.exp2(semitones / 12) * bins)


def _between(values: Tensor, places: Tensor) -> Tensor:
    """Each row of `values`, interpolated at its own fractional `places`."""
    places = places.clamp(max=values.shape[1] - 1)
    below = places.long().clamp(max=values.shape[1] - 2)
    return torch.lerp(values.gather(1, below), values.gather(1, below + 1), places - below)
