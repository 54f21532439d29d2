"""How many plain solver steps a trained `rpca/default` encoder is worth, on held-out frames."""

import numpy as np
import torch

import lrframe
from benchmarks.rpca.common import fit, parser, spread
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


def main() -> None:
    arguments = parser(__doc__, f"The folder with {' and '.join(CLIPS)}.")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--layers", type=int, nargs="+", default=[1, 3])
    args = arguments.parse_args()
    for clip, shape in CLIPS.items():
        rows = lrframe.read(args.data / clip, lrframe.ReadOptions(shape=shape))
        frames, split = rows.tensor(), len(rows) * 3 // 4
        train = lrframe.Rows(frames[:split].numpy(), info=rows.info)
        for layers in args.layers:
            models = [fit("default", train, seed, layers=layers) for seed in range(args.seeds)]
            steps, excess = zip(*(plain_steps(m, frames[split:]) for m in models), strict=True)
            print(
                f"{clip:14} rank {models[0].facts['rank']}, {layers} layers = "
                f"{spread(list(steps), '.1f')} plain steps ({np.mean(steps) / layers:.1f}x); "
                f"{np.mean(excess):.1e} above the optimum",
                flush=True,
            )


if __name__ == "__main__":
    main()
