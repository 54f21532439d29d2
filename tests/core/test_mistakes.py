"""Plausible slips with options, paths and columns: a clear error or the right result."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lrframe

FIT = ["fit", "--config=ladder/default", "--model.hidden=[8]", "--trainer.max_steps=5"]
TABLE = [*FIT, "--run_dir=run", "--data.labeled=t.csv", "--data.label=y"]


@pytest.fixture
def table(blobs):
    x, y = blobs(30)
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=y)
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize("name", ["..", ".", "../t.csv", "/somewhere", "metrics.csv", "figures"])
def test_saved_outputs_replace_nothing_else(cli, table, snapshot, name):
    before = snapshot()
    assert "a new plain name" in cli(*TABLE, f"--save_outputs={name}").err
    assert snapshot() == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--seed_everything=-1"], "--seed_everything"),
        (["--data.shape=[-2,-2]"], "--data.shape"),
        (["--data.skip_rows=-1"], "--data.skip_rows"),
        (["--data.batch_size=1"], "at least 2"),
        (["--data.carry=e"], "no column 'e'"),
        (["--trainer.precision=bf16-true"], "bf16-mixed"),
        (["--data.val=t.csv", "--trainer.val_check_interval=50"], "val_check_interval"),
        (["--model.encoder=mlp", "--model.encoder_options={wdths: [3]}"], "wdths"),
        (["--model.start_from=absent.ckpt"], "absent.ckpt"),
    ],
)
def test_the_error_names_the_option(cli, table, flags, cause):
    result = cli(*TABLE, *flags)
    assert (result.status, cause in result.err) == (2, True), result.err


def test_gradients_can_be_clipped_under_bf16(cli, table):
    assert (
        cli(*TABLE, "--trainer.precision=bf16-mixed", "--trainer.gradient_clip_val=1").status == 0
    )


def test_training_data_is_protected_from_any_directory(cli, table, monkeypatch):
    cli(*TABLE)
    monkeypatch.chdir("run")
    predict = ["predict", "--ckpt_path=model.ckpt", "--input=digits"]
    assert "would replace an input" in cli(*predict, "--output=../t.csv").err
    assert "would replace --output" in cli(*predict, "--output=z.csv", "--save_model=z.csv").err


def test_a_checkpoint_remembers_the_runs_length(cli, table):
    cli(*TABLE, "--model.steps=3")
    assert "it was 5 steps long" in cli("fit", "--ckpt_path=run/last.ckpt", "--run_dir=new").err


def test_a_changed_starting_model_is_another_run(cli, table):
    cli(*TABLE, "--run_dir=first")
    assert cli(*TABLE, "--model.start_from=first/model.ckpt").status == 0
    cli(*TABLE, "--run_dir=first", "--trainer.max_steps=6")
    assert "--model.start_from was" in cli("fit", "--config=run/config.yaml", "--run_dir=run").err


def test_a_model_with_categories_exports(cli, table):
    table.assign(site=["north", "south"] * 15).to_csv("t.csv", index=False)
    cli(*TABLE)
    assert "on rows of" in cli("export", "--ckpt_path=run/model.ckpt", "--output=m.pt2").out


def test_folded_columns_are_still_matched_by_name(cli, table):
    cli(*TABLE, "--data.shape=[2,2]")
    table[list("dyacb")].to_csv("other.csv", index=False)
    np.save("plain.npy", table[list("abcd")].to_numpy())
    model = lrframe.load("run/model.ckpt")
    for name in ("other.csv", "plain.npy"):
        expected = model.predict("t.csv")["probabilities"]
        np.testing.assert_allclose(model.predict(name)["probabilities"], expected, atol=1e-5)


def test_units_are_refused_and_ids_and_dates_left_out(cli, table):
    table.assign(mass=[f"{row % 7}.5 kg" for row in range(30)]).to_csv("t.csv", index=False)
    assert "column 'mass' holds numbers, but row 1 is '0.5 kg'" in cli(*TABLE).err
    ids = {
        "PassengerId": np.arange(30) * 7 % 31 * 3,
        "seen": ["2020-01-02", "NA", "2021-03-04"] * 10,
    }
    table.assign(**ids).to_csv("t.csv", index=False)
    assert "left out:      'PassengerId', 'seen'" in cli(*TABLE).out


def test_a_carried_column_may_be_in_one_file_only(cli, table):
    table.to_csv("rest.csv", index=False)
    table.assign(notes="fine").to_csv("t.csv", index=False)
    assert cli(*TABLE, "--data.unlabeled=rest.csv", "--data.carry=notes").status == 0


def test_python_users_hear_of_columns_left_out_and_keep_their_labels_type(table):
    frame, y = table.drop(columns="y").assign(time=0.5), np.array(["1", "2", "10"])[table["y"]]
    with pytest.warns(UserWarning, match="'time' look like ids"):
        estimator = lrframe.Estimator("Ladder", hidden=[8], steps=5).fit(frame, y)
    assert set(estimator.predict(frame)) <= {"1", "2", "10"}


def test_hidden_labels_score_and_foreign_ones_stop_nothing(cli, table):
    cli(*TABLE, "--data.n_labels=6")
    assert "error" in json.loads(Path("run/results.json").read_text())["scores"]["unlabeled"]
    table.assign(y=2025).to_csv("rest.csv", index=False)
    with pytest.warns(UserWarning, match="not scored"):
        assert cli(*TABLE, "--data.unlabeled=rest.csv", "--run_dir=other").status == 0


def test_large_photographs_are_refused_with_the_remedy(cli):
    for name in ("cat", "dog"):
        Path("pets", name).mkdir(parents=True)
        Image.new("RGB", (800, 600)).save(f"pets/{name}/1.jpg")
    assert "Resize them with --data.shape" in cli(*FIT, "--data.labeled=pets").err
