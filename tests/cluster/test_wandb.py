"""Weights & Biases, with the real client offline, by reading back what it wrote."""

import csv
import json
from pathlib import Path

import numpy as np
import yaml
from wandb.proto.wandb_internal_pb2 import Record

STOP = ["--trainer.callbacks=tests.cluster.rank.SignalLastRank", "--trainer.callbacks.step=12"]


def records_in(path):
    """A LevelDB log: after 7 bytes, chunks with 7-byte headers in blocks of 32 KiB."""
    data, position, pending = path.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (left := -position % 32768) < 7:
            position += left
        length, kind = (
            int.from_bytes(data[position + 4 : position + 6], "little"),
            data[position + 6],
        )
        pending += data[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):  # a whole record, or the last chunk of one
            yield Record.FromString(pending)
            pending = b""


def records(kind):
    files = sorted(Path().rglob("offline-run-*/*.wandb"))
    return [getattr(r, kind) for file in files for r in records_in(file) if r.HasField(kind)]


def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def test_one_run_across_resumes_with_config_metrics_figures_and_model(cli, jobs, method):
    fit = [*jobs[method], "--trainer.max_steps=20", "--trainer.log_every_n_steps=5"]
    fit += ["--run_dir=run", "--wandb=offline", "--wandb_model=true"]
    assert cli(*fit, *STOP).status == 143
    assert not records("artifact")
    assert cli(*fit).status == 0

    runs = records("run")
    assert {run.run_id for run in runs} == {json.loads(Path("run/run.json").read_text())["id"]}
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert values(runs[-1].config.update)["model"] == config["model"]
    history = [values(row.item) for row in records("history")]
    sent = [row["train/loss"] for row in history if "train/loss" in row]
    with Path("run/metrics.csv").open() as file:
        kept = [float(row["train/loss"]) for row in csv.DictReader(file) if row["train/loss"]]
    assert (sent, len(sent)) == (kept, 4)
    figures = {path.read_bytes() for path in Path("run/wandb").rglob("media/**/*.png")}
    assert figures == {path.read_bytes() for path in Path("run/figures").iterdir()} != set()
    (artifact,) = records("artifact")
    (entry,) = artifact.manifest.contents
    assert Path(entry.local_path).read_bytes() == Path("run/model.ckpt").read_bytes()


def test_the_sweep_file_drives_the_command(cli, blobs, monkeypatch):
    for seed, name in enumerate(("few", "rest", "val")):
        table = np.column_stack(blobs(30, seed))
        np.savetxt(f"{name}.csv", table, "%g", ",", header="a,b,c,d,grade", comments="")
    sweep = yaml.safe_load((Path(__file__).parents[2] / "cluster/sweep.yaml").read_text())
    drawn = {name: p.get("max") or p["values"][0] for name, p in sweep["parameters"].items()}
    # As an agent expands them.
    macros = {"${env}": [], "${program}": [], "${args}": [f"--{k}={v}" for k, v in drawn.items()]}
    argv = [word for part in sweep["command"] for word in macros.get(part, [part])]
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_RUN_ID", "assigned")
    assert cli(*argv, "--trainer.max_steps=10").status == 0
    run = records("run")[-1]
    assert run.run_id == "assigned"
    assert values(run.config.update)["model"]["init_args"]["noise"] == drawn["model.noise"]
    assert any(sweep["metric"]["name"] in values(row.item) for row in records("history"))
