"""The configs, runs and mistakes, through the command."""

import json
import os
import signal
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

import lrframe


class StopAfterThree(L.Callback):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 3:
            os.kill(os.getpid(), signal.SIGTERM)


def write_images(folder, images):
    Path(folder).mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(f"{folder}/{number}.png")


def write_song(path, seed, stems):
    """Two chords in turn, and a voice that glides over them."""
    time = np.arange(48_000) / 16_000
    pitch = np.where(time % 0.5 < 0.25, 220, 330)
    music = sum(np.sin(2 * np.pi * pitch * k * time) for k in (1, 2, 3)) / 10
    voice = np.sin(2 * np.pi * (1100 + 100 * seed + 300 * time) * time) / 5
    soundfile.write(path, np.c_[music, voice] if stems else music + voice, 16_000)
    return voice


def weights(path):
    return {k: v for k, v in torch.load(path)["state_dict"].items() if k != "_extra_state"}


def results(run="run"):
    return json.loads(Path(run, "results.json").read_text())


@pytest.fixture
def train(cli):
    def run(config, data, *flags):
        result = cli("fit", "--config", config, "--data.train", data, "--run_dir", "run", *flags)
        assert result.status == 0, result.err
        assert Path("run/figures/split.png").is_file()

    return run


@pytest.fixture(params=["default", "faces", "voice"])
def short_fit(request, sensors, shaken):
    """The arguments for six steps of each kind of training."""
    np.save("default.npy", sensors(90)[0]), np.save("faces.npy", shaken(9)[0])
    write_song("voice.wav", 0, stems=True)
    name, small = request.param, ["--model.rank", 6, "--data.batch_size", 7]
    data = ["--data.train", next(Path().glob(f"{name}.*")), "--save_outputs", "null"]
    return ["fit", "--config", f"rpca/{name}", *data, *small, "--trainer.max_steps", 6]


def test_every_config_has_a_test():
    names = {name for name in lrframe.registry.configs() if name.startswith("rpca/")}
    assert all(f'"{name}"' in Path(__file__).read_text() for name in names)


