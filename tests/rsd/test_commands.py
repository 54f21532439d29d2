"""The adapter through the command: configs, data sets, ranks, resuming and bad files."""

import json
from pathlib import Path

import lightning as L
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.spatial.transform import Rotation

import lrframe
from lrframe import ReadOptions, UserError

HERE = ReadOptions(root=".")


def results(folder="run"):
    return json.loads(Path(folder, "results.json").read_text())


def predictions(folder):
    return lrframe.load(f"{folder}/model.ckpt").predict("test.npz")["prediction"]


def write_dsprites():
    """Squares whose side and corner follow the latents."""
    Path("dsprites").mkdir()
    latents, images = np.random.default_rng(0).random((20, 6)), np.zeros((20, 64, 64), np.uint8)
    latents[:, 2] = np.linspace(0.5, 1, 20)
    for image, (side, left, top) in zip(
        images, (latents[:, [2, 4, 5]] * 30).astype(int), strict=True
    ):
        image[top : top + side, left : left + side] = 1
    name = "dsprites/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
    np.savez_compressed(name, imgs=images, latents_values=latents, metadata=np.array({}))


def write_mpi3d():
    """Images whose red and green are the two rotations."""
    Path("mpi3d").mkdir()
    images = np.zeros((40, 40, 64, 64, 3), np.uint8)
    images[..., 0], images[..., 1] = np.indices((40, 40))[..., None, None]
    np.savez("mpi3d/real.npz", images=images.reshape(-1, 64, 64, 3))
    Path("mpi3d/mpi3d_realistic.npz").symlink_to("real.npz")


def write_biwi():
    """White heads on black, turned about the vertical by as many degrees as their sequence."""
    lens = "50 0 32 \n0 50 24 \n0 0 1 \n\n0 0 0 0 \n\n1 0 0 \n0 1 0 \n0 0 1 \n\n100 0 0 \n\n64 48\n"
    image = Image.new("RGB", (64, 48))
    image.paste("white", (27, 4, 57, 34))
    for sequence in (1, 7, 21, 22):
        folder = Path(f"biwi/hpdb/{sequence:02}")
        folder.mkdir(parents=True)
        (folder / "rgb.cal").write_text(lens)
        turn = Rotation.from_euler("y", sequence, degrees=True).as_matrix()
        pose = "".join(f"{a} {b} {c} \n" for a, b, c in turn) + "\n0 -50 500 \n"
        for frame in range(3, 8):
            image.save(folder / f"frame_{frame:05}_rgb.png")
            (folder / f"frame_{frame:05}_pose.txt").write_text(pose)


def write_spectra():
    x, y = np.random.default_rng(0).random((20, 30)), np.random.default_rng(1).random((20, 4))
    spectra = {"Xcal1": x, "Xcal2": x + 1, "Xtest2": x + 1}
    savemat("Data_Tablet.mat", spectra | {"ycal": y[:, 0], "ytest": y[:, 0]})
    corn = {"m5spec": x, "mp5spec": x + 1, "propvals": y}
    savemat("corn.mat", {name: {"data": values} for name, values in corn.items()})


@pytest.mark.parametrize("name", [n for n in lrframe.registry.configs() if n.startswith("rsd/")])
def test_every_config_runs(name, cli, small_run):
    published = {"rsd/dsprites": write_dsprites, "rsd/mpi3d": write_mpi3d, "rsd/biwi": write_biwi}
    published.get(name, write_spectra)()
    flags = ["--data.root", ".", "--trainer.max_steps", 2, "--run_dir", "run"]
    if name in (*published, "rsd/resnet18"):
        flags += ["--model.encoder", "timm:test_resnet", "--model.pretrained", "false"]
        flags += ["--model.encoder_options", "{size: 16}"]
    if name == "rsd/default":
        flags += ["--data.source", "source.npz", "--data.target", "target.npz"]
    elif name in ("rsd/sprites", "rsd/demo", "rsd/resnet18"):
        flags += ["--data.reader_options", "{rows: 40}"]
    result = cli("fit", "--config", name, *flags)
    assert result.status == 0, result.err
    assert np.isfinite(results()["scores"].popitem()[1]["mae"])
    drawn = {path.stem for path in Path("run/figures").iterdir()}
    assert {"predictions", "angles", "features"} <= drawn


