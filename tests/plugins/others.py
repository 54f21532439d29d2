"""A third party's parts of every kind but a method."""

from pathlib import Path

import lightning as L
import numpy as np
import torch
from torch.utils.data import DataLoader

import lrframe


def read_lines(path, options):
    table = np.loadtxt(path)
    return lrframe.Rows(table[:, 1:], table[:, 0].astype(int))


def rings(part, options):
    x = np.random.default_rng(len(part)).normal(size=(40, 3))
    return lrframe.Rows(x, (x[:, 0] > 0).astype(int))


def configs():
    return Path("shelf")


class FirstRows(lrframe.SemiSupervisedDataModule):
    """Args:
    most: How many labelled rows to keep.
    """

    def __init__(self, most: int = 10, **options):
        super().__init__(**options)
        self.most = most

    def arrange(self, splits):
        rows = splits["labeled"]
        return super().arrange({"labeled": lrframe.Rows(rows.x[: self.most], rows.y[: self.most])})


class Mean(L.LightningModule):
    """Learns the mean of its rows."""

    def __init__(self, rate: float = 0.3):
        super().__init__()
        self.save_hyperparameters()
        self.mean = torch.nn.Parameter(torch.zeros(3))

    def training_step(self, batch):
        x = batch["train"]["x"] if isinstance(batch, dict) else batch
        self.log("cost", cost := (x - self.mean).square().mean())
        return cost

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.rate)


class Fives(L.LightningDataModule):
    def __init__(self, value: float = 5.0):
        super().__init__()
        self.value = value

    def train_dataloader(self):
        return DataLoader(torch.full((20, 3), self.value), batch_size=4)


class MeanOfFives(Mean):
    def train_dataloader(self):
        return Fives().train_dataloader()
