"""Each method's training step through `lrframe fit`, beside a plain transcription of it.

python -m benchmarks.core.steps [--device cpu] [--compile]

The data is random, in the papers' shapes. Without a GPU, the default device skips it all.
"""

import argparse
import contextlib
import io
import tempfile
import time

import lightning as L
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.dscnet.plain import pretrain
from benchmarks.ladder.plain import PlainLadder
from benchmarks.rsd.plain import plain_rsd
from lrframe.cli import main

WARM_UP, TIMED = 50, 40


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Stopwatch(L.Callback):
    """Times the run's last steps, from start to start so that all overhead counts."""

    seconds, compiled = 0.0, False

    def on_train_start(self, trainer, model):
        if self.compiled:
            model.training_step = torch.compile(model.training_step)

    def on_train_batch_start(self, trainer, *_):
        left = trainer.max_steps - 1 - trainer.global_step
        if left == TIMED:
            self.start = now()
        elif left == 0:
            Stopwatch.seconds = (now() - self.start) / TIMED


# Each job gives its data, its flags, and the plain network with its loss.


def ladder(rng):
    x, y = rng.uniform(size=(1000, 784)).astype(np.float32), np.arange(1000) % 10
    network = PlainLadder([784, 1000, 500, 250, 250, 250, 10], [1000, 10, *[0.1] * 5], 0.3)

    def loss(x, y):
        network.track(x[:100])
        return network.loss(x[:100], y[:100], x[torch.randint(1000, (100,))])[0]

    return x, y, ["--config=ladder/mnist", "--data.labeled={}", "--data.test=null"], network, loss


def rpca(rng):
    low = rng.normal(size=(1000, 20)) @ rng.normal(size=(20, 1024))
    x = (low + 0.1 * rng.normal(size=low.shape)).astype(np.float32)
    u = torch.randn(1024, 20)
    h = torch.linalg.solve(u.T @ u + torch.eye(20), u.T)
    network = nn.ParameterDict({"W": u @ h, "H": h, "t": torch.full((1024,), 0.1)})

    def loss(x, _):
        x = x[torch.randint(1000, (100,))]
        o, b = 0, x - x @ network.W.T
        for _ in range(3):
            new = b.sign() * (b.abs() - network.t).relu()
            o, b = new, b + (new - o) @ network.W.T
        s = (x - o) @ network.H.T
        return ((x - s @ u.T - o).square().sum() + s.square().sum()) / 2 + 0.1 * o.abs().sum()

    return x, np.zeros(1000), ["--config=rpca/default", "--data.train={}"], network, loss


def dscnet(rng):
    x = rng.uniform(size=(400, 32, 32)).astype(np.float32)
    encoder, decoder = network = pretrain("orl", torch.tensor(x)[:, None], steps=0)
    network.c = c = nn.Parameter(torch.zeros(400, 400))

    def loss(x, _):
        z = encoder(x[:, None])
        expressed = (c @ z.flatten(1)).view_as(z)
        errors = (x[:, None] - decoder(expressed)).square().sum() + (z - expressed).square().sum()
        return errors + c.square().sum()

    flags = ["--config=dscnet/orl", "--data.train={}", "--model.pretrain_steps=0"]
    return x, np.arange(400) % 40, flags, network, loss


def rsd(rng):
    x = rng.uniform(size=(1000, 32, 32, 3)).astype(np.float32)
    encoder, head = nn.Sequential(), nn.Linear(512, 1)
    for a, b in [(3, 32), (32, 64), (64, 128)]:
        encoder.extend([nn.Conv2d(a, b, 3, 2, 1, bias=False), nn.BatchNorm2d(b), nn.ReLU()])
    encoder.extend([nn.AdaptiveAvgPool2d(2), nn.Flatten()])

    def loss(x, y):
        index = torch.randint(1000, (2, 36))
        source, target = (encoder(x[rows].movedim(3, 1)) for rows in index)
        distance, mismatch = plain_rsd(source, target.square())  # unlike, or the gradient is NaN
        return F.l1_loss(head(source)[:, 0], y[index[0]]) + 0.001 * (distance + 0.1 * mismatch)

    flags = ["--config=rsd/default", "--data.source={}", "--data.target={}", "--model.adapt=always"]
    network = nn.ModuleList([encoder, head])
    return x, x.mean((1, 2, 3)), [*flags, "--data.batch_size=36"], network, loss


def plain_seconds(network, loss, x, y):
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(WARM_UP + TIMED):
        if step == WARM_UP:
            start = now()
        optimizer.zero_grad()
        loss(x, y).backward()
        optimizer.step()
    return (now() - start) / TIMED


def our_seconds(flags, x, y, device):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        np.savez(path := f"{folder}/data.npz", x=x, y=y)
        argv = ["fit", *(flag.format(path) for flag in flags), f"--run_dir={folder}/run"]
        argv += [f"--trainer.max_steps={WARM_UP + TIMED + 1}", f"--trainer.accelerator={device}"]
        if status := main([*argv, f"--trainer.callbacks={__name__}.Stopwatch"]):
            raise SystemExit(status)
    return Stopwatch.seconds


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (ladder, rpca, dscnet, rsd)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--methods", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--compile", action="store_true", help="our step, under torch.compile")
    arguments = parser.parse_args()
    Stopwatch.compiled = arguments.compile
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.exit(0, "skipped: no GPU\n")
    for name in arguments.methods:
        with torch.device(arguments.device):
            x, y, flags, network, loss = jobs[name](np.random.default_rng(0))
            plain = plain_seconds(network, loss, torch.tensor(x), torch.tensor(y))
        ours = our_seconds(flags, x, y, arguments.device)
        times = f"{1000 * ours:.2f} ms, plain {1000 * plain:.2f} ms"
        print(f"{name}: {times}: {plain / ours:.2f} times as fast", flush=True)
