"""Each method's training step through `lrframe fit`, beside a plain transcription of it."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.dscnet.plain import pretrain
from benchmarks.ladder.plain import PlainLadder
from benchmarks.results import Result, benchmark
from benchmarks.rsd.plain import plain_rsd
from benchmarks.running import Stopwatch, fit_command

# Each job gives its data, its config and flags, and the plain network with its loss.


def ladder(rng):
    x, y = rng.uniform(size=(1000, 784)).astype(np.float32), np.arange(1000) % 10
    network = PlainLadder([784, 1000, 500, 250, 250, 250, 10], [1000, 10, *[0.1] * 5], 0.3)

    def loss(x, y):
        network.track(x[:100])
        return network.loss(x[:100], y[:100], x[torch.randint(1000, (100,))])[0]

    return x, y, ["ladder/mnist", "--data.labeled={}", "--data.test=null"], network, loss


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

    return x, np.zeros(1000), ["rpca/default", "--data.train={}"], network, loss


def dscnet(rng):
    x = rng.uniform(size=(400, 32, 32)).astype(np.float32)
    encoder, decoder = network = pretrain("orl", torch.tensor(x)[:, None], steps=0)
    network.c = c = nn.Parameter(torch.zeros(400, 400))

    def loss(x, _):
        z = encoder(x[:, None])
        expressed = (c @ z.flatten(1)).view_as(z)
        errors = (x[:, None] - decoder(expressed)).square().sum() + (z - expressed).square().sum()
        return errors + c.square().sum()

    flags = ["dscnet/orl", "--data.train={}", "--model.pretrain_steps=0"]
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

    flags = ["rsd/default", "--data.source={}", "--data.target={}", "--model.adapt=always"]
    network = nn.ModuleList([encoder, head])
    return x, x.mean((1, 2, 3)), [*flags, "--data.batch_size=36"], network, loss


def plain_seconds(network, loss, x, y):
    optimizer = torch.optim.Adam(network.parameters())

    def step():
        optimizer.zero_grad()
        loss(x, y).backward()
        optimizer.step()

    return Stopwatch.of(step)


@benchmark()
def steps(run):
    """A training step beside a plain transcription.

    Milliseconds on random data in the papers' shapes, with Lightning's loop and drawing the batch.
    On a GPU, each should be twice as fast as the transcription; `make gpu` measures that.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for job in (ladder, rpca, dscnet, rsd):
        ours, plain = [], []
        for seed in run.seeds(3):
            with torch.device(device):
                x, y, flags, network, loss = job(np.random.default_rng(seed))
                plain.append(1000 * plain_seconds(network, loss, torch.tensor(x), torch.tensor(y)))
            np.savez(path := run.scratch / "data.npz", x=x, y=y)
            own = [flag.format(path) for flag in flags]
            fit_command(*own, f"--trainer.accelerator={device}", *Stopwatch.flags)
            ours.append(1000 * Stopwatch.seconds)
        result = Result(f"`{flags[0]}`", ours, {"plain": plain})
        yield result.faster(2, "plain") if device == "cuda" else result
