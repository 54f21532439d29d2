"""The cost and the stability of the alignment losses."""

import numpy as np
import torch

from benchmarks.results import Result, benchmark
from benchmarks.rsd.plain import plain_rsd
from benchmarks.running import in_turns
from lrframe.nn import build_encoder
from lrframe_rsd.alignments import MMD, RSD, DareGram

DEFECTS = {
    "identical": lambda x, other, random: other.copy(),
    "nearly identical": lambda x, other, random: other + x * 10 ** random.uniform(-12, -2),
    "the same span": lambda x, other, random: random.normal(size=(len(x), len(x))) @ other,
    "repeated rows": lambda x, other, random: x[random.integers(len(x) // 3 + 1, size=len(x))],
    "dead features": lambda x, other, random: x * (random.random(x.shape[1]) < 0.2),
    "all zero": lambda x, other, random: 0 * x,
    "constant": lambda x, other, random: 0 * x + 1,
    "tied singular values": lambda x, other, random: np.eye(*x.shape, random.integers(2)),
    "ill conditioned": lambda x, other, random: x * np.logspace(0, -12, x.shape[1]),
    "mostly zero": lambda x, other, random: (x - 1.5).clip(min=0),
}
# Each type, with the powers of ten that its features are scaled by.
TYPES = {torch.float64: 12, torch.float32: 8, torch.bfloat16: 8, torch.float16: 2}


def degenerate_pair(seed):
    """Two batches, often narrower than they are long, with a defect in one or in both."""
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 5, 16, 36]), random.choice([1, 2, 3, 8, 32, 128])
    source, target = random.normal(size=(2, *shape))
    defects = list(DEFECTS.values())
    if random.random() < 0.5:
        source = random.choice(defects)(source, target, random)
    target = random.choice(defects)(target, source, random)
    dtype = list(TYPES)[seed % len(TYPES)]
    scale = 10 ** random.uniform(-TYPES[dtype], TYPES[dtype])
    return [torch.tensor(side * scale).to(dtype).requires_grad_() for side in (source, target)]


def failures(seeds):
    """The failures of each loss, and RSD's steepest gradient times the size of the features."""
    losses = {"rsd": RSD(), "dare_gram": DareGram(), "mmd": MMD()}
    losses["plain"] = lambda *pair: [sum(plain_rsd(*(side.float() for side in pair)))]
    counts, steepest = dict.fromkeys(losses, 0), 0.0
    for seed in seeds:
        pair = degenerate_pair(seed)
        for name, loss in losses.items():
            try:
                value = loss(*pair)[0]
                gradients = torch.autograd.grad(value, pair)
            except torch.linalg.LinAlgError:
                counts[name] += 1
                continue
            counts[name] += not all(part.isfinite().all() for part in (value, *gradients))
            for side, gradient in zip(pair, gradients, strict=True) if name == "rsd" else ():
                slope = gradient.double().norm() * side.detach().double().norm()
                steepest = max(steepest, float(slope))
    return counts, steepest


@benchmark()
def degenerate(run):
    """Degenerate batches.

    Seeded batches with identical domains, repeated rows, dead or narrow features, tied singular
    values or extreme scales, in four floating types. A failure is a non-finite value or gradient.
    """
    batches = 1000 if run.quick else 10_000
    counts, steepest = failures(range(batches))
    peers = {"the paper's formula": [counts.pop("plain")]}
    name = f"failures of RSD, DARE-GRAM and MMD in {batches:,}"
    yield Result(name, [sum(counts.values())], peers).at_most(0)
    yield Result("RSD's largest gradient norm times the features' norm", [steepest])


@benchmark()
def cost(run):
    """What the loss adds to a step.

    RSD with the penalty and its gradient, at the paper's 36 rows a domain, beside a ResNet-18 step
    without it. On a GPU, the decompositions will take a larger share.
    """
    for size in (64,) if run.quick else (64, 224):
        loss, step = cost_seconds(size)
        result = Result(f"the loss, s, at {size} pixels", loss, {"the step": step})
        yield result.at_most(0.1, of="the step")


def cost_seconds(size):
    torch.manual_seed(0)
    encoder = build_encoder("timm:resnet18", (64, 64, 3), size=size)
    optimizer = torch.optim.AdamW(encoder.parameters(), fused=True)
    domains = torch.rand(2, 36, 64, 64, 3)
    features = [encoder(x).detach().requires_grad_() for x in domains]

    def step():
        optimizer.zero_grad()
        sum(encoder(x).mean() for x in domains).backward()
        optimizer.step()

    return in_turns([lambda: RSD()(*features)[0].backward(), step], 3)