def test_default_on_a_table(cli, train, sensors):
    x, _, mask = sensors(300, columns=8, outliers=0.01)
    header = ",".join(["fault", *"abcdefgh"])
    np.savetxt("rows.csv", np.c_[mask.any(1), x], "%g", ",", header=header, comments="")
    train("rpca/default", "rows.csv", "--data.label", "fault", "--trainer.max_steps", 10)
    assert results()["scores"]["train"]["auroc"] > 0.99
    assert results()["facts"].keys() >= {"rank", "iterations", "converged", "certificate"}
    cli("predict", "--ckpt_path", "run/model.ckpt", "--input", "rows.csv", "--output", "out.csv")
    table = np.genfromtxt("out.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["low_rank_c"] + table["sparse_c"], x[:, 2], atol=0.3)


def test_demo_finds_the_discs(train):
    train("rpca/demo", "rpca_demo", "--trainer.max_steps", 10)
    scores = results()["scores"]["train"]
    assert scores["detection_rate"] > 0.95
    assert scores["false_alarm_rate"] < 0.05


def test_video_writes_background_foreground_and_masks_and_exports(cli, train):
    random = np.random.default_rng(0)
    scene = random.uniform(40, 160, (24, 48, 3))
    frames, truth = scene + random.normal(0, 2, (40, 24, 48, 3)), np.zeros((40, 24, 48), bool)
    for time in range(40):
        truth[time, 6:18, time : time + 8] = True
    frames[truth] = 250
    write_images("frames", frames)
    train("rpca/video", "frames")
    background, foreground, mask = (
        np.asarray(Image.open(f"run/outputs/{name}/21.png"))
        for name in ("background", "foreground", "masks")
    )
    assert abs(background - scene).mean() < 2
    assert ((mask > 0) == truth[21]).mean() > 0.98
    assert np.median(foreground[truth[21]]) == 250
    exported = cli("export", "--ckpt_path", "run/model.ckpt", "--output", "model.onnx")
    assert "agrees with predict" in exported.out, exported.err


def test_faces_writes_aligned_low_rank_and_outlier_images(train, shaken):
    images = shaken(16)[0]
    write_images("faces", images)
    train("rpca/faces", "faces", "--trainer.max_steps", 5)
    aligned, low_rank, outliers = (
        lrframe.read(f"run/outputs/{name}").tensor() for name in ("aligned", "low_rank", "outliers")
    )
    assert aligned.std(0).mean() < 0.3 * images.std(0).mean()
    assert (aligned - low_rank).abs().mean() < 2
    assert outliers.shape == images.shape


def test_voice_learns_from_stems_and_splits_a_new_song(cli, train):
    write_song("stems.flac", 0, stems=True)
    voice = write_song("new.wav", 1, stems=False)
    train("rpca/voice", "stems.flac", "--model.rank", 8, "--trainer.max_steps", 40)
    cli("predict", "--ckpt_path", "run/model.ckpt", "--input", "new.wav", "--output", "parts")
    assert np.std(soundfile.read("parts/voice.wav")[0] - voice) < 0.5 * voice.std()


def test_song_needs_no_stems(cli, train):
    voice = write_song("song.wav", 0, stems=False)
    assert "rpca/song" in cli("fit", "--config", "rpca/voice", "--data.train", "song.wav").err
    train("rpca/song", "song.wav", "--trainer.max_steps", 5)
    assert np.std(soundfile.read("run/outputs/voice.wav")[0] - voice) < 0.5 * voice.std()


def test_a_resumed_run_ends_as_an_unbroken_one(cli, short_fit):
    assert cli(*short_fit, "--run_dir", "whole").status == 0
    assert cli(*short_fit, "--run_dir", "run", "--trainer.callbacks=StopAfterThree").status == 143
    assert "Carrying on from step 3" in cli(*short_fit, "--run_dir", "run").out
    torch.testing.assert_close(
        weights("run/model.ckpt"), weights("whole/model.ckpt"), rtol=0, atol=0
    )


@pytest.mark.parametrize("short_fit", ["faces", "voice"], indirect=True)
def test_two_ranks_learn_what_one_does(cli, process, short_fit):
    flags = [*short_fit, "--trainer.accelerator", "cpu", "--trainer.log_every_n_steps", 1]
    cli(*flags, "--run_dir", "one")
    two = process(*flags, "--run_dir", "two", "--trainer.devices", 2, "--trainer.strategy", "ddp")
    assert two.status == 0, two.err
    losses = [
        np.genfromtxt(f"{run}/metrics.csv", delimiter=",", names=True)["trainloss"]
        for run in ("one", "two")
    ]
    np.testing.assert_allclose(*losses, rtol=2e-3)


def test_mistakes_name_their_cause_and_leave_nothing(cli, sensors, snapshot):
    x = sensors(30, columns=4)[0]
    np.save("x.npy", x)
    np.save("infinite.npy", np.where(x == x[2, 1], np.inf, x))
    Path("gap.csv").write_text("a,b,c\n" + "".join(f"{a},,{c}\n" for a, c in x[:, :2]))
    write_images("mixed", [np.zeros((8, 8)), np.zeros((8, 9))])
    before = snapshot()
    for data, flags, cause in [
        ("x.npy", ["--model.rank", 5], "rank=5 is impossible"),
        ("infinite.npy", [], "row 3, value 2 is inf"),
        ("gap.csv", [], "'b'"),
        ("mixed", [], "1.png has height and width (8, 9)"),
        ("mixed", ["--config", "rpca/video"], "1.png has height and width (8, 9)"),
        ("x.npy", ["--model.loss", "clean"], "--data.clean"),
        ("x.npy", ["--model.loss", "solver", "--data.clean", "x.npy"], "not use --data.clean"),
        ("x.npy", ["--model.loss", "alignment"], "pictures"),
        ("x.npy", ["--model.nonnegative", "true"], "is negative"),
        ("x.npy", ["--model.false_alarm_rate", 2], "false_alarm_rate"),
    ]:
        result = cli("fit", "--config", "rpca/default", "--data.train", data, *flags)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert snapshot() == before


def test_a_loaded_model_refuses_options_that_need_a_new_fit(fit, sensors):
    x = sensors(100)[0]
    fit(x).save("model.ckpt")
    assert not lrframe.load("model.ckpt", mask_threshold=50).predict(x)["mask"].any()
    with pytest.raises(lrframe.UserError, match="rank needs a new fit"):
        lrframe.load("model.ckpt", rank=2)
