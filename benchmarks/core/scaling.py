"""Rows a second on one and two single-thread ranks, and the bytes that they exchange."""

import os
import subprocess
import sys
import time

import lightning as L
import numpy as np
import torch.distributed as dist

from benchmarks.results import Result, benchmark
from benchmarks.running import ROOT

ROWS = 128  # labelled and unlabelled each, for each rank
WARM_UP, STEPS = 50, 80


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
    command += [f"--trainer.max_steps={STEPS + 1}", f"--trainer.callbacks={__name__}.Meter"]
    env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    out = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    return [float(word) for word in out.stdout.split("meter")[1].split()[:4]]


@benchmark(slow=True)
def ranks(run):
    """Two ranks.

    The rows a second of two single-thread ranks over those of one, with gloo. The workload is
    `ladder/default` on colour images of 32 pixels a side, with 256 rows for each rank.
    """
    x = np.random.default_rng(0).integers(256, size=(1000, 32, 32, 3), dtype=np.uint8)
    np.savez(run.scratch / "images.npz", x=x, y=np.arange(1000) % 10)
    pairs = [(measure(run.scratch, 1), measure(run.scratch, 2)) for _ in run.seeds(3)]
    _, exchanges, small, gradients = pairs[0][1]
    note = (
        f"a step sums {gradients:,.0f} bytes of gradients, and {small:,.0f} bytes of statistics "
        f"in {exchanges:.0f} exchanges"
    )
    yield Result("ratio", [2 * one[0] / two[0] for one, two in pairs], note=note).at_least(1.6)
