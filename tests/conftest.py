import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from benchmarks.core.jobs import METHODS, write_jobs
from lrframe.cli import main

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test works in its own folder, and leaves no seed or W&B setting behind."""
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ)
    for name in [name for name in os.environ if name.startswith(("WANDB_", "PL_"))]:
        del os.environ[name]
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        os.environ[name] = str(tmp_path / ".wandb")
    os.environ |= {"WANDB_ERROR_REPORTING": "false", "NETRC": str(tmp_path / ".netrc")}
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""

    def run(*args):
        capsys.readouterr()
        status = main([str(arg) for arg in args])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def process():
    """Runs the command as a real process, which several devices need."""

    def run(*args):
        command = [sys.executable, "-m", "lrframe", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        return Result(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def blobs():
    """Makes rows of well separated classes."""

    def make(rows, seed=0, shape=(4,), classes=3):
        centres = np.random.default_rng(99).normal(size=(classes, *shape)) * 3
        y = np.arange(rows) % classes
        noise = np.random.default_rng(seed).normal(size=(rows, *shape)) * 0.5
        return (centres[y] + noise).astype(np.float32), y

    return make


@pytest.fixture
def small_fit(blobs):
    """Writes small splits, and gives the arguments that fit a tiny Ladder on them in `run`."""
    for seed, (name, rows) in enumerate({"few": 9, "rest": 61, "test": 31}.items()):
        x, y = blobs(rows, seed)
        np.savez(f"{name}.npz", x=x, y=y)
    return [
        *("fit", "--config", "ladder/default", "--run_dir", "run"),
        *("--data.labeled", "few.npz", "--data.unlabeled", "rest.npz", "--data.test", "test.npz"),
        *("--data.batch_size", 15, "--model.hidden", "[8]", "--model.learning_rate", 0.02),
        *("--trainer.max_steps", 30, "--trainer.log_every_n_steps", 5),
        *("--trainer.accelerator", "cpu"),
    ]


@pytest.fixture
def snapshot():
    """Gives every path below the working folder with its bytes, to show that nothing changed."""
    return lambda: {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    """The arguments that fit each method on small generated images."""
    return write_jobs(tmp_path_factory.mktemp("data"))


@pytest.fixture(params=METHODS)
def method(request):
    return request.param
