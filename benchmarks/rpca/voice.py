"""Singing-voice GNSDR on MIR-1K: `rpca/voice` trained on train/, scored on test/ mixed at 0 dB."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import soundfile
from mir_eval.separation import bss_eval_sources

from benchmarks.rpca.common import fit, parser, spread, timed
from lrframe_rpca import RPCAEncoder


def sdr(reference: np.ndarray, estimate: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return float(bss_eval_sources(reference[None], estimate[None])[0][0])


def gnsdr(model: RPCAEncoder, files: list[Path]) -> float:
    """The gain in SDR over the mixture, weighted by length, from mono file to voice.wav."""
    gains, lengths = [], []
    for file in files:
        stems, rate = soundfile.read(file)
        music, voice = (0.05 * stems / np.sqrt(np.mean(stems**2, 0))).T
        with tempfile.TemporaryDirectory() as folder:
            song, output = Path(folder, "song.wav"), Path(folder, "output")
            soundfile.write(song, music + voice, rate, "FLOAT")
            rows = model.read(song)
            assert rows.writer is not None
            with rows.writer(output, rows, model.spec) as add:
                for outputs in model.outputs(rows):
                    add(model.to_user(outputs))
            estimate = soundfile.read(output / "voice.wav")[0]
        gains.append(sdr(voice, estimate) - sdr(voice, music + voice))
        lengths.append(len(voice))
    return float(np.average(gains, weights=lengths))


def main() -> None:
    arguments = parser(__doc__, "The folder with train/ and test/: music left, voice right.")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--steps", type=int, help="In place of the config's.")
    args = arguments.parse_args()
    files, scores = sorted((args.data / "test").glob("*.wav")), []
    options = {} if args.steps is None else {"steps": args.steps}
    for seed in range(args.seeds):
        model, took = timed(fit, "voice", args.data / "train", seed, **options)
        scores.append(gnsdr(model, files))
        print(f"seed {seed}: {scores[-1]:.2f} dB, trained in {took:.0f} s", flush=True)
    print(f"GNSDR {spread(scores)} dB on {len(files)} clips")


if __name__ == "__main__":
    main()
