"""What each rank runs under torchrun: the commands in a file, one after another.

One start of Python then serves every method. The callback is named by those commands.
"""

import json
import os
import signal
import sys
from pathlib import Path

import lightning as L
import torch

from lrframe.cli import main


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
