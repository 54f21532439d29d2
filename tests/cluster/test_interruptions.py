"""Real signals, full disks and damaged files."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import lrframe
from benchmarks.core.soak import logged, soak


def test_sigkill_at_any_moment_loses_nothing(jobs, method, tmp_path):
    struck, differing = soak(jobs[method], tmp_path, kills=3, steps=40)
    assert len(struck) >= 2
    assert differing == []


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)], ids=["one", "all"]
)
def test_a_signal_saves_and_ends_every_rank(small_fit, send, number):
    flags = ["--trainer.devices=2", "--trainer.max_steps=1000000"]
    command = [sys.executable, "-m", "lrframe", *map(str, small_fit), *flags]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as fit:
        try:
            while fit.poll() is None and (step := logged(Path("run"))) < 15:
                time.sleep(0.05)
            send(fit.pid, number)
            _, errors = fit.communicate(timeout=60)  # the pipe stays open while any rank lives
        finally:
            if fit.poll() is None:
                os.killpg(fit.pid, signal.SIGKILL)
    assert (fit.returncode, "Traceback" in errors) == (128 + number, False), errors
    assert torch.load("run/last.ckpt")["global_step"] >= step


def test_a_full_disk_is_an_error_and_the_last_checkpoint_stays(cli, small_fit):
    cli(*small_fit)
    saved, limits = Path("run/last.ckpt").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        result = cli(*small_fit, "--trainer.max_steps", 40)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 1
    assert "cannot write run/last.ckpt: File too large" in result.err
    assert Path("run/last.ckpt").read_bytes() == saved
    assert "Carrying on from step 30" in cli(*small_fit, "--trainer.max_steps", 40).out


def test_one_flipped_bit_among_the_weights_is_noticed(cli, small_fit):
    cli(*small_fit)
    weights = (
        lrframe.load("run/model.ckpt").network.levels[0].layer.weight.detach().numpy().tobytes()
    )
    for name in ("run/model.ckpt", "run/last.ckpt"):
        contents = bytearray(Path(name).read_bytes())
        contents[contents.index(weights)] ^= 1
        Path(name).write_bytes(contents)
    assert "run/model.ckpt is damaged" in cli("test", "--ckpt_path", "run/model.ckpt").err
    assert "run/last.ckpt is damaged" in cli(*small_fit).err
