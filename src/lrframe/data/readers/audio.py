"""WAV and FLAC files, or a folder of them, as magnitude spectra: a row for each short frame."""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lrframe.data.options import ReadOptions
from lrframe.data.readers.images import digest, natural_files
from lrframe.data.rows import Rows
from lrframe.errors import UserError, unknown

SUFFIXES = frozenset({".wav", ".flac"})


@dataclass(frozen=True)
class Analysis:
    """How sound becomes rows. These are the reader's options.

    Args:
        sample_rate: Every file is resampled to this, so that a column is always one frequency.
        window: Samples in a frame. A row has `window // 2 + 1` values.
        hop: Samples from one frame to the next.
        power: Rows are magnitudes to this power. Below 1, the loudest partials count for less.
        stems: If all files are stereo with unrelated channels, take the left as the music and the
            right as the voice. The rows stay the same, and gain two extras: `clean`, the music's
            part of each, and `stems` (rows, 2, bins), the spectra of the two by themselves.
    """

    sample_rate: int = 16_000
    window: int = 1024
    hop: int = 256
    power: float = 1.0
    stems: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.hop <= self.window // 2 or self.window % 2:
            raise UserError("sound needs an even `window`, and a `hop` of at most half that.")
        if min(self.sample_rate, self.power) <= 0:
            raise UserError("`sample_rate` and `power` must be above 0.")

    def load(self, path: Path) -> tuple[Tensor, int]:
        """A file's sound (channels, samples) and its rate."""
        import soundfile

        try:
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        except soundfile.SoundFileError as error:
            raise UserError(f"{path} is damaged or not sound: {error}") from error
        if not samples.size or not np.isfinite(samples).all():
            raise UserError(f"{path} holds no samples, or some that are infinite or NaN.")
        return torch.from_numpy(samples).T, rate

    def spectra(self, sound: Tensor) -> Tensor:
        """(channels, samples) -> complex (channels, frames, bins)."""
        taper = torch.hann_window(self.window)
        spectra = torch.stft(
            sound, self.window, self.hop, window=taper, pad_mode="constant", return_complex=True
        )
        return spectra.mT

    def sound(self, spectra: Tensor, samples: int) -> Tensor:
        """The inverse of `spectra`."""
        taper = torch.hann_window(self.window)
        return torch.istft(spectra.mT, self.window, self.hop, window=taper, length=samples)


def resample(sound: Tensor, rate: int, new_rate: int) -> Tensor:
    if rate == new_rate:
        return sound
    from scipy.signal import resample_poly

    return torch.from_numpy(resample_poly(sound.numpy(), new_rate, rate, axis=-1))


def read(path: Path, options: ReadOptions) -> Rows:
    """The spectra of the channels' mean, file after file. `Analysis` has the options."""
    try:
        from lrframe.output.sound import write_sound
    except ImportError as error:
        raise UserError("reading sound needs soundfile: pip install 'lrframe[audio]'.") from error
    given = {name: v for name, v in (options.reader_options or {}).items() if name != "like"}
    known = [field.name for field in fields(Analysis)]
    for name in given.keys() - known:
        raise unknown("reader option", name, known)
    analysis = Analysis(**given)
    files = natural_files(path, SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no sound files ({' '.join(sorted(SUFFIXES))}).")
    clips = [_magnitudes(file, analysis) for file in files]
    names = [file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in files]
    counts = [len(clip[0]) for clip in clips]
    seconds = np.concatenate([np.arange(n) * analysis.hop / analysis.sample_rate for n in counts])
    x, *parts = (
        (torch.cat(part) if part[1:] else part[0]).numpy() for part in zip(*clips, strict=False)
    )
    return Rows(
        x,
        carried={"file": np.repeat(names, counts), "seconds": seconds.round(4)},
        extras=dict(zip(("clean", "stems"), parts, strict=False)),
        writer=partial(write_sound, source=path, files=files, analysis=analysis),
        digest=digest(files) + repr(analysis),
        info={"kind": "sound", "sample_rate": analysis.sample_rate, "power": analysis.power},
    )


def _magnitudes(path: Path, analysis: Analysis) -> list[Tensor]:
    """The mixture's spectra (frames, bins) and, for stems, the extras `clean` and `stems`."""
    sound = resample(*analysis.load(path), analysis.sample_rate)
    mixture = analysis.spectra(sound.mean(0, keepdim=True))[0]
    size = torch.from_numpy(np.abs(mixture.numpy())).pow_(analysis.power)  # torch's abs is slower
    if not analysis.stems or len(sound) != 2:
        return [size]
    # An ordinary stereo mix has much the same sound in both channels, and would teach nonsense.
    if torch.cosine_similarity(sound[0], sound[1], 0).abs() >= 0.3:
        return [size]
    spectra = analysis.spectra(sound) / len(sound)
    # The part in phase with the mixture, so that music and voice add up to it exactly.
    share = (spectra[0] / mixture).real.nan_to_num(0.0).clamp(0, 1)
    return [size, share * size, spectra.abs().transpose(0, 1) ** analysis.power]
