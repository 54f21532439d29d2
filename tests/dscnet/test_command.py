"""DSCNet through `lrframe`: configs, resuming, several devices, export and mistakes."""

import csv
import json
import os
import signal
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import torch
import yaml

import lrframe
from lrframe_dscnet import DSCNet

CONFIGS = [name for name in lrframe.registry.configs() if name.startswith("dscnet/")]
FIT = [
    *("fit", "--config", "dscnet/default", "--data.train", "rows.npz", "--run_dir", "run"),
    *("--model.n_clusters", 3, "--trainer.accelerator", "cpu"),
]
TWO_PHASES = [
    *("--model.pretrain_steps", 6, "--model.finetune_steps", 6, "--model.widths", "[8]"),
    *("--data.batch_size", 25, "--trainer.log_every_n_steps", 3),
]


class StopAt(L.Callback):
    def __init__(self, step: int):
        self.step = step

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            os.kill(os.getpid(), signal.SIGTERM)


def stop_at(step):
    return ["--trainer.callbacks=StopAt", f"--trainer.callbacks.step={step}"]


def weights(run):
    state = torch.load(f"{run}/model.ckpt")["state_dict"]
    return {name: value for name, value in state.items() if name != "_extra_state"}


def results(run="run"):
    return json.loads(Path(run, "results.json").read_text())


@pytest.fixture
def rows(subspaces):
    x, y = subspaces(151)
    np.savez("rows.npz", x=x, y=y)
    return x, y


@pytest.mark.parametrize("name", sorted(set(CONFIGS) - {"dscnet/demo"}))
def test_every_config_runs(name, cli, stripes):
    x, y = stripes(102)
    np.savez("images.npz", x=x, y=y)
    result = cli(
        *("fit", "--config", name, "--data.train", "images.npz", "--run_dir", "run"),
        *("--trainer.max_steps", 4),
    )
    assert result.status == 0, result.err
    assert set(results()["scores"]["train"]) == {"accuracy", "nmi", "ari"}
    clusters = lrframe.load("run/model.ckpt").clusters
    assert len(set(clusters)) == results()["facts"]["n_clusters"]


def test_the_default_config_is_the_constructors(cli):
    printed = yaml.safe_load(cli("fit", "--config", "dscnet/default", "--print_config").out)
    assert printed["model"].get("init_args", printed["model"]) == DSCNet().options


def test_the_demo_groups_digits_and_leaves_its_evidence(cli):
    assert cli("fit", "--config", "dscnet/demo", "--run_dir", "run").status == 0
    assert results()["scores"]["test"]["accuracy"] > 0.85
    assert results()["measures"]["separation"] > 1
    figures = {path.stem for path in Path("run/figures").iterdir()}
    assert figures == {"affinity", "examples", "embedding"}
    with Path("run/metrics.csv").open() as file:
        assert float(next(csv.DictReader(file))["train/latent_norm"]) > 0


def test_labels_only_score(cli, rows):
    np.save("bare.npy", rows[0])
    cli(*FIT, *TWO_PHASES)
    cli(*FIT, *TWO_PHASES, "--data.train", "bare.npy", "--run_dir", "bare")
    torch.testing.assert_close(weights("run"), weights("bare"), rtol=0, atol=0)


@pytest.mark.parametrize("name", DSCNet().baselines())
def test_baselines_do_not_finetune(cli, rows, name):
    assert (
        cli(*FIT, *TWO_PHASES, "--model.self_expression", "dense", "--baseline", name).status == 0
    )
    assert results()["steps"] == (6 if name == "no_finetuning" else 0)


@pytest.mark.parametrize("kind", ["sparse", "dense"])
def test_a_run_stopped_in_each_phase_ends_as_an_unbroken_one(cli, rows, kind):
    fit = [*FIT, *TWO_PHASES, "--model.self_expression", kind]
    cli(*fit, "--run_dir", "whole")
    for step in (3, 6, 9):
        assert cli(*fit, *stop_at(step)).status == 143
    assert "Carrying on from step 9" in cli(*fit).out
    torch.testing.assert_close(weights("run"), weights("whole"), rtol=0, atol=0)
    assert "Carrying on from step 12" in cli(*fit, "--trainer.max_steps", 16).out


def test_resuming_on_changed_rows_is_refused(cli, rows):
    cli(*FIT, *TWO_PHASES, *stop_at(9))
    np.savez("rows.npz", x=rows[0][::-1], y=rows[1])
    result = cli(*FIT, *TWO_PHASES)
    assert (result.status, "--data.train differs" in result.err) == (2, True)


@pytest.mark.parametrize("kind", ["sparse", "dense"])
def test_two_ranks_train_as_one(cli, process, rows, kind):
    fit = [*FIT, *TWO_PHASES, "--model.self_expression", kind, "--model.autoencoder", "mlp"]
    cli(*fit)
    result = process(*fit, "--run_dir", "two", "--trainer.devices", 2, "--trainer.strategy", "ddp")
    assert result.status == 0, result.err
    one, two = (lrframe.load(f"{run}/model.ckpt") for run in ("run", "two"))
    torch.testing.assert_close(list(one.parameters()), list(two.parameters()), atol=2e-4, rtol=0)
    np.testing.assert_array_equal(one.clusters, two.clusters)


def test_predict_keeps_the_clusters_or_clusters_again(cli, rows):
    cli(*FIT, *TWO_PHASES)
    predict = ["predict", "--ckpt_path", "run/model.ckpt", "--input", "rows.npz", "--output"]
    assert cli(*predict, "same.npz").status == 0
    same = np.load("same.npz")
    assert set(same) == {"prediction", "confidence", "residual", "novel"}
    np.testing.assert_array_equal(same["prediction"], lrframe.load("run/model.ckpt").clusters)
    assert cli(*predict, "five.npz", "--model.n_clusters", 5).status == 0
    assert set(np.load("five.npz")["prediction"]) == set(range(5))


@pytest.mark.parametrize(
    ("suffix", "options"), [("onnx", {"features": "gradients"}), ("pt2", {"autoencoder": "conv"})]
)
def test_export_agrees_with_predict(fit, stripes, suffix, options):
    model = fit(stripes(60)[0], pretrain_steps=2, **options)
    lrframe.export(model, f"model.{suffix}", stripes(80)[0])  # which compares the outputs
    assert Path(f"model.{suffix}").is_file()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model.n_clusters", 152], "151 rows cannot form 152 clusters"),
        (["--model.neighbors", 0], "--model.neighbors must be at least 1"),
        (["--model.penalty", "l1"], "needs --model.self_expression dense"),
        (["--model.autoencoder", "conv"], "are not images"),
        (["--model.features", "gradients"], "are not images"),
        (["--model.features", "gradient"], "gradients"),
        (
            ["--model.features", "gradients", "--model.feature_options", "{size: 3}"],
            "feature_options cannot be used",
        ),
        (["--data.train", "nan.npy"], "row 3, value 2 is missing"),
        (["--data.train", "many.npy", "--model.self_expression", "dense"], "16,000 GB with Adam"),
        (["--data.train", "many.npy", "--model.affinity", "subspace"], "self_expression sparse"),
    ],
)
def test_mistakes_are_named(cli, rows, flags, cause):
    rows[0][2, 1] = np.nan
    np.save("nan.npy", rows[0])
    np.save("many.npy", np.zeros((10**6, 1), np.uint8))
    result = cli(*FIT, *flags)
    assert (result.status, cause in result.err) == (2, True), result.err
    assert not Path("run").exists()
