"""What a user does with any method: compare it, and put it in a Pipeline."""

import json
from pathlib import Path

import numpy as np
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
