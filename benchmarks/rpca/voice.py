"""Singing-voice GNSDR on MIR-1K's test/, mixed at 0 dB: trained on train/, or on each song."""

import tempfile
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import lrframe
from benchmarks.results import Result, benchmark
from benchmarks.rpca.peer import pyrpca
from benchmarks.running import bundled, fit
from lrframe.output.writers import writing

Split = Callable[[lrframe.Rows], Iterable[dict[str, np.ndarray]]]


def sdr(reference: np.ndarray, estimate: np.ndarray) -> float:
    from mir_eval.separation import bss_eval_sources

    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return float(bss_eval_sources(reference[None], estimate[None])[0][0])


def gnsdr(split: Split, files: list[Path], config: str | None) -> float:
    """The gain in SDR over the mixture, weighted by length, from mono file to voice.wav.

    Sound is analysed as in the bundled `config`, or else with the reader's defaults.
    """
    options = bundled(config)["data"]["init_args"] if config else {}
    gains, lengths = [], []
    for file in files:
        stems, rate = soundfile.read(file)
        music, voice = (0.05 * stems / np.sqrt(np.mean(stems**2, 0))).T
        with tempfile.TemporaryDirectory() as folder:
            song, output = Path(folder, "song.wav"), Path(folder, "output")
            soundfile.write(song, music + voice, rate, "FLOAT")
            data = lrframe.UnlabeledDataModule(song, **options)
            data.setup("fit")
            with writing(output, data.main_rows(), data.spec) as add:
                for outputs in split(data.main_rows()):
                    add(outputs)
            estimate = soundfile.read(output / "voice.wav")[0]
        gains.append(sdr(voice, estimate) - sdr(voice, music + voice))
        lengths.append(len(voice))
    return float(np.average(gains, weights=lengths))


def trained(model: lrframe.Method, rows: lrframe.Rows) -> Iterable[dict[str, np.ndarray]]:
    return map(model.to_user, model.outputs(rows))


def alone(rows: lrframe.Rows) -> Iterable[dict[str, np.ndarray]]:
    return trained(fit("rpca/song", {"train": rows}), rows)


def peer(rows: lrframe.Rows) -> Iterable[dict[str, np.ndarray]]:
    low_rank, sparse = pyrpca(rows.tensor().double().numpy())
    return [{"low_rank": abs(low_rank), "sparse": abs(sparse)}]


@benchmark(
    "mir1k",
    tuned="yes, on `train/`; earlier versions of both were also scored on `test/`",
    slow=True,
)
def voice(run):
    """Singing voice.

    GNSDR in dB: the gain in mir_eval's SDR from the mixture, at 0 dB, to `voice.wav`, weighted by
    length. `train/` has 35 clips of two singers of MIR-1K, and `test/` 33 of the other 17.
    `rpca/song` and pyrpca learn from each song alone.
    """
    files, train = sorted(run.data.glob("mir1k/test/*.wav")), {"train": run.data / "mir1k/train"}
    models = (fit("rpca/voice", train, seed) for seed in run.seeds(3))
    scores = [gnsdr(partial(trained, model), files, "rpca/voice") for model in models]
    yield Result("`rpca/voice`", scores).at_least(6)
    peers = {"pyrpca": [gnsdr(peer, files, None)]}
    yield Result("`rpca/song`", [gnsdr(alone, files, "rpca/song")], peers)
