"""The command as users run it: configs, precedence, outputs and mistakes."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import lrframe


@pytest.mark.parametrize("argument", ["--help", "--version", "list"])
def test_light_commands_import_no_torch(argument):
    code = f"import sys, lrframe.cli as c; s = c.main([{argument!r}]); print(s, *sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    status, *modules = out.splitlines()[-1].split()
    assert status == "0"
    assert not {"torch", "lightning", "numpy"} & set(modules)


def test_list_names_what_is_installed(cli):
    out = cli("list").out
    for name in ("Ladder", "SourceTargetDataModule", "fashion_mnist", "ladder/mnist"):
        assert name in out


@pytest.mark.parametrize("command", ["compare", "predict"])
def test_help_explains_every_option(cli, method, command):
    result = cli(command, "--config", f"{method}/default", "--help")
    assert result.status == 0
    entries = re.split(r"\n  (?=-)", result.out)[1:]
    explained = {entry.split()[0] for entry in entries}
    for entry in entries:  # words follow the flags, and are more than the default
        assert re.search(r"\s\s(?!\(default)\S+ \S+", entry.split("\n\n")[0]), entry
    assert {"--data.label", "--trainer.devices"} < explained
    assert ("--model.learning_rate" in explained) == (command == "compare")
    assert "type:" not in result.out and "overfit_batches" not in result.out


def test_fit_then_use_the_checkpoint_alone(cli, small_fit, blobs):
    x, y = blobs(31, seed=2)
    np.savez("test.npz", x=x, y=(y + (np.arange(31) < 4)) % 3)
    assert cli(*small_fit).status == 0
    expected = {"config.yaml", "model.ckpt", "last.ckpt", "metrics.csv", "results.json"}
    assert expected <= {path.name for path in Path("run").iterdir()}
    error = json.loads(Path("run/results.json").read_text())["scores"]["test"]["error"]
    assert error == pytest.approx(4 / 31)
    Path("run/model.ckpt").rename("model.ckpt")
    Path("few.npz").unlink()

    assert f"error {error:.4g}" in cli("test", "--ckpt_path", "model.ckpt").out
    scored = cli("validate", "--ckpt_path", "model.ckpt", "--data.val", "test.npz")
    assert f"error {error:.4g}" in scored.out

    x, _ = blobs(2500, seed=5)  # several batches
    np.save("new.npy", x)
    outputs = lrframe.load("model.ckpt").predict(x)
    for name in ("out.npz", "out.csv"):
        result = cli("predict", "--ckpt_path", "model.ckpt", "--input", "new.npy", "--output", name)
        assert result.status == 0, result.err
    with np.load("out.npz") as written:
        assert set(written) == set(outputs)
        for name in outputs:
            np.testing.assert_array_equal(written[name], outputs[name])
    table = np.genfromtxt("out.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(table["prediction"], outputs["prediction"])
    np.testing.assert_allclose(table["probabilities_2"], outputs["probabilities"][:, 2], rtol=1e-6)


def test_tables_go_in_by_name_and_come_out_as_text(cli, blobs):
    x, y = blobs(30)
    names = np.array(["=cmd()", "-1", "b, c"])[y]
    with Path("few.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", *"abcd", "grade"], *zip(y, *x.T, names, strict=True)])
    with Path("new.csv").open("w", newline="") as file:
        notes = ["@here", "007", "+1"]
        csv.writer(file).writerows([[*"DCBA", "=note"], *zip(*x[:3].T[::-1], notes, strict=True)])
    data = ["--data.labeled", "few.csv", "--data.label", "grade", "--run_dir", "run"]
    tiny = ["--model.hidden", "[8]", "--model.learning_rate", 0.05, "--trainer.max_steps", 100]
    assert "left out:      'id'" in cli("fit", "--model", "Ladder", *data, *tiny).out
    cli("predict", "--ckpt_path", "run/model.ckpt", "--input", "new.csv", "--output", "out.csv")
    with Path("out.csv").open(newline="") as file:
        rows = [row[:2] for row in csv.reader(file)]
    assert rows == [["'=note", "prediction"], ["'@here", "'=cmd()"], ["007", "-1"], ["+1", "b, c"]]


def test_flags_beat_configs_which_stack(cli, small_fit):
    Path("more.yaml").write_text("model: {noise: 0.1, decay_fraction: 0.5}\nseed_everything: 4")
    assert cli(*small_fit, "--model.init_args.noise=0.2", "--config", "more.yaml").status == 0
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    options = config["model"]["init_args"]
    assert (options["noise"], options["decay_fraction"], config["seed_everything"]) == (0.2, 0.5, 4)


def test_a_runs_config_repeats_it_from_anywhere(cli, small_fit, monkeypatch):
    cli(*small_fit)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("fit", "--config", "../run/config.yaml").status == 0
    (again,) = Path("runs").iterdir()
    assert (again / "metrics.csv").read_text() == Path("../run/metrics.csv").read_text()


def test_print_config_gives_a_config(cli, small_fit):
    Path("printed.yaml").write_text(cli(*small_fit, "--print_config").out)
    assert not Path("run").exists()
    assert cli("fit", "--config", "printed.yaml").status == 0
    assert Path("run/model.ckpt").is_file()


def test_lightning_callbacks_and_loggers_work(cli, small_fit):
    extras = [
        *("--trainer.callbacks+=LearningRateMonitor", "--trainer.callbacks+=ModelCheckpoint"),
        *("--trainer.callbacks.monitor=val/error", "--trainer.callbacks.dirpath=kept"),
        *("--trainer.logger=CSVLogger", "--trainer.logger.save_dir=logs", "--data.val=test.npz"),
    ]
    result = cli(*small_fit, *extras)
    assert result.status == 0, result.err
    header = next(Path("logs").rglob("metrics.csv")).read_text().splitlines()[0]
    assert {"lr-Adam", "train/loss", "val/error"} <= set(header.split(","))
    assert lrframe.load(next(Path("kept").iterdir())).spec.classes == (0, 1, 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--data.unlabeled", "gone.csv"], "no such file or folder: gone.csv"),
        (["--config", "ladder/mnst"], "Did you mean 'ladder/mnist'"),
        (["--model", "Lader"], "no method 'Lader'. Did you mean 'Ladder'"),
        (["--model.nosie", "1"], "Did you mean '--model.noise'"),
        (["--config", "typo.yaml"], "Did you mean '--model.noise'"),
        (["--run_dri", "x"], "Did you mean '--run_dir'"),
        (["--model.noise", "loud"], "model.noise"),
        (["--trainer.accelerator", "abacus"], "abacus"),
        (["--baseline", "best"], "Available: 'supervised'"),
        (["--data.labeled", "t.csv", "--data.label", "grde"], "no label column 'grde' in t.csv"),
        (["--data.labeled", "t.csv", "--data.unlabeled", "null"], "t.csv has no labels"),
        (["--data.labeled", "one.npz"], "only the class '1'"),
        (["--data.test", "new_class.npz"], "classes that no labelled training row has: '7'"),
        (["--data.unlabeled", "inf.npy"], "row 2, value 3 is inf"),
        (["--data.n_labels", "99"], "from 3 to 9"),
        (["--run_dir", "."], "holds no run"),
        (["--wandb", "online"], "needs a login"),
    ],
)
def test_a_mistake_in_fit_is_named_and_changes_nothing(cli, small_fit, snapshot, flags, cause):
    Path("t.csv").write_text("a,grade\n1,x\n2,y\n")
    Path("typo.yaml").write_text("model: {init_args: {nosie: 1}}")
    np.savez("one.npz", x=np.ones((2, 4)), y=[1, 1])
    np.savez("new_class.npz", x=np.ones((2, 4)), y=[1, 7])
    np.save("inf.npy", [[0, 0, 0, 0], [0, 0, np.inf, 0]])
    before = snapshot()
    result = cli(*small_fit, *flags)
    assert result.status == 2
    assert cause in result.err
    assert len(result.err.splitlines()) <= 6
    assert snapshot() == before


def test_a_mistake_in_predict_is_named_and_changes_nothing(cli, small_fit, snapshot):
    cli(*small_fit)
    np.save("wide.npy", np.zeros((3, 5)))
    Path("cut.ckpt").write_bytes(Path("run/model.ckpt").read_bytes()[:900])
    saved = torch.load("run/model.ckpt")
    torch.save({**saved, "lrframe": {**saved["lrframe"], "format": 99}}, "newer.ckpt")
    torch.save({**saved, "lrframe": {**saved["lrframe"], "method": "os.system"}}, "path.ckpt")
    saved["state_dict"]["_extra_state"]["data"]["options"]["label"] = {"class_path": "this.x"}
    torch.save(saved, "import.ckpt")
    torch.save({"lrframe": Path()}, "pickle.ckpt")
    before = snapshot()
    good = ["predict", "--ckpt_path", "run/model.ckpt", "--input", "test.npz", "--output", "o.csv"]
    for flags, cause in [
        (["--input", "wide.npy"], "rows of shape (5,), but the training data has (4,)"),
        (["--input", "gone.npy"], "gone.npy"),
        (["--output", "test.npz"], "would replace an input"),
        (["--output", "few.npz"], "would replace an input"),
        (["--output", "o.doc"], ".csv, .npz"),
        (["--model.hidden", "[9]"], "--model.hidden needs a new fit"),
        (["--ckpt_path", "gone.ckpt"], "no checkpoint file at gone.ckpt"),
        (["--ckpt_path", "cut.ckpt"], "damaged"),
        (["--ckpt_path", "pickle.ckpt"], "not an lrframe checkpoint"),
        (["--ckpt_path", "newer.ckpt"], "upgrade lrframe"),
        (["--ckpt_path", "path.ckpt"], "no method"),
        (["--ckpt_path", "import.ckpt"], "names an import path"),
    ]:
        result = cli(*good, *flags)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert snapshot() == before
