"""Ladder on MNIST with 100 labels: test error and step time, through `lrframe fit`.

python benchmarks/ladder/mnist.py error --data FOLDER    (a torchvision root)
python benchmarks/ladder/mnist.py speed --data FOLDER
"""

import argparse
import contextlib
import io
import json
import statistics
import tempfile
import time
from pathlib import Path

import lightning as L
import torch
from plain import PlainLadder

import lrframe
from lrframe.cli import main

WARM_UP = 60  # past the first steps, in which lrframe tracks its statistics more often


class Stopwatch(L.Callback):
    """The mean time from one step's start to the next, so that all overhead counts."""

    seconds = 0.0

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == WARM_UP:
            self.start = time.perf_counter()
        elif trainer.global_step > WARM_UP:
            Stopwatch.seconds = (time.perf_counter() - self.start) / (trainer.global_step - WARM_UP)


def fit(root, steps, *flags):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        common = ["--config", "ladder/mnist", "--data.root", root, "--run_dir", folder]
        if status := main(["fit", *common, "--trainer.max_steps", str(steps), *flags]):
            raise SystemExit(status)
        return json.loads(Path(folder, "results.json").read_text())


def plain_step_seconds(root, steps):
    rows = lrframe.read("mnist:train", lrframe.ReadOptions(root=root))
    x, y = rows.tensor().flatten(1) / 255, torch.from_numpy(rows.y)
    few = torch.cat([(y == digit).nonzero()[:10, 0] for digit in range(10)])
    model = PlainLadder([784, 1000, 500, 250, 250, 250, 10], [1000, 10, *[0.1] * 5], 0.3)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002)
    for step in range(WARM_UP + steps):
        if step == WARM_UP:
            start = time.perf_counter()
        loss, _ = model.loss(x[few], y[few], x[torch.randint(len(x), (100,))])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        model.track(x[few])
    return (time.perf_counter() - start) / steps


def speed(args):
    times = {"lrframe": [], "plain": []}
    flags = ["--trainer.callbacks", f"{__name__}.Stopwatch", "--trainer.accelerator", "cpu"]
    for _ in range(args.repeats):  # in turns, so that drift in the machine falls on both
        fit(args.data, WARM_UP + 101, *flags)
        times["lrframe"].append(Stopwatch.seconds * 1000)
        times["plain"].append(plain_step_seconds(args.data, 100) * 1000)
    for name, values in times.items():
        print(f"{name}: {spread(values)} ms a step")
    ratio = statistics.mean(times["plain"]) / statistics.mean(times["lrframe"])
    print(f"lrframe is {ratio:.2f} times as fast")


def error(args):
    for name, flags in {"ladder": [], "denoising off": ["--baseline", "supervised"]}.items():
        errors = []
        for seed in range(args.repeats):
            results = fit(args.data, args.steps, "--seed_everything", str(seed), *flags)
            errors.append(100 * results["scores"]["test"]["error"])
            print(f"{name}, seed {seed}: {errors[-1]:.2f}", flush=True)
        print(f"{name}: {spread(errors)} % test error")


def spread(values):
    return f"{statistics.mean(values):.2f} +- {statistics.stdev(values):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["error", "speed"])
    parser.add_argument("--data", required=True)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3, help="seeds or timings, at least 2")
    arguments = parser.parse_args()
    {"error": error, "speed": speed}[arguments.measure](arguments)
