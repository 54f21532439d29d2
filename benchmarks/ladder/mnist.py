"""Ladder on MNIST with 100 labels: test error and time, through `lrframe fit`.

python benchmarks/ladder/mnist.py MEASURE --data FOLDER    (a torchvision root)
"""

import argparse
import statistics
import time

import torch
from common import WARM_UP, Stopwatch, errors, fit, spread
from plain import PlainLadder

import lrframe

ABLATIONS = {
    "all parts": [],
    "no denoising": ["--model.denoising=false"],
    "no pseudo-labels": ["--model.pseudo_label_weight=0"],
    "no distortion": ["--model.augment=0"],
    "no averaging": ["--model.averaging=0"],
    "dense encoder": ["--model.hidden=[1000,500,250]", "--model.neighbours=0"],
    "the paper's rate and schedule": [
        "--model.learning_rate=0.002",
        "--model.decay_fraction=0.333",
    ],
}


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


def speed(root, seeds):
    """Step times of the plain transcription, and of each recipe through lrframe."""
    times = {name: [] for name in ("plain", "mnist", "mnist-fast-dense", "mnist-fast")}
    flags = [f"--data.root={root}", f"--trainer.max_steps={WARM_UP + 61}"]
    for _ in range(seeds):  # in turns, so that drift in the machine falls on all
        times["plain"].append(plain_step_seconds(root, 60) * 1000)
        for name in list(times)[1:]:
            fit(f"ladder/{name}", *flags, "--trainer.callbacks=common.Stopwatch")
            times[name].append(Stopwatch.seconds * 1000)
    for name, values in times.items():
        ratio = statistics.mean(times["plain"]) / statistics.mean(values)
        print(f"{name}: {spread(values)} ms a step, {ratio:.2f} times the plain speed")


def short(root, seeds):
    flags = [f"--data.root={root}", "--trainer.max_steps=3000"]
    errors("ladder", "ladder/mnist", flags, seeds)
    errors("denoising off", "ladder/mnist", [*flags, "--baseline=supervised"], seeds)


def paper(root, seeds):
    errors("paper", "ladder/mnist", [f"--data.root={root}", "--trainer.callbacks=common.Curve"], 1)


def dense(root, seeds):
    flags = [f"--data.root={root}", "--trainer.callbacks=common.Curve"]
    errors("mnist-fast-dense", "ladder/mnist-fast-dense", flags, seeds)


def fast(root, seeds):
    errors("mnist-fast", "ladder/mnist-fast", [f"--data.root={root}"], seeds)


def ablation(root, seeds):
    for name, flags in ABLATIONS.items():
        common = [f"--data.root={root}", "--trainer.max_steps=1000"]
        errors(name, "ladder/mnist-fast", [*common, *flags], seeds)


if __name__ == "__main__":
    measures = {f.__name__: f for f in (speed, short, paper, dense, fast, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--data", required=True)
    parser.add_argument("--seeds", type=int, default=3, help="or timings")
    arguments = parser.parse_args()
    measures[arguments.measure](arguments.data, arguments.seeds)
