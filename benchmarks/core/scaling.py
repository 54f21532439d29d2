"""Rows a second on one and two single-thread ranks, and the bytes that they exchange.

python benchmarks/core/scaling.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightning as L
import numpy as np
import torch.distributed as dist

ROWS = 128  # labelled and unlabelled each, for each rank
WARM_UP, STEPS, REPEATS = 50, 80, 3


class Meter(L.Callback):
    """Prints seconds, exchanges and their bytes for a step, and the bytes of the gradients."""

    def on_train_batch_start(self, trainer, model, *_):
        if trainer.global_step == WARM_UP:
            self.sizes, reduce = [], dist.all_reduce
            dist.all_reduce = lambda x, **kw: (self.sizes.append(x.nbytes), reduce(x, **kw))[1]
            self.start = time.perf_counter()
        if trainer.global_step == STEPS and trainer.is_global_zero:
            totals = time.perf_counter() - self.start, len(self.sizes), sum(self.sizes)
            gradients = sum(p.nbytes for p in model.parameters() if p.requires_grad)
            print("meter", *(total / (STEPS - WARM_UP) for total in totals), gradients)


def measure(folder, ranks):
    command = [sys.executable, "-m", "lrframe", "fit", "--config=ladder/default"]
    command += [f"--data.labeled={folder}/images.npz", f"--data.batch_size={ROWS * ranks}"]
    command += ["--trainer.accelerator=cpu", f"--trainer.devices={ranks}"]
    command += [f"--trainer.max_steps={STEPS + 1}", "--trainer.callbacks=scaling.Meter"]
    env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parent.absolute())}
    out = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    return [float(word) for word in out.stdout.split("meter")[1].split()[:4]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        x = np.random.default_rng(0).integers(256, size=(1000, 32, 32, 3), dtype=np.uint8)
        np.savez(f"{scratch}/images.npz", x=x, y=np.arange(1000) % 10)
        ratios = []
        for _ in range(REPEATS):
            (one, *_), (two, exchanges, small, gradients) = measure(scratch, 1), measure(scratch, 2)
            ratios.append(2 * one / two)
            print(f"a step: {1000 * one:.1f} ms on one rank, {1000 * two:.1f} ms on two")
    print(f"rows a second: {statistics.mean(ratios):.2f} +- {statistics.stdev(ratios):.2f} times")
    print(f"a step sums {gradients:,.0f} bytes of gradients", end=" ")
    print(f"and {small:,.0f} bytes of statistics in {exchanges:.1f} exchanges")
