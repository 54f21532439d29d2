"""`lrframe compare`: its runs, carrying on, and what the verdict claims."""

import json
import signal
from pathlib import Path

import lightning as L
import numpy as np
import pytest

from lrframe.run.comparison import Comparison


class StopOnce(L.Callback):
    def on_train_batch_end(self, trainer, model, *_):
        if not model.denoising and trainer.global_step == 4 and not Path("stopped").exists():
            Path("stopped").touch()
            signal.raise_signal(signal.SIGTERM)


@pytest.fixture
def compare(small_fit):
    return ["compare", *small_fit[1:3], *small_fit[5:], "--trainer.max_steps", 8, "--seeds", 2]


def record(folder):
    return json.loads(Path(folder, "comparison.json").read_text())


def test_it_reports_the_runs_and_carries_on_after_a_stop(cli, compare):
    whole = cli(*compare, "--run_dir", "whole")
    assert whole.status == 0, whole.err
    for variant, scores in record("whole")["runs"].items():
        runs = [json.loads(Path(f"whole/{variant}-seed{s}/results.json").read_text()) for s in "01"]
        assert scores["error"] == [run["scores"]["test"]["error"] for run in runs]
        assert runs[0]["measures"] != runs[1]["measures"]
        assert f"{np.mean(scores['error']):.4g} +-" in whole.out
    assert "denoising: false" in Path("whole/supervised-seed1/config.yaml").read_text()
    assert whole.out.splitlines()[-1] == record("whole")["verdict"]
    assert Path("whole/comparison.png").read_bytes().startswith(b"\x89PNG")

    stopping = [*compare, "--trainer.callbacks", f"{__name__}.StopOnce"]
    stopped = cli(*stopping)
    assert (stopped.status, "same command again" in stopped.err) == (143, True)
    (folder,) = Path("runs").iterdir()
    first = (folder / "Ladder-seed0/model.ckpt").stat().st_mtime_ns
    assert cli(*stopping).status == 0
    assert (folder / "Ladder-seed0/model.ckpt").stat().st_mtime_ns == first
    assert record(folder) == record("whole")


def test_a_runs_config_with_no_labels_gives_measures_and_no_verdict(cli, small_fit, snapshot):
    np.savez("rest.npz", x=np.load("rest.npz")["x"])
    cli(*small_fit, "--data.test", "null", "--trainer.max_steps", 3)
    compare = ["compare", "--config", "run/config.yaml", "--seeds", 1, "--run_dir"]
    out = cli(*compare, "both").out
    assert "confidence" in out
    assert "no labels to score by" in out.splitlines()[-1]

    before = snapshot()
    for flags, cause in [
        (["run"], "holds a different run"),
        (["both", "--model.leak", 0.1], "--model.leak was 0.0"),
        (["new", "--baselines", "[supervized]"], "Did you mean 'supervised'"),
        (["new", "--seeds", 0], "at least 1"),
    ]:
        result = cli(*compare, *flags)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert snapshot() == before


def test_on_two_devices(process, compare):
    flags = ["--trainer.devices", 2, "--trainer.strategy", "ddp", "--seeds", 1, "--run_dir", "two"]
    result = process(*compare, *flags)
    assert result.status == 0, result.err
    assert list(record("two")["runs"]) == ["Ladder", "supervised"]


@pytest.mark.parametrize(
    ("own", "off", "other", "direction", "expected"),
    [
        (
            [1, 2, 3],
            [2, 3, 4.1],
            [9, 9, 9],
            "min",
            "beats every baseline: test s 2 against 3.033 for off.",
        ),
        ([1, 2, 3], [2, 3, 4.1], [9, 9, 9], "max", "did harm: test s 2 against 3.033 for off."),
        (
            [1, 2, 3],
            [5, 5, 5],
            [0, 1, 2],
            "min",
            "loses to a baseline: test s 2 against 1 for other.",
        ),
        ([1, 2, 3], [3, 2, 2], [9, 9, 9], "min", "for off, which 3 seeds cannot tell from chance."),
        ([1, 2, 3], [3, 1, 1], [9, 9, 9], "min", "did harm on average"),
        ([1], [2], [9], "min", "which one seed cannot tell from chance."),
        ([1, 2], [1, 2], [9, 9], "min", "ties with its best baseline"),
    ],
)
def test_the_verdict_claims_what_the_seeds_show(own, off, other, direction, expected):
    values = {"M": own, "off": off, "other": other}
    arrays = {name: {"s": np.array(each, float)} for name, each in values.items()}
    assert expected in Comparison(arrays, "test", ("s", direction), "off").verdict()