def test_dsprites_labels_and_looks():
    write_dsprites()
    color, noisy = (lrframe.read(f"dsprites:{domain}", HERE) for domain in ("color", "noisy"))
    inside = color.tensor().numpy().any(3)
    corners = np.column_stack([inside.any(1).argmax(1), inside.any(2).argmax(1)])
    np.testing.assert_allclose(corners / 30, color.y[:, 1:], atol=1 / 30)
    np.testing.assert_allclose(inside.sum((1, 2)) ** 0.5 / 15 - 1, color.y[:, 0], atol=0.07)
    assert (noisy.tensor().numpy()[inside] == 255).all()
    assert noisy.tensor().numpy()[~inside].std() > 70
    with pytest.raises(UserError, match=r"scream\.jpg is missing"):
        lrframe.read("dsprites:scream", HERE)
    Image.new("RGB", (9, 9), "black").save("dsprites/scream.jpg")
    assert ((lrframe.read("dsprites:scream", HERE).tensor().numpy()[inside]) >= 127).all()
    held_out = lrframe.read("dsprites:color/test", HERE)
    assert len({*held_out.y[:, 0], *color.y[:, 0]}) == len(held_out) + len(color) == 20


def test_mpi3d_labels_follow_the_order_of_the_file():
    write_mpi3d()
    rows = lrframe.read("mpi3d:real/test", HERE)
    np.testing.assert_allclose(rows.tensor()[:, 0, 0, :2] / 39, rows.y, atol=1e-6)


def test_biwi_crops_heads_and_splits_by_sex():
    write_biwi()
    for domain, sequences in {"female": {1, 21}, "male": {7, 22}}.items():
        rows = lrframe.read(f"biwi:{domain}", HERE)
        assert {tuple(angles) for angles in rows.y.round(6)} == {(0, n, 0) for n in sequences}
        assert (rows.x == 255).all()


def test_sprites_are_seeded_and_lie_where_their_labels_say():
    def sprites(part, **options):
        return lrframe.read(f"sprites:{part}", ReadOptions(reader_options={"rows": 60, **options}))

    rows = sprites("color")
    np.testing.assert_array_equal(rows.x, sprites("color").x)
    for other in (sprites("color", seed=1), sprites("color/test"), sprites("noisy")):
        assert not np.isin(other.y, rows.y).any()
    mask = rows.x.any(3)
    for axis, column in ((1, 1), (2, 2)):
        centre = mask.sum(axis) @ (np.arange(32) + 0.5) / mask.sum((1, 2))
        np.testing.assert_allclose((centre - 8) / 16, rows.y[:, column], atol=0.07)
    assert np.corrcoef(mask.sum((1, 2)), rows.y[:, 0])[0, 1] > 0.85
    Image.new("RGB", (9, 9), "white").save("white.png")
    assert sprites("scream", backdrop="white.png").x[:, 0, 0].min() >= 127
    for part, options in (("colour", {}), ("color", {"row": 3}), ("scream", {"backdrop": "no"})):
        with pytest.raises(UserError, match=r"no part|no reader option|cannot be read"):
            sprites(part, **options)


def test_image_lists():
    Path("set/sub").mkdir(parents=True)
    for name, grey in {"a 1.png": 10, "sub/b.JPG": 200}.items():
        Image.new("L", (4, 4), grey).save(f"set/{name}")
    listed = Path("set/list.txt")
    listed.write_bytes(b"sub/b.JPG 1 2.5 3\r\n\r\na 1.png\t4 -5e-1 nan \r\n")
    rows = lrframe.read(listed, ReadOptions(label=["value2", "value1"]))
    assert rows.x[:, 0, 0].tolist() == [200, 10]
    assert rows.y.tolist() == [[2.5, 1], [-0.5, 4]]
    Path("bare.txt").write_text("a 1.png\n")
    assert lrframe.read("bare.txt", ReadOptions(reader_options={"folder": "set"})).y is None
    for text, message in {
        "a 1.png 1\na 1.png 1 2": "line 2 has 2 values",
        "c.png 1": "line 1: there is no file",
        "a 1.png one": "line 1 is not an image's path",
        "\n": "lists no images",
    }.items():
        listed.write_text(text)
        with pytest.raises(UserError, match=message):
            lrframe.read(listed)


