"""How many plain solver steps a trained `rpca/default` encoder is worth, on held-out frames."""

import torch

import lrframe
from benchmarks.results import Result, benchmark
from benchmarks.running import fit
from lrframe_rpca import RPCAEncoder, objective, project, shrink

CLIPS = {"escalator.avi": [130, 160], "highway.mpg": [120, 160]}


def plain_steps(model: RPCAEncoder, frames: torch.Tensor) -> tuple[int, float]:
    """Steps that reach the encoder's mean objective, and its relative excess over the least."""
    encoder = model.pipeline.encoder
    x, atoms = model.pipeline.scaled(frames).double(), encoder.dictionary.double()
    weights = float(encoder.rank_weight), float(encoder.sparsity_weight)

    def mean(codes: torch.Tensor) -> float:
        return float(objective(x, codes.double(), atoms, *weights).mean())

    with torch.no_grad():
        reached = mean(encoder(x.float()))
    h = torch.linalg.solve(atoms @ atoms.T + weights[0] * torch.eye(len(atoms)), atoms).T
    codes, steps = x @ h, 0
    while mean(codes) > reached:
        codes, steps = (x - shrink(x - codes @ atoms, weights[1])) @ h, steps + 1
    return steps, reached / mean(project(x, atoms, *weights, tolerance=1e-6).codes) - 1


@benchmark("video")
def encoder(run):
    """What the trained encoder is worth.

    `rpca/default` is fitted to the first three quarters of a grey clip. On the last quarter, the
    plain iteration runs from s = Hx, with the same dictionary and weights. The figure is its steps
    until its mean objective reaches the encoder's. Three layers are the default.
    """
    for clip, shape in CLIPS.items():
        rows = lrframe.read(run.data / "video" / clip, lrframe.ReadOptions(shape=shape))
        frames, split = rows.tensor(), len(rows) * 3 // 4
        train = {"train": lrframe.Rows(frames[:split].numpy(), info=rows.info)}
        for layers in (1, 3):
            models = [fit("rpca/default", train, seed, layers=layers) for seed in run.seeds(2)]
            steps, excess = zip(*(plain_steps(m, frames[split:]) for m in models), strict=True)
            note = f"objective {max(excess):.1e} above the optimum"
            yield Result(f"{clip}, T = {layers}", steps, note=note).at_least(5 * layers)
