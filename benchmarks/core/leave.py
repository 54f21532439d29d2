"""In a file of its own, so that naming it imports nothing else."""

import os

import lightning as L


class LeaveAtOnce(L.Callback):
    def on_train_batch_start(self, *_):
        os._exit(0)