def test_two_ranks_give_the_model_of_one(cli, process, small_run, instrument):
    np.savez("few.npz", **dict(zip("xy", instrument(5, 1, 7), strict=True)))
    fit = [*small_run, "--data.target_labeled", "few.npz", "--trainer.max_steps", 8]
    assert cli(*fit, "--run_dir", "one").status == 0
    result = process(*fit, "--run_dir", "two", "--trainer.devices", 2, "--trainer.strategy", "ddp")
    assert result.status == 0, result.err
    assert results("two")["facts"]["adapted"]
    np.testing.assert_allclose(
        *((predictions(n) - [5000, -3]) / [100, 0.1] for n in ("one", "two")), atol=2e-4
    )


class Crash(L.Callback):
    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 9:
            raise UserError("stopped for the test")


def test_a_resumed_run_is_the_unbroken_one(cli, small_run):
    assert cli(*small_run, "--run_dir", "whole").status == 0
    fit = [*small_run, "--run_dir", "broken", "--checkpoint_seconds", 0]
    assert "stopped for the test" in cli(*fit, "--trainer.callbacks", f"{__name__}.Crash").err
    assert "Carrying on from step" in cli(*fit).out
    np.testing.assert_array_equal(predictions("broken"), predictions("whole"))


def test_val_is_scored_as_the_source(cli, small_run):
    fit = [*small_run, "--data.val", "source.npz", "--trainer.max_steps", 80, "--run_dir", "run"]
    assert cli(*fit).status == 0
    assert results()["scores"]["val"]["mae"] == pytest.approx(
        results()["measures"]["source_mae"], 1e-3
    )
    assert pd.read_csv("run/metrics.csv")["val/mae"].min() < 25


def test_the_comparison_says_when_adapting_did_harm(cli, small_run, instrument):
    x, y = instrument(200, seed=5)
    for name in ("target", "test"):
        np.savez(name, x=x[y[:, 0] > 5050], y=y[y[:, 0] > 5050])
    flags = ["--model.adapt", "always", "--trainer.max_steps", 40, "--seeds", 1]
    result = cli("compare", *small_run[1:], *flags)
    assert "did harm" in result.out, result.err
    assert all(name in result.out for name in ("constant", "source_only", "statistics_only"))


def test_tables_are_matched_by_name_scored_by_output_and_exported(cli, instrument):
    names = [f"band {index}" for index in range(12)]
    lab, field = (
        pd.DataFrame(np.hstack(instrument(60, which, which)), columns=[*names, "fat", "ash"])
        for which in (0, 1)
    )
    fit = ["fit", "--config", "rsd/default", "--data.source", "lab.csv", "--run_dir", "run"]
    fit += ["--data.target", "field.csv", "--data.label", "[fat,ash]", "--trainer.max_steps", 5]
    for source, target, message in (
        (lab, field.drop(columns=names[3:5]), "'band 3', 'band 4'"),
        (lab.drop(columns="ash"), field, "'ash'"),
        (lab.assign(fat=lab.fat.mask(lab.index == 4)), field, "row 5 has no value"),
        (lab, field[field.columns[::-1]], ""),
    ):
        source.to_csv("lab.csv", index=False)
        target.to_csv("field.csv", index=False)
        result = cli(*fit)
        assert message in result.err
        assert bool(result.status) == bool(message) != Path("run").exists()
    model = ["--ckpt_path", "run/model.ckpt"]
    assert cli("predict", *model, "--input", "field.csv", "--output", "out.csv").status == 0
    out, scores = pd.read_csv("out.csv"), results()["scores"]["target"]
    each = {f"mae_{n}": (out[f"prediction_{n}"] - field[n]).abs().mean() for n in ("fat", "ash")}
    assert scores == pytest.approx({"mae": sum(each.values()), **each}, 1e-3)
    assert cli("export", *model, "--output", "model.pt2").status == 0


def test_images_are_exported_with_their_contrast(cli):
    fit = ["fit", "--config", "rsd/sprites", "--data.reader_options", "{rows: 40}"]
    assert cli(*fit, "--trainer.max_steps", 3, "--run_dir", "run").status == 0
    result = cli("export", "--ckpt_path", "run/model.ckpt", "--output", "model.onnx")
    assert result.status == 0, result.err
