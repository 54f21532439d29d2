"""Run folders: resuming, refusing, stopping, choosing and logging."""

import csv
import json
import os
import signal
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import torch
from filelock import FileLock

import lrframe
from lrframe.files import atomic


class At(L.Callback):
    def __init__(self, step: int):
        self.step = step


class SignalAt(At):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            os.kill(os.getpid(), signal.SIGTERM)


class CrashAt(At):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            raise MemoryError


class PoisonAt(At):
    def on_train_batch_start(self, trainer, module, batch, _):
        if trainer.global_step == self.step:
            batch["unlabeled"]["x"][:] = torch.inf


def at(callback, step):
    return [f"--trainer.callbacks={callback.__name__}", f"--trainer.callbacks.step={step}"]


def weights(path):
    state = torch.load(path)["state_dict"]
    return {name: value for name, value in state.items() if name != "_extra_state"}


def column(path, name):
    with Path(path).open() as file:
        return {int(row["step"]): float(row[name]) for row in csv.DictReader(file) if row[name]}


@pytest.mark.parametrize(
    "flags", [[], ["--data.val", "test.npz"], ["--trainer.accumulate_grad_batches", 2]]
)
def test_an_interrupted_run_ends_as_an_unbroken_one(cli, small_fit, flags):
    fit = [*small_fit, *flags]
    cli(*fit, "--run_dir", "whole")
    for step in (7, 15):
        stopped = cli(*fit, *at(SignalAt, step))
        assert stopped.status == 143
        assert f"stopped at step {step} and saved" in stopped.err
    assert not Path("run/model.ckpt").exists()
    with pytest.raises(MemoryError):  # steps and metrics beyond the checkpoint are lost
        cli(*fit, *at(CrashAt, 27))
    assert "Carrying on from step 15" in cli(*fit).out
    torch.testing.assert_close(
        weights("run/model.ckpt"), weights("whole/model.ckpt"), rtol=0, atol=0
    )
    assert Path("run/metrics.csv").read_text() == Path("whole/metrics.csv").read_text()


def test_a_finished_run_is_kept_and_can_be_lengthened(cli, small_fit, snapshot):
    cli(*small_fit)
    before = snapshot()
    assert "already finished" in cli(*small_fit, "--trainer.enable_progress_bar", "false").out
    assert snapshot() == before
    assert "Carrying on from step 30" in cli(*small_fit, "--trainer.max_steps", 45).out
    assert list(column("run/metrics.csv", "train/loss")) == list(range(5, 50, 5))
    assert json.loads(Path("run/results.json").read_text())["steps"] == 45


def test_a_run_that_died_while_closing_is_completed(cli, small_fit):
    cli(*small_fit)
    Path("run/model.ckpt").rename("whole.ckpt")
    assert cli(*small_fit).status == 0
    torch.testing.assert_close(weights("run/model.ckpt"), weights("whole.ckpt"), rtol=0, atol=0)


def test_a_different_run_is_refused_by_name(cli, small_fit, snapshot):
    cli(*small_fit)
    with np.load("rest.npz") as rest:
        x, y = rest["x"], rest["y"]
    np.savez("moved.npz", x=x, y=y)
    x[40, 2] += 1e-3
    np.savez("rest.npz", x=x, y=y)
    before = snapshot()
    assert "the data in --data.unlabeled differs" in cli(*small_fit).err
    same = [*small_fit, "--data.unlabeled", "moved.npz"]
    for flags, cause in [
        (["--model.learning_rate", 0.5], "--model.learning_rate was 0.02, now 0.5"),
        (["--data.batch_size", 9], "--data.batch_size was 15, now 9"),
        (["--seed_everything", 1], "--seed_everything was 0, now 1"),
        (["--trainer.max_steps", 20], "30 steps long"),
        (["--trainer.gradient_clip_val", 1], "--trainer.gradient_clip_val"),
        (["--data.test", "null"], "--data.test is no longer given"),
    ]:
        result = cli(*same, *flags)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert cli(*same).status == 0
    assert snapshot() == before


def test_ckpt_path_carries_on_in_a_new_folder(cli, small_fit):
    cli(*small_fit)
    branch = ["fit", "--run_dir", "new", "--trainer.max_steps", 40, "--ckpt_path"]
    assert "no training state" in cli(*branch, "run/model.ckpt").err
    assert "was 0.02, now 0.5" in cli(*branch, "run/last.ckpt", "--model.learning_rate", 0.5).err
    assert "Carrying on from step 30" in cli(*branch, "run/last.ckpt").out


def test_a_live_folder_is_refused(cli, small_fit):
    with FileLock("run/.lock"):
        assert "another process is training in run" in cli(*small_fit).err


def test_divergence_names_the_term_and_keeps_the_last_good_checkpoint(cli, small_fit):
    result = cli(*small_fit, *at(PoisonAt, 12), "--checkpoint_seconds", 0)
    assert result.status == 2
    assert "step 13: the term 'denoising_0'" in result.err
    assert torch.load("run/last.ckpt")["global_step"] == 12
    assert all(value.isfinite().all() for value in weights("run/last.ckpt").values())
    assert not Path("run/model.ckpt").exists()


def test_val_chooses_the_model(cli, small_fit, blobs):
    x, y = blobs(30, seed=7)
    np.savez("val.npz", x=x, y=(y + 1) % 3)  # learning makes this worse, so the best is early
    cli(*small_fit, "--data.val", "val.npz", "--model.learning_rate", 0.05)
    errors = column("run/metrics.csv", "val/error")
    results = json.loads(Path("run/results.json").read_text())
    assert results["scores"]["val"]["error"] == min(errors.values()) < errors[30]
    assert errors[results["facts"]["best_step"]] == min(errors.values())


def test_labels_that_only_score_change_no_weight(cli, small_fit):
    cli(*small_fit, "--run_dir", "before")
    for name in ("rest.npz", "test.npz"):
        with np.load(name) as split:
            x, y = split["x"], split["y"]
        np.savez(name, x=x, y=(y + 1) % 3)
    cli(*small_fit)
    torch.testing.assert_close(
        weights("run/model.ckpt"), weights("before/model.ckpt"), rtol=0, atol=0
    )


def test_a_failed_write_leaves_the_old_file():
    Path("file").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(Path("file")) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("file", "old")]


def test_two_ranks_give_the_result_of_one(cli, process, small_fit, blobs):
    two = ["--trainer.devices", 2, "--trainer.strategy", "ddp", "--trainer.accelerator", "cpu"]
    fit = [*small_fit, "--data.val", "test.npz", "--trainer.max_steps", 10]
    cli(*fit, "--run_dir", "one")
    result = process(*fit, *two, "--wandb", "offline")  # 15 rows a batch, so shards of 7 and 8
    assert result.status == 0, result.err
    assert result.out.count("model:") == 1
    assert len(list(Path("run/wandb").glob("offline-run-*"))) == 1
    for name in ("train/loss", "val/error"):
        assert column("run/metrics.csv", name) == pytest.approx(
            column("one/metrics.csv", name), 1e-3
        )

    x, _ = blobs(1025, seed=3)  # the last batch has fewer rows than there are ranks
    np.save("new.npy", x)
    files = ["--ckpt_path", "run/model.ckpt", "--input", "new.npy", "--output", "out.npz"]
    assert process("predict", *files, *two).status == 0
    expected = lrframe.load("one/model.ckpt").predict(x)["probabilities"]
    np.testing.assert_allclose(np.load("out.npz")["probabilities"], expected, atol=2e-3)
