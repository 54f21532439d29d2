"""What a user does with any method: compare it, and put it in a Pipeline."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lrframe
from benchmarks.core.jobs import images


def test_compare_runs_every_baseline(cli, jobs, method):
    flags = ["--trainer.max_steps=4", "--seeds=1", "--run_dir=all"]
    result = cli("compare", *jobs[method][1:], *flags)
    assert result.status == 0, result.err
    runs = list(Path("all").rglob("model.ckpt"))
    baselines = lrframe.load(runs[0]).baselines()
    assert len(runs) == 1 + len(baselines) > 1
    assert all(name in result.out for name in baselines)
    assert json.loads(Path("all/comparison.json").read_text())


def test_it_is_an_estimator(method):
    x, kind, strength = images(60)
    few = np.arange(60) < 30
    name, y, options = {
        "ladder": ("Ladder", np.where(few, kind, -1), {}),
        "rpca": ("RPCAEncoder", None, {}),
        "dscnet": ("DSCNet", None, {"n_clusters": 3}),
        "rsd": ("RSDAdapter", np.where(few, strength, np.nan), {}),
    }[method]
    estimator = lrframe.Estimator(name, trainer={"max_steps": 10}, **options)
    pipeline = make_pipeline(StandardScaler(), estimator).fit(x.reshape(60, -1), y)
    new = images(7, seed=1)[0].reshape(7, -1)
    assert len(pipeline.predict(new)) == 7
    np.testing.assert_allclose(pipeline.predict(new[2:3])[0], pipeline.predict(new)[2], atol=1e-2)


@pytest.fixture
def sensors():
    """Makes a table of three groups in a few dimensions, and each row's group."""

    def make(rows, seed=0):
        mixing, random = np.random.default_rng(9).normal(size=(3, 12)), np.random.default_rng(seed)
        group = np.arange(rows) % 3
        x = (6 * np.eye(3)[group] + random.normal(size=(rows, 3))) @ mixing
        table = pd.DataFrame(x + 0.2 * random.normal(size=x.shape)).add_prefix("s")
        return table.assign(site=[f"m{n}" for n in random.integers(20, size=rows)]), group

    return make


def test_dscnet_is_not_misled_by_a_category_or_a_wild_row(sensors):
    table, group = sensors(240)
    table["site"] = table["site"].str.len().map({2: "near", 3: "far"})
    table.iloc[5, :12] = -9999
    clusters = lrframe.Estimator("DSCNet", n_clusters=3, finetune_steps=10).fit_predict(table)
    assert adjusted_rand_score(group, clusters) > 0.9


@pytest.mark.parametrize("rows", [30, 400])
def test_rpca_is_not_misled_by_categories_or_a_wild_cell(sensors, rows):
    train, new = (sensors(n, seed)[0].assign(volts=230.0) for seed, n in enumerate((rows, 200)))
    train.loc[3, "volts"], new.loc[:19, "volts"], new.loc[20:39, "s1"] = -9999, 0, 100
    outputs = lrframe.Estimator("RPCAEncoder", steps=20).fit(train).outputs(new)
    assert outputs["alarm"][:40].all() and outputs["alarm"][40:].mean() < 0.15
    assert not outputs["mask"][:, 12:-1].any() and set(outputs["low_rank"][:, 12:-1].flat) == {0, 1}


def test_rpca_keeps_its_false_alarm_rate_on_skewed_rows_that_are_healthy(sensors):
    train, new = (np.exp(0.2 * sensors(1500, seed)[0].drop(columns="site")) for seed in range(2))
    estimator = lrframe.Estimator("RPCAEncoder", steps=20, healthy=True).fit(train)
    assert 0.002 < estimator.outputs(new)["alarm"].mean() < 0.025
