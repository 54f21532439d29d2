"""What the stable loss adds to a training step of ResNet-18, at the paper's batch of 36 a domain.

python -m benchmarks.rsd.speed
"""

import argparse
import time

import torch

from benchmarks.rsd.common import spread
from lrframe.nn import build_encoder
from lrframe_rsd.alignments import RSD


def milliseconds(work, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return torch.tensor(times[1:]).numpy()  # the first warms up


def main(size, repeats):
    torch.manual_seed(0)
    encoder = build_encoder("timm:resnet18", (64, 64, 3), size=size)
    optimizer = torch.optim.AdamW(encoder.parameters(), fused=True)
    source, target = torch.rand(2, 36, 64, 64, 3)

    def step(loss):
        optimizer.zero_grad()
        loss(encoder(source), encoder(target)).backward()
        optimizer.step()

    features = [encoder(x).detach().requires_grad_() for x in (source, target)]
    bare = milliseconds(lambda: step(lambda a, b: (a + b).mean()), repeats)
    whole = milliseconds(lambda: step(lambda a, b: RSD()(a, b)[0]), repeats)
    alone = milliseconds(lambda: RSD()(*features)[0].backward(), 100)
    print(f"{size} px: {spread(bare)} ms a step without the loss, {spread(whole)} ms with it")
    print(f"the loss and its gradient: {spread(alone)} ms, {alone.mean() / bare.mean():.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 224])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for side in arguments.sizes:
        main(side, arguments.repeats)
