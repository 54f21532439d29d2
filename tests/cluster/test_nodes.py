"""Every method on two torchrun nodes, against one process."""

import csv
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import lrframe
from benchmarks.core.jobs import images
from benchmarks.core.soak import outcome
from lrframe.testing.trial import one_thread

STEPS = ["--trainer.max_steps=24", "--trainer.log_every_n_steps=1", "--trainer.accelerator=cpu"]
CALLBACK = "--trainer.callbacks=tests.cluster.rank."
ROWS = {"many": 1025, "lone": 1}  # the last batch has fewer rows than there are ranks


def gradients(name):
    callback = "--trainer.callbacks=lrframe.testing.trial.Gradients"
    return [callback, f"--trainer.callbacks.path={name}.gradients"]


@pytest.fixture(scope="module")
def nodes(jobs, tmp_path_factory):
    """Runs the commands on two nodes. Gives their folder."""
    folder, commands = tmp_path_factory.mktemp("nodes"), {}
    for name, rows in ROWS.items():
        np.save(folder / f"{name}.npy", images(rows, seed=2)[0])
    for method, job in jobs.items():
        fit = [*job, *STEPS]
        commands[method] = [*fit, f"--run_dir={method}", *gradients(method)]
        for name in ROWS:
            files = [f"--input={name}.npy", f"--output={method}-{name}.npz", STEPS[-1]]
            commands[f"{method} {name}"] = ["predict", f"--ckpt_path={method}/model.ckpt", *files]
        for run, step in [("resumed", 7), ("resumed", 17), ("stopped", 7)]:
            stop = [f"{CALLBACK}SignalLastRank", f"--trainer.callbacks.step={step}"]
            commands[f"{method} {run} stop {step}"] = [*fit, f"--run_dir={method}-{run}", *stop]
        commands[f"{method} resumed"] = [*fit, f"--run_dir={method}-resumed"]
    commands["unlike"] = [*jobs["ladder"], *STEPS, "--run_dir=unlike-RANK", "--model.noise=0.RANK"]
    (folder / "commands.json").write_text(json.dumps(commands))

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    with (folder / "log").open("w") as log:
        started = [
            subprocess.Popen(
                [*torchrun, f"--node-rank={node}", "-m", "tests.cluster.rank"],
                **{"cwd": folder, "env": env, "stdout": log, "stderr": log},
            )
            for node in range(2)
        ]
        try:
            codes = [process.wait(timeout=600) for process in started]
        finally:
            for process in started:
                process.terminate()
    assert codes == [0, 0], (folder / "log").read_text()[-4000:]
    return folder


def losses(folder):
    with Path(folder, "metrics.csv").open() as file:
        return [float(row["train/loss"]) for row in csv.DictReader(file) if row["train/loss"]]


def test_all_ranks_end_alike(nodes):
    for rank in "01":
        statuses = json.loads((nodes / f"statuses{rank}.json").read_text())
        expected = {name: 143 if " stop " in name else 0 for name in statuses} | {"unlike": 2}
        assert statuses == expected, (nodes / "log").read_text()[-4000:]
    assert "ranks 0 and 1 differ in 'model.noise'" in (nodes / "log").read_text()


def test_two_ranks_give_the_losses_and_gradients_of_one(cli, nodes, jobs, method):
    with one_thread():  # as each rank has
        assert cli(*jobs[method], *STEPS, "--run_dir=one", *gradients("one")).status == 0
    one, two = (torch.load(path)[0] for path in ("one.gradients", nodes / f"{method}.gradients"))
    assert one.keys() == two.keys()
    for phase, (gradient, _) in one.items():
        assert (two[phase][0] - gradient).norm() < 2e-3 * gradient.norm(), phase
    assert losses(nodes / method)[0] == pytest.approx(losses("one")[0], rel=1e-4)
    # Only the start: Adam makes a whole step of a gradient that is mere rounding.
    assert losses(nodes / method)[:4] == pytest.approx(losses("one")[:4], rel=1e-2)


@pytest.mark.parametrize("name", ROWS)
def test_predict_writes_each_row_once_in_order(nodes, method, name):
    expected = lrframe.load(nodes / method / "model.ckpt").predict(nodes / f"{name}.npy")
    with np.load(nodes / f"{method}-{name}.npz") as written:
        assert set(written) == set(expected)
        for output, values in expected.items():
            assert written[output].shape == values.shape
            assert np.isclose(written[output], values, rtol=1e-3, atol=1e-2).mean() > 0.999, output


def test_a_signal_to_one_rank_loses_nothing(nodes, method):
    assert outcome(nodes / f"{method}-resumed") == outcome(nodes / method)


def test_a_run_carries_on_with_fewer_ranks(cli, nodes, jobs, method):
    folder = nodes / f"{method}-stopped"
    assert "Carrying on from step 10" in cli(*jobs[method], *STEPS, f"--run_dir={folder}").out
    assert len(losses(folder)) == 24
    assert losses(folder)[:12] == pytest.approx(losses(nodes / method)[:12], rel=1e-2)
