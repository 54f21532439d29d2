"""A small sound method, and for each check of the kit a variant that breaks it."""

import numpy as np
import torch

import lrframe
from lrframe import distributed


class Sound(lrframe.Method):
    """Softmax regression.

    Args:
        learning_rate: Adam's.
        steps: The length of the run.
    """

    datamodule = "SemiSupervisedDataModule"

    def __init__(self, learning_rate: float = 0.05, steps: int = 40):
        super().__init__()
        self.learning_rate, self.steps = learning_rate, steps

    def build(self, spec):
        self.layer = torch.nn.Linear(*spec.shape, len(spec.classes))

    def costs(self, part):
        return torch.nn.functional.cross_entropy(self.layer(part["x"]), part["y"], reduction="none")

    def training_step(self, batch):
        return {"loss": distributed.mean(self.costs(batch["labeled"]))}

    def forward(self, x):
        return {"prediction": (logits := self.layer(x)).argmax(1), "logits": logits}


class Rescales(Sound):
    def __init__(self, learning_rate: float = 5):
        super().__init__(learning_rate / 100)


class Unexplained(Sound):
    def __init__(self, secret: int = 1):
        super().__init__()
        self.secret = secret


class Climbs(Sound):
    def costs(self, part):
        return -super().costs(part)


class Sums(Sound):
    def forward(self, x):
        return {**super().forward(x), "total": x.sum(0)}


class Unseeded(Sound):
    def costs(self, part):
        return super().costs(part) * np.random.random()


class Peeks(Sound):
    @torch.no_grad()
    def prepare(self, data):
        rows = data.scoring_splits()["test"]
        self.layer.weight[0] = rows.tensor()[rows.y == 0].mean(0)


class Forgets(Sound):
    spread = 1.0

    def prepare(self, data):
        self.spread = float(data.rows["labeled"].x.std())

    def forward(self, x):
        return super().forward(x / self.spread)


class Pickles(Sound):
    def get_extra_state(self):
        return {**super().get_extra_state(), "helper": Sound.costs}


class Counts(Sound):
    calls = 0

    def costs(self, part):
        self.calls += 1
        return super().costs(part) / self.calls


class MeansLocally(Sound):
    def training_step(self, batch):
        return {"loss": self.costs(batch["labeled"]).mean()}


class TracksLocally(Sound):
    def build(self, spec):
        super().build(spec)
        self.register_buffer("level", torch.zeros(spec.shape))

    def costs(self, part):
        self.level.lerp_(part["x"].mean(0), 0.1)
        return super().costs(part)


class Unnamed(Sound):
    def forward(self, x):
        return self.layer(x)


class Centres(Sound):
    def forward(self, x):
        return super().forward(x - x.mean(0))


class Pads(Sound):
    def read(self, source, options=None):
        return super().read(np.resize(source, (len(source), *self.spec.shape)), options)


class PassesNaN(Sound):
    accepts_missing = True


class Branches(Sound):
    def forward(self, x):
        return super().forward(x if x.abs().max() < 1e3 else x / 1e3)


class Misnames(Sound):
    def baselines(self):
        return {"idle": {"step_count": 0}}


BROKEN = {
    Rescales: ("stores_options", "changes 'learning_rate'"),
    Unexplained: ("stores_options", "no `Args` entry for 'secret'"),
    Climbs: ("learns", "are poor"),
    Sums: ("gives_rows", "'total' has 24 rows"),
    Unseeded: ("repeats", "differs"),
    Peeks: ("ignores_scoring_labels", "differs"),
    Forgets: ("loads", "differs"),
    Pickles: ("loads", "holds Python objects"),
    Counts: ("resumes", "differs"),
    MeansLocally: ("agrees_on_two_ranks", "they differ by"),
    TracksLocally: ("agrees_on_two_ranks", "the buffer level"),
    Unnamed: ("gives_rows", "a Tensor, not a dict"),
    Centres: ("ignores_its_batch", "differs"),
    Pads: ("refuses_bad_rows", "takes rows with fewer values"),
    PassesNaN: ("refuses_bad_rows", "NaN reaches 'logits'"),
    Branches: ("exports", "data-dependent"),
    Misnames: ("reports", "step_count"),
}
