"""Phases, and state whose size comes from the data, with a stock Trainer."""

import lightning as L
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning.pytorch.callbacks import ModelCheckpoint

import lrframe
from lrframe import Phase, distributed
from lrframe.nn import row_noise
from lrframe.phase import Plan

X = np.random.default_rng(0).normal(3, 1, size=(23, 2))


class Staged(lrframe.Method):
    """Learns the mean, then the spread from all rows at once."""

    def __init__(self, learning_rate=0.3):
        super().__init__()
        self.learning_rate = learning_rate
        self.calls = []

    def build(self, spec):
        self.centre = torch.nn.Parameter(torch.zeros(spec.shape))
        self.spread = torch.nn.Parameter(torch.empty(0))
        self.register_buffer("closed", torch.empty(0))

    def prepare(self, data):
        self.spread = torch.nn.Parameter(torch.ones(2))

    def phases(self):
        return [
            Phase("look", enter=lambda: self.calls.append("look")),
            Phase("centre", 8, self.fit_centre, schedule=lambda progress: 1 - progress),
            Phase(
                "spread",
                4,
                self.fit_spread,
                optimizer=lambda: torch.optim.SGD([self.spread], 0.1, momentum=0.9),
                enter=lambda: self.calls.append("enter"),
                batch_size=len(X),
            ),
        ]

    def fit_centre(self, batch):
        x, rows = batch["train"]["x"], batch["train"]["total"]
        self.calls.append(rows)
        return {"loss": distributed.mean((x + row_noise(x, rows) - self.centre).square()).sum()}

    def fit_spread(self, batch):
        x = distributed.gather(batch["train"]["x"], batch["train"]["total"])
        self.calls.append(len(x))
        return {"loss": ((x - self.centre.detach()).abs() - self.spread).square().mean()}

    def finish(self):
        self.closed = torch.ones(3)

    def forward(self, x):
        return {"z": (x - self.centre) / self.spread}


def fit(model=None, ckpt_path=None, **options):
    model = model or Staged()
    options = {"logger": False, "enable_checkpointing": "callbacks" in options, **options}
    data = lrframe.UnlabeledDataModule(train=X, batch_size=5)
    L.Trainer(accelerator="cpu", **options).fit(model, data, ckpt_path=ckpt_path)
    return model


@pytest.mark.parametrize(
    ("limit", "first", "second"),
    [({}, 8, 4), ({"max_steps": 3}, 2, 1), ({"max_epochs": 6}, 16, 8), ({"max_steps": 0}, 0, 0)],
)
def test_phases_scale_with_the_limit_and_always_close(limit, first, second):
    model = fit(**limit)
    assert model.calls == ["look", *[5] * first, "enter", *[23] * second]
    assert model.closed.shape == (3,)


@pytest.mark.parametrize("step", [3, 8, 10])
def test_resuming_is_exact_in_any_phase(step):
    every = ModelCheckpoint(".", "{step}", every_n_train_steps=1, save_top_k=-1)
    whole = fit(callbacks=[every])
    resumed = fit(ckpt_path=f"step={step}.ckpt")
    assert resumed.calls == whole.calls[step + 1 + (step > 8) :]
    torch.testing.assert_close(list(resumed.parameters()), list(whole.parameters()), rtol=0, atol=0)


def test_spawned_ranks_return_the_model_of_one():
    # Forking a process that has used several threads can hang torch.
    two = fit(devices=2, strategy="ddp_spawn")
    np.testing.assert_allclose(two.predict(X)["z"], fit().predict(X)["z"], atol=1e-5)


def test_the_state_dict_alone_rebuilds_the_model():
    model, fresh = fit(), Staged()
    with pytest.raises(lrframe.UserError, match="has not finished training"):
        fresh.predict(X)
    fresh.load_state_dict(model.state_dict())
    np.testing.assert_array_equal(fresh.predict(X)["z"], model.predict(X)["z"])


def test_a_second_fit_goes_through_the_phases_again():
    model = fit()
    calls = list(model.calls)
    assert fit(model).calls == calls * 2


def test_options_must_be_plain():
    model = fit()
    model.learning_rate = np.float32(0.5)
    assert type(model.options["learning_rate"]) is float
    model.learning_rate = torch.nn.ReLU()
    with pytest.raises(lrframe.UserError, match="learning_rate is a ReLU"):
        model.save("model.ckpt")


@given(st.lists(st.integers(0, 50), min_size=1, max_size=4).filter(any), st.integers(1, 200))
def test_a_plan_shares_out_every_step_in_proportion(lengths, steps):
    plan = Plan([Phase("", length) for length in lengths], steps)
    indices = [plan.index_at(step, entered=-1) for step in range(steps)]
    assert indices == sorted(indices)
    for index, length in enumerate(lengths):
        assert abs(indices.count(index) - steps * length / sum(lengths)) < 1
    assert all(0 <= plan.progress(index, step) < 1 for step, index in enumerate(indices))
