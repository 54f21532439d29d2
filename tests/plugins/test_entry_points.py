"""Other packages' entry points: sound ones, broken ones and clashing ones."""

from pathlib import Path

import numpy as np
import pytest
import torch

import lrframe
from lrframe import registry
from tests.plugins.others import Mean

HOME = "tests.plugins.others"
SHORT = ["--trainer.max_steps=40", "--trainer.accelerator=cpu", "--run_dir=run"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package's metadata on the path, as pip would. Takes entries by group."""

    def forget():
        registry._entries.cache_clear()
        registry.configs.cache_clear()

    def install(package, **groups):
        (info := tmp_path / package / f"{package}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        sections = [f"[lrframe.{group}]\n{entries}\n" for group, entries in groups.items()]
        (info / "entry_points.txt").write_text("".join(sections))
        monkeypatch.syspath_prepend(info.parent)
        forget()
        return info.parent

    yield install
    forget()


def shelve(name, text):
    (path := Path("shelf", f"{name}.yaml")).parent.mkdir(parents=True)
    path.write_text(text)


def test_a_data_module_reader_data_set_and_config(install, cli):
    install(
        "extra",
        datamodules=f"FirstRows = {HOME}:FirstRows",
        readers=f"lines = {HOME}:read_lines",
        datasets=f"rings = {HOME}:rings",
        configs=f"extra = {HOME}:configs",
    )
    shelve("extra/small", "# A small one\nmodel: Ladder\ndata: {class_path: FirstRows, most: 12}\n")
    listed = cli("list")
    assert all(name in listed.out for name in ("FirstRows", "lines", "rings", "A small one"))
    assert not listed.err
    np.savetxt("new.lines", [[0, -3, 0, 0], [1, 3, 0, 0]])
    fitted = cli("fit", "--config=extra/small", "--data.labeled=rings:a", *SHORT)
    assert "12 labeled" in fitted.out, fitted.err
    assert "error 0" in cli("test", "--ckpt_path=run/model.ckpt", "--data.test=new.lines").out
    assert lrframe.load("run/model.ckpt").predict("new.lines")["prediction"].tolist() == [0, 1]


@pytest.mark.parametrize("code", ["import absent_module", "1 / 0", "def (", "raise SystemExit(3)"])
def test_a_broken_plugin_is_named_and_stops_nothing_else(install, cli, small_fit, code):
    place = install("wreck", methods="Wreck = wreck:Wreck", configs="wreck = wreck:configs")
    (place / "wreck.py").write_text(code)
    listed = cli("list")
    assert listed.status == 0 and "ladder/demo" in listed.out
    assert "warning: the method 'Wreck' of the package 'wreck' cannot be loaded" in listed.err
    assert "warning: the config 'wreck' of the package 'wreck'" in listed.err
    assert cli(*small_fit, "--trainer.max_steps=1").status == 0
    used = cli("fit", "--model=Wreck")
    assert used.status == 2 and "package 'wreck' cannot be loaded" in used.err


def test_two_plugins_with_one_name(install, cli):
    install("copy", methods=f"Ladder = {HOME}:Mean", configs=f"lrframe = {HOME}:configs")
    shelve("rpca/demo", "model: RPCAEncoder")
    listed = cli("list")
    assert listed.status == 0 and listed.err.count("by the packages 'copy', 'lrframe'") == 2
    for flag, kind in {"--config=ladder/demo": "method", "--config=rpca/demo": "config"}.items():
        used = cli("fit", flag)
        assert used.status == 2 and f"the {kind} name" in used.err and "'copy'" in used.err
    assert cli("fit", "--config=dscnet/demo", "--print_config").status == 0


def test_an_entry_of_the_wrong_kind(install, cli):
    install("odd", methods=f"Odd = {HOME}:rings", datamodules=f"Fives = {HOME}:Fives")
    assert "is no LightningModule" in cli("fit", "--model=Odd").err
    assert "needs a subclass of lrframe.Data" in cli("fit", "--model=Ladder", "--data=Fives").err


@pytest.mark.parametrize(
    "flags",
    [["--model=Mean", "--data.train=x.npy"], ["--model=Mean", "--data=Fives"], ["--model=Own"]],
)
def test_a_plain_lightning_module_trains_and_carries_on(install, cli, flags):
    methods = f"Mean = {HOME}:Mean\nOwn = {HOME}:MeanOfFives"
    install("plain", methods=methods, datamodules=f"Fives = {HOME}:Fives")
    np.save("x.npy", np.full((20, 3), 5.0))
    fit = ["fit", *flags, *SHORT, "--trainer.log_every_n_steps=1"]
    first = cli(*fit, "--trainer.max_steps=5")
    assert first.status == 0, first.err
    assert Mean.load_from_checkpoint("run/model.ckpt").mean.max() < 4
    assert cli("fit", "--config=run/config.yaml", *SHORT).status == 0
    assert torch.allclose(Mean.load_from_checkpoint("run/model.ckpt").mean, torch.tensor(5.0), 1e-3)
    assert len(Path("run/metrics.csv").read_text().splitlines()) == 41
    assert "--model.rate was 0.3, now 0.1" in cli(*fit, "--model.rate=0.1").err
    assert "make it a subclass of lrframe.Method" in cli("compare", *flags).err
