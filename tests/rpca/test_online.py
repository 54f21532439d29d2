"""Updating the dictionary while predicting."""

import numpy as np
import pytest
import torch

import lrframe
from lrframe_rpca.online import RunningSums

UPDATES = ["closed_form", "recursive"]


@pytest.fixture(scope="module")
def saved(fit, sensors, tmp_path_factory):
    path = tmp_path_factory.mktemp("online") / "model.ckpt"
    fit(sensors(200)[0], steps=20).save(path)
    return path


def test_both_updates_solve_the_papers_equation():
    torch.manual_seed(0)
    codes, cleaned, ridge = torch.randn(9, 3), torch.randn(9, 5), torch.full((3,), 0.5)
    sums, atoms = RunningSums(), torch.zeros(3, 5)
    sums.start(torch.zeros(1, 3), atoms, ridge)
    sums.add(codes[:4], cleaned[:4], 0.9)
    sums.add(codes[4:], cleaned[4:], 0.9)
    a, b = torch.zeros(3, 3), torch.zeros(3, 5)
    for s, y in zip(codes, cleaned, strict=True):
        a, b = 0.9 * a + s.outer(s), 0.9 * b + s.outer(y)
    wanted = torch.linalg.solve(a + 0.5 * torch.eye(3), b)
    torch.testing.assert_close(sums.solve(atoms, ridge, False, False), wanted)
    for _ in range(50):
        atoms = sums.solve(atoms, ridge, True, False)
    torch.testing.assert_close(atoms, wanted)


def test_scoring_alone_changes_nothing(saved, sensors):
    model, x = lrframe.load(saved), sensors(30, seed=1)[0]
    np.testing.assert_array_equal(model.predict(x)["score"], model.predict(x)["score"])


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("update", UPDATES)
def test_no_row_sees_a_later_one_and_state_carries_on(saved, sensors, update, every):
    x, options = sensors(30, seed=1)[0], {"update": update, "update_every": every}
    whole = lrframe.load(saved, **options).predict(x)["low_rank"]
    model = lrframe.load(saved, **options)
    singly = [model.predict(row[None])["low_rank"] for row in x[:13]]
    model.save("later.ckpt")
    rest = lrframe.load("later.ckpt").predict(x[13:])["low_rank"]
    np.testing.assert_allclose(np.concatenate([*singly, rest]), whole, atol=1e-3)
    assert abs(whole - lrframe.load(saved).predict(x)["low_rank"]).max() > 3e-3


@pytest.mark.parametrize("update", UPDATES)
def test_updates_follow_a_drift_and_still_find_outliers(saved, sensors, update):
    x, clean, mask = sensors(600, seed=1, outliers=0.005)
    gains = 1 + np.linspace(0, 1, 600)[:, None] * np.linspace(-0.4, 0.4, 20)
    frozen = lrframe.load(saved).predict(x * gains)
    moving = lrframe.load(saved, update=update, forgetting=0.97).predict(x * gains)
    errors = [abs(found["low_rank"] - clean * gains)[-100:].mean() for found in (frozen, moving)]
    assert errors[1] < 0.5 * errors[0]
    assert moving["alarm"][mask.any(1)].all()
    assert moving["alarm"][~mask.any(1)].mean() < 0.4 * frozen["alarm"][~mask.any(1)].mean()


def test_a_long_quiet_spell_does_not_kill_the_dictionary(saved, sensors):
    model = lrframe.load(saved, update="closed_form", forgetting=0.95)
    model.predict(np.zeros((400, 20)))
    x, clean, _ = sensors(500, seed=1)
    assert abs(model.predict(x)["low_rank"] - clean)[-50:].mean() < 0.1


def test_the_command_saves_the_updated_model(cli, saved, sensors):
    x = sensors(20, seed=1)[0]
    np.save("a.npy", x[:10]), np.save("b.npy", x[10:])
    first = ["--input", "a.npy", "--output", "a.npz", "--model.update", "recursive"]
    assert cli("predict", "--ckpt_path", saved, *first, "--save_model", "next.ckpt").status == 0
    cli("predict", "--ckpt_path", "next.ckpt", "--input", "b.npy", "--output", "b.npz")
    whole = lrframe.load(saved, update="recursive").predict(x)["score"]
    np.testing.assert_allclose(np.load("b.npz")["score"], whole[10:], rtol=1e-4)
