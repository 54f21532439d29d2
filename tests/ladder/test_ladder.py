import csv
import json
import struct
from pathlib import Path

import lightning as L
import numpy as np
import pytest

import lrframe
from lrframe_ladder import Ladder


def fit(x, y, rest, steps=150, **options):
    model = Ladder(hidden=[16], steps=steps, learning_rate=0.02, **options)
    data = lrframe.SemiSupervisedDataModule(labeled=(x, y), unlabeled=rest, batch_size=30)
    L.Trainer(logger=False, enable_checkpointing=False).fit(model, data)
    return model


def write_mnist(root):
    raw = Path(root, "MNIST", "raw")
    raw.mkdir(parents=True)
    for part, rows in {"train": 200, "t10k": 20}.items():
        pixels = np.random.default_rng(0).integers(256, size=(rows, 28, 28), dtype=np.uint8)
        labels = (np.arange(rows) % 10).astype(np.uint8)
        images = struct.pack(">4I", 0x803, rows, 28, 28) + pixels.tobytes()
        (raw / f"{part}-images-idx3-ubyte").write_bytes(images)
        header = struct.pack(">2I", 0x801, rows)
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(header + labels.tobytes())


@pytest.mark.parametrize("name", [n for n in lrframe.registry.configs() if n.startswith("ladder/")])
def test_every_config_runs(name, cli, blobs):
    write_mnist("root")
    np.savez("own.npz", **dict(zip("xy", blobs(30, shape=(32, 32, 3)), strict=True)))
    flags = ["--data.root=root", "--data.n_labels=20", "--data.batch_size=10"]
    if "unsupervised" in name:
        flags = ["--data.train=own.npz"]
    elif "mnist" not in name and "demo" not in name:
        flags += ["--data.labeled=own.npz", "--data.test=own.npz", "--model.pretrained=false"]
    if "cifar" in name:
        np.savez("own.npz", **dict(zip("xy", blobs(30, shape=(24, 24), classes=10), strict=True)))
    result = cli("fit", "--config", name, *flags, "--trainer.max_steps=3", "--run_dir=run")
    assert result.status == 0, result.err
    results = json.loads(Path("run/results.json").read_text())
    assert results["steps"] == 3
    drawn = {path.stem for path in Path("run/figures").iterdir()}
    if "unsupervised" in name:
        assert drawn == {"costs", "denoised"}
    else:
        assert f"error {results['scores']['test']['error']:.4g}" in result.out
        assert drawn >= {"confusion", "costs"}


def test_unlabelled_digits_help(cli):
    errors = {}
    for name, flags in {"ladder": [], "alone": ["--baseline", "supervised"]}.items():
        flags += ["--run_dir", name, "--trainer.max_steps=800"]
        assert cli("fit", "--config", "ladder/demo", *flags).status == 0
        errors[name] = json.loads(Path(name, "results.json").read_text())["scores"]["test"]["error"]
    assert errors["ladder"] < 0.6 * errors["alone"]


def test_learns_with_a_stock_trainer_and_speaks_the_users_classes(blobs):
    names = np.array(["oak", "ash", "elm"])
    (x, y), (new, truth) = blobs(3), blobs(90, seed=1)  # one label a class
    model = fit(x, names[y], blobs(200, seed=2)[0])
    outputs = model.predict(new)
    assert (outputs["prediction"] == names[truth]).mean() > 0.95
    np.testing.assert_allclose(outputs["probabilities"].sum(1), 1, rtol=1e-5)
    np.testing.assert_array_equal(outputs["confidence"], outputs["probabilities"].max(1))
    alone = model.predict(new[5:6])["probabilities"]
    np.testing.assert_allclose(alone, outputs["probabilities"][5:6], atol=1e-5)


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_units_do_not_matter(blobs, shape):
    (x, y), (rest, _) = blobs(9, shape=shape), blobs(60, seed=1, shape=shape)
    small, large = fit(x, y, rest, 10), fit(x * 255 + 7, y, rest * 255 + 7, 10)
    np.testing.assert_allclose(
        small.predict(rest)["probabilities"],
        large.predict(rest * 255 + 7)["probabilities"],
        atol=5e-3,
    )


def test_missing_values_and_constant_columns_are_harmless(blobs):
    x, y = blobs(60, shape=(6,))
    x[:, 0], x[::7, 1] = 3.0, np.nan
    assert (fit(x, y, None).predict(x)["prediction"] == y).mean() > 0.95


def test_the_rate_falls_over_the_last_third_of_max_steps(cli, small_fit):
    assert cli(*small_fit).status == 0
    with Path("run/metrics.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["train/learning_rate"]]
    rates = [float(row["train/learning_rate"]) for row in rows]
    assert rates == pytest.approx([0.02, 0.02, 0.02, 0.02, 0.012, 0.002])


def test_costs_of_the_wrong_length_are_refused(cli, small_fit):
    result = cli(*small_fit, "--model.denoising_weights", "[1,2]")
    assert "has 2 values, but needs 3" in result.err
    assert not Path("run").exists()
