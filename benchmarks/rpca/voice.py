"""Singing-voice GNSDR on MIR-1K's test/, mixed at 0 dB: trained on train/, or on each song."""

import tempfile
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from mir_eval.separation import bss_eval_sources

import lrframe
from benchmarks.rpca.common import bundled, fit, parser, pyrpca, spread, timed
from lrframe.output.writers import writing

Split = Callable[[lrframe.Rows], Iterable[dict[str, np.ndarray]]]


def sdr(reference: np.ndarray, estimate: np.ndarray) -> float:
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
    return trained(fit("song", rows), rows)


def peer(rows: lrframe.Rows) -> Iterable[dict[str, np.ndarray]]:
    low_rank, sparse = pyrpca(rows.tensor().double().numpy())
    return [{"low_rank": abs(low_rank), "sparse": abs(sparse)}]


def main() -> None:
    arguments = parser(__doc__, "The folder with train/ and test/: music left, voice right.")
    arguments.add_argument("part", choices=["voice", "song", "pyrpca"])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = arguments.parse_args()
    files, scores = sorted((args.data / "test").glob("*.wav")), []
    if args.part == "song":
        print(f"GNSDR {gnsdr(alone, files, 'song'):.2f} dB")
        return
    if args.part == "pyrpca":
        for config in (None, "voice"):
            print(f"{config or 'default'} analysis: GNSDR {gnsdr(peer, files, config):.2f} dB")
        return
    for seed in args.seeds:
        model, took = timed(fit, "voice", args.data / "train", seed)
        scores.append(gnsdr(partial(trained, model), files, "voice"))
        print(f"seed {seed}: {scores[-1]:.2f} dB, trained in {took:.0f} s", flush=True)
    print(f"GNSDR {spread(scores)} dB on {len(files)} clips")


if __name__ == "__main__":
    main()
