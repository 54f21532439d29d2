"""What the defaults make of rows of measurements."""

import numpy as np
import pytest
import torch

import lrframe


def test_new_rows_are_split_and_gaps_filled(fit, sensors):
    (x, _, _), (new, clean, mask) = sensors(500), sensors(300, seed=1)
    x[::7, 2] = np.nan
    gaps = np.random.default_rng(0).random(new.shape) < 0.1
    model = fit(x, steps=20)
    outputs = model.predict(np.where(gaps, np.nan, new))
    assert (model.facts["rank"], model.facts["split"]) == (3, "ok")
    assert abs(outputs["low_rank"] - clean)[gaps | mask].mean() < 0.05
    assert (outputs["mask"] == mask & ~gaps).mean() > 0.998
    assert not outputs["sparse"][gaps].any()
    np.testing.assert_allclose(outputs["sparse"][mask & ~gaps], (new - clean)[mask & ~gaps], 0.1)


def test_units_and_a_constant_column_do_not_matter(fit, sensors):
    x, units = sensors(300)[0], np.logspace(-8, 8, 20)
    other = np.c_[(x + 30) * units, np.full(300, 5.0)]
    plain, scaled = fit(x).predict(x), fit(other).predict(other)
    np.testing.assert_allclose(
        scaled["low_rank"][:, :20] / units - 30, plain["low_rank"], atol=0.02
    )
    assert (scaled["low_rank"][:, 20] == 5).all()
    assert (scaled["mask"][:, :20] == plain["mask"]).mean() > 0.999


def test_a_noisy_column_gets_no_atom_and_still_shows_its_outliers(fit, sensors):
    x = np.c_[sensors(600, noise=0.005)[0], np.random.default_rng(1).normal(size=(600, 3))]
    x[5, 21] = 12
    model = fit(x)
    mask = model.predict(x)["mask"][:, 20:]
    assert model.facts["rank"] == 3
    assert mask[5, 1]
    assert mask.sum() <= 3


@pytest.mark.parametrize("tails", [4, 1000])
@pytest.mark.parametrize("outliers", [0, 0.03])
def test_the_false_alarm_rate_is_met(fit, sensors, tails, outliers):
    noise = 0.05 * np.random.default_rng(2).standard_t(tails, (2, 3000, 20))
    fit(sensors(3000, noise=0, outliers=outliers)[0] + noise[0]).save("model.ckpt")
    new, _, mask = sensors(3000, seed=1, noise=0, outliers=0.005)
    for rate in (0.01, 0.1):
        alarm = lrframe.load("model.ckpt", false_alarm_rate=rate).predict(new + noise[1])["alarm"]
        assert 0.4 * rate < alarm[~mask.any(1)].mean() < 1.7 * rate
        assert alarm[mask.any(1)].all()


def test_an_empty_row_has_finite_outputs(fit, sensors):
    outputs = fit(sensors(100)[0], steps=3).predict(np.full((1, 20), np.nan))
    assert all(np.isfinite(values).all() for values in outputs.values())


def test_trivial_splits_are_reported_with_the_option_to_change(fit, sensors):
    noise = np.random.default_rng(0).normal(size=(300, 20))
    for x, options, message in [
        (sensors(2000, outliers=0)[0], {}, "nothing is sparse.*--model.mask_threshold"),
        (sensors(300)[0], {"mask_threshold": 1e-4}, "everything is sparse.*--model.mask_threshold"),
        (noise, {}, "nothing is low-rank.*--model.rank_weight"),
    ]:
        with pytest.warns(UserWarning, match=message):
            assert fit(x, steps=2, **options).facts["split"] != "ok"


def test_the_measures_rank_the_baselines(fit, sensors):
    x = sensors(300)[0]
    model = fit(x, steps=30)
    others = {name: fit(x, **options) for name, options in model.baselines().items()}
    found = {name: other.measure(other.data) for name, other in others.items()}
    for name, value in model.measure(model.data).items():
        assert value == pytest.approx(found["exact"][name], rel=0.01)
        assert value < min(found["pca"][name], found["untrained"][name])


def test_the_exported_graph_gives_what_predict_does(fit, sensors):
    model, x = fit(sensors(200)[0], steps=5).eval(), sensors(40, seed=1)[0]
    x[::3, 4] = np.nan
    rows, free = torch.tensor(x).float(), ({0: torch.export.Dim("rows")},)
    traced = torch.export.export(model.exported(), (rows[:5],), dynamic_shapes=free).module()
    found = traced(rows)
    for name, values in model.predict(x).items():
        np.testing.assert_allclose(found[name].detach(), values, rtol=1e-3, atol=1e-3)


def test_export_refuses_what_it_cannot_freeze(fit, sensors, shaken):
    with pytest.raises(lrframe.UserError, match=r"--model\.update"):
        fit(sensors(50)[0], update="recursive").exported()
    with pytest.raises(lrframe.UserError, match=r"--model\.loss alignment"):
        fit(shaken(6)[0], loss="alignment").exported()
