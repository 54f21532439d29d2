"""What each rank runs under torchrun: the commands in a file, one after another.

One start of Python then serves every method. The callbacks are named by those commands.
"""

import json
import os
import signal
import sys
from pathlib import Path

import lightning as L
import torch

from lrframe.cli import main


class Gradients(L.Callback):
    """Keeps the gradients of each phase's first step."""

    def __init__(self):
        self.kept = {}

    def on_before_optimizer_step(self, trainer, model, optimizer):
        stepped = [p for group in optimizer.param_groups for p in group["params"]]
        flat = [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in stepped]
        self.kept.setdefault(model.phase.name, torch.cat(flat))

    def on_fit_end(self, trainer, model):
        if trainer.is_global_zero:
            torch.save(self.kept, f"{trainer.default_root_dir}.gradients")


class SignalLastRank(L.Callback):
    def __init__(self, step: int):
        self.step = step

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step and trainer.global_rank == trainer.world_size - 1:
            signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    statuses, rank = {}, os.environ["RANK"]
    for name, argv in json.loads(Path("commands.json").read_text()).items():
        print(name, file=sys.stderr)
        statuses[name] = main([argument.replace("RANK", rank) for argument in argv])
        torch.distributed.barrier()
    Path(f"statuses{rank}.json").write_text(json.dumps(statuses))
