"""The ways in which benchmarks run lrframe: in Python, as a command, and in a new process."""

import contextlib
import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightning as L
import torch
import yaml

from lrframe import registry
from lrframe.cli import main

ROOT = Path(__file__).parents[1]
# A child's peak memory starts at its parent's, so a small process in between starts it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def bundled(config):
    return yaml.safe_load((ROOT / "configs" / f"{config}.yaml").read_text())


def fit(config, splits, seed=0, baseline=None, **options):
    """Train a bundled config, or a baseline of it, on `splits` alone with a stock Trainer."""
    settings = bundled(config)
    method = registry.load("methods", settings["model"]["class_path"])
    options = settings["model"].get("init_args", {}) | options
    if baseline:
        options |= method(**options).baselines()[baseline]
    module = registry.load("datamodules", settings["data"]["class_path"])
    own = settings["data"].get("init_args", {})
    kept = {key: own[key] for key in own.keys() - {"source", "target", "train", "test"}}
    L.seed_everything(seed, verbose=False)
    model = method(**options)
    trainer = L.Trainer(accelerator="cpu", barebones=True, **settings.get("trainer", {}))
    trainer.fit(model, module(**kept | splits))
    return model


def command(*argv):
    """Run `lrframe` in this process, silently."""
    with contextlib.redirect_stdout(io.StringIO()):
        if status := main([str(word) for word in argv]):
            raise SystemExit(status)


def fit_command(config, *flags):
    """The results.json of `lrframe fit`."""
    with tempfile.TemporaryDirectory() as folder:
        quiet = "--trainer.enable_progress_bar=false"
        command("fit", f"--config={config}", f"--run_dir={folder}", quiet, *flags)
        return json.loads(Path(folder, "results.json").read_text())


def errors_and_seconds(config, flags, seeds, *more):
    """Each seed's error in % and processor seconds. `flags` may be a function of the seed."""
    errors, seconds = [], []
    for seed in seeds:
        own, start = list(flags(seed) if callable(flags) else flags), time.process_time()
        scores = fit_command(config, f"--seed_everything={seed}", *own, *more)["scores"]
        errors.append(100 * (scores.get("test") or scores["unlabeled"])["error"])
        seconds.append(time.process_time() - start)
    return errors, seconds


def process(*argv, cwd=None):
    """The seconds and peak megabytes (mapped files included) of `python ARGV` on Linux."""
    words = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, argv)]
    seconds, kilobytes = subprocess.check_output(
        words, cwd=cwd, env=os.environ | {"PYTHONPATH": str(ROOT)}
    ).split()
    return float(seconds), int(kilobytes) * 1024 / 1e6


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def timed(work, *args, **options):
    """The result, and the seconds that it took."""
    start = now()
    return work(*args, **options), now() - start


def in_turns(works, repeats):
    """The seconds of each work, after a warm-up. Turns let drift in the machine fall on all."""
    gc.collect()
    gc.freeze()  # or a collection over all that is imported would fall on one of them
    rounds = [[timed(work)[1] for work in works] for _ in range(repeats + 1)]
    return [list(seconds) for seconds in zip(*rounds[1:], strict=True)]


class Stopwatch(L.Callback):
    """Times a run's last steps, from start to start so that all overhead counts."""

    WARM_UP, TIMED = 60, 50  # past the steps in which Ladder tracks its statistics more often
    flags = (
        f"--trainer.max_steps={WARM_UP + TIMED + 1}",
        f"--trainer.callbacks={__name__}.Stopwatch",
    )
    seconds = 0.0

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == self.WARM_UP:
            self.start = now()
        elif trainer.global_step == self.WARM_UP + self.TIMED:
            Stopwatch.seconds = (now() - self.start) / self.TIMED

    @classmethod
    def of(cls, step):
        """The seconds of a plain loop's step, timed in the same way."""
        for _ in range(cls.WARM_UP):
            step()
        return timed(lambda: [step() for _ in range(cls.TIMED)])[1] / cls.TIMED
