"""A split of spectra as sound: the low-rank part is music.wav and the sparse part voice.wav."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import torch

from lrframe.data.readers.audio import Analysis, resample
from lrframe.data.rows import Rows
from lrframe.data.spec import DataSpec
from lrframe.errors import UserError
from lrframe.output.writers import Add


@contextmanager
def write_sound(
    path: Path, rows: Rows, spec: DataSpec, source: Path, files: Sequence[Path], analysis: Analysis
) -> Iterator[Add]:
    """The two files, in a subfolder for each input file if `source` is a folder.

    They keep the input's rate and channels, and add up to it.
    """
    path.mkdir()
    folders = [path / file.relative_to(source) if source.is_dir() else path for file in files]
    names = rows.carried["file"]
    lengths = np.diff([0, *(np.flatnonzero(names[1:] != names[:-1]) + 1), len(names)])
    waiting = list(zip(files, folders, lengths, strict=True))
    shares: list[np.ndarray] = []

    def add(outputs: dict[str, np.ndarray]) -> None:
        if not outputs.keys() >= {"low_rank", "sparse"}:
            raise UserError("this method's outputs are not sound. Write a .csv or .npz file.")
        music, voice = outputs["low_rank"].clip(min=0), outputs["sparse"].clip(min=0)
        shares.append(voice / (voice + music + 1e-12))
        while waiting and sum(map(len, shares)) >= waiting[0][2]:
            file, folder, length = waiting.pop(0)
            share, rest = np.split(np.concatenate(shares), [length])
            shares[:] = [rest]
            _separate(file, folder, share, analysis)

    yield add


def _separate(file: Path, folder: Path, share: np.ndarray, analysis: Analysis) -> None:
    """Write the voice, which has `share` (frames, bins) of the spectra, and what it leaves."""
    original, rate = analysis.load(file)
    sound = resample(original, rate, analysis.sample_rate)
    voice = analysis.sound(analysis.spectra(sound) * torch.from_numpy(share), sound.shape[1])
    voice = resample(voice, analysis.sample_rate, rate)[:, : original.shape[1]]
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("voice", voice), ("music", original - voice)):
        # As floats, since a part can be louder than the whole.
        soundfile.write(folder / f"{name}.wav", part.T.numpy(), rate, "FLOAT")
