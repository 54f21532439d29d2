"""What a GPU needs of each method, checked on the CPU where that is possible."""

import json
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import lrframe
from benchmarks.core.jobs import images
from lrframe.data.loaders import Dealer
from lrframe.run.cluster import launch_options

GPU = pytest.param(
    "cuda",
    marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")],
)
# Their results or result sizes come back to the host. Factorisations are left out: they must.
WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "equal", "bincount"}


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if name in ("index", "index_put_") and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        ):
            self.waits.add("a boolean index")
        self.waits |= {name} & WAITING
        return operation(*args, **kwargs or {})


class WatchSteps(L.Callback):
    """Watches the loss and its backward pass, and that the optimiser is fused."""

    def on_train_batch_start(self, trainer, model, batch, _):
        step, self.watch = type(model).training_step, Watch()

        def watched(batch):
            self.watch.__enter__()
            return step(model, batch)

        model.training_step = watched

    def on_after_backward(self, trainer, model):
        self.watch.__exit__(None, None, None)
        del model.training_step
        assert not self.watch.waits, model.phase.name
        assert trainer.optimizers[0].defaults["fused"], model.phase.name


def test_no_step_waits_for_the_device(cli, jobs, method):
    flags = ["--trainer.max_steps=12", f"--trainer.callbacks={__name__}.WatchSteps"]
    assert cli(*jobs[method], *flags, "--trainer.accelerator=cpu").status == 0


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_bf16_ends_near_full_precision(cli, jobs, method, device):
    x, outputs = images(60, seed=2)[0], []
    for accelerator, precision in [("cpu", "32-true"), (device, "bf16-mixed")]:
        flags = [f"--trainer.accelerator={accelerator}", f"--trainer.precision={precision}"]
        result = cli(*jobs[method], "--trainer.max_steps=150", f"--run_dir={precision}", *flags)
        assert result.status == 0, result.err
        results = json.loads(Path(precision, "results.json").read_text())
        outputs.append((results["scores"], lrframe.load(f"{precision}/model.ckpt").predict(x)))
    (scores, full), (mixed_scores, mixed) = outputs
    assert all(np.isfinite(values).all() for values in mixed.values())
    for split, values in scores.items():
        assert mixed_scores[split] == pytest.approx(values, rel=0.5, abs=0.05)
    if not scores:
        np.testing.assert_allclose(mixed["low_rank"], full["low_rank"], atol=2)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_splits_stay_on_the_device_while_there_is_room(device):
    x, index = np.arange(6000.0).reshape(3000, 2), np.array([2999, 3, 1024])
    first, second = lrframe.Rows(x, extras={"clean": -x}), lrframe.Rows(x.copy())
    deal = Dealer(device, room=2 * 4 * x.size + 100)
    for rows in (first, second):
        part, plain = deal(rows, index), Dealer()(rows, index)
        torch.testing.assert_close(part, plain, check_device=False)
        rows.x[:] = 0
    assert deal(first, index)["x"].any()
    assert not deal(second, index)["x"].any()


def test_slurm_gives_the_layout_only_to_the_tasks_of_srun(monkeypatch):
    for name, value in {"NTASKS": "6", "NTASKS_PER_NODE": "3", "JOB_NAME": "fit"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    (plugin,) = launch_options(2, [])["plugins"]
    assert not plugin.creates_processes_externally
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    assert launch_options(1, []) == {"devices": 3, "num_nodes": 2, "plugins": []}
    assert launch_options([4, 5, 6], []) == {"num_nodes": 2, "plugins": []}
