"""What the adapter learns, through Python."""

import numpy as np
import pandas as pd
import pytest
import torch

import lrframe
from lrframe import Rows, UserError
from lrframe.nn import build_encoder
from lrframe_rsd import disturb, shift


def error(model, x, y):
    """The mean absolute error, in standard deviations of the labels."""
    return (abs(np.asarray(model.predict(x)["prediction"]) - y).mean(0) / [100, 0.1]).mean()


@pytest.mark.parametrize("alignment", ["rsd", "dare_gram", "mmd"])
def test_a_new_instrument_is_served_in_the_users_units(fit, instrument, alignment):
    model = fit(instrument(400), instrument(400, 1, 1)[0], alignment=alignment)
    assert error(model, *instrument(100, 1, 2)) < 0.2
    assert {"regression", "source_norm", "target_norm"} < set(model.terms)


def test_the_model_knows_which_domain_it_serves(fit, instrument):
    fit(instrument(400), instrument(400, 1, 1)[0]).save("model.ckpt")
    old, new = instrument(100, 0, 2), instrument(100, 1, 2)
    target, source = lrframe.load("model.ckpt"), lrframe.load("model.ckpt", domain="source")
    assert max(error(target, *new), error(source, *old)) < 0.2
    assert min(error(target, *old), error(source, *new)) > 0.5
    np.testing.assert_allclose(
        target.predict(new[0][:1])["prediction"], target.predict(new[0])["prediction"][:1], 1e-5
    )
    with pytest.raises(UserError, match="needs a new fit"):
        lrframe.load("model.ckpt", statistics="shared")


@pytest.mark.parametrize("statistics", ["per_domain", "shared"])
def test_the_loss_brings_the_subspaces_together(fit, instrument, statistics):
    source, (target, _) = instrument(200), instrument(200, 1, 1)
    target[:, :6] = np.random.default_rng(0).normal(size=(200, 6))
    models = [
        fit(source, target, statistics=statistics, alignment_weight=weight) for weight in (0, 0.1)
    ]
    apart, together = (model.measure(model.data)["subspace_distance"] for model in models)
    assert together < 0.7 * apart


def test_a_real_change_in_the_labels_is_kept(fit, instrument):
    x, y = instrument(400, seed=1)
    upper = y[:, 0] > 5000
    default, forced = (fit(instrument(400), x[upper], adapt=how) for how in ("auto", "always"))
    assert not default.facts["adapted"]
    assert error(default, x[upper], y[upper]) < 0.1 < 0.3 < error(forced, x[upper], y[upper])


@pytest.mark.parametrize("seed", range(4))
def test_only_another_instrument_counts_as_another_domain(instrument, seed):
    def adapts(source, target):
        share = shift.share_outside(Rows(*source), Rows(target))
        return shift.is_another_domain(share, min(len(source[0]), len(target)))

    (x, y), (new, labels) = instrument(120, 0, seed), instrument(120, 0, seed + 10)
    assert adapts((x, y), instrument(15, 1, seed + 10)[0])
    assert not adapts((x, y), new)
    assert not adapts((x[y[:, 0] < 5000], y[y[:, 0] < 5000]), new[labels[:, 0] > 5000])
    assert not adapts((x[:40].repeat(3, 0), y[:40].repeat(3, 0)), new[:40].repeat(3, 0))


def test_a_column_that_the_labels_ignore_is_no_reason_to_adapt(instrument):
    (x, y), (new, labels) = instrument(300), instrument(600, 0, 1)
    new, noise = new[labels[:, 0] > 5000], np.random.default_rng(0).normal
    for spread in (0, 1):
        source = np.column_stack([x, noise(20, spread, len(x))])
        target = np.column_stack([new, noise(26, spread, len(new))])
        assert not shift.decide(Rows(source, y), Rows(target), [])["adapted"]


def test_too_few_rows_to_decide_are_a_warning(instrument):
    with pytest.warns(UserWarning, match="4 rows cannot tell"):
        shift.decide(Rows(*instrument(100)), Rows(instrument(4, 1)[0]), [])


def test_another_mix_of_categories_keeps_its_effect(fit, instrument):
    def table(which, kinds):
        x, y = instrument(300, which, seed=which)
        kind = np.resize(kinds, len(x))
        frame = pd.DataFrame(x, columns=[f"c{i}" for i in range(12)]).assign(kind=kind)
        return frame, y + np.where(kind == "b", 1, 0)[:, None] * [500, 0]

    x, y = table(1, ["b"])
    model = fit(table(0, ["a", "b"]), x)
    assert model.facts["adapted"] and error(model, x, y) < 0.3


def test_a_wild_cell_a_blank_column_or_a_slip_in_a_label_spoils_nothing(fit, instrument):
    source, (x, y), test = instrument(300), instrument(300, 1, 1), instrument(100, 1, 2)
    wild, slipped = x.copy(), y[:10].copy()
    wild[5, 0], slipped[3] = -9999, 10 * slipped[3]
    assert error(fit(source, wild, (x[:10], slipped)), *test) < 0.2
    x[:, 3] = np.nan
    network = fit(source, x, steps=1).network
    assert network.target.scale.offset[3] == network.source.scale.offset[3]


def test_rows_whose_labels_train_are_not_scored(instrument):
    x, y = instrument(30, 1, 1)
    for few, scored in ((10, 20), (30, 0)):
        data = lrframe.SourceTargetDataModule(instrument(30), (x, y), (x[:few], y[:few]))
        data.setup("fit")
        splits = data.scoring_splits().values()
        assert sum(np.isfinite(rows.y[:, 0]).sum() for rows in splits) == scored


def test_labels_that_float32_would_flatten_are_refused(fit, instrument):
    x, y = instrument(30)
    with pytest.raises(UserError, match="Subtract a constant"):
        fit((x, 5e6 + y[:, 1].astype(float)), x)


@pytest.mark.parametrize("shape", [(30, 8), (5, 8)])
def test_windows_of_any_shape_may_have_a_channel_in_large_units(fit, shape):
    random = np.random.default_rng(0)
    y = random.normal(size=200)
    x = 0.1 * random.normal(size=(200, *shape))
    x[..., 0], x[..., 1] = x[..., 0] + y[:, None], 1e5 + 1e4 * x[..., 1]
    model = fit((x, y), x, encoder_options={"widths": [16]})
    assert abs(model.predict(x)["prediction"].ravel() - y).mean() < 0.2


def test_a_few_target_labels_mend_both_shifts_at_once(fit, instrument):
    x, y = instrument(400, 1, 1)
    x, y = x[y[:, 0] > 5000], y[y[:, 0] > 5000]
    without, helped = (fit(instrument(400), x, few) for few in (None, (x[:10], y[:10])))
    assert error(helped, x[10:], y[10:]) < 0.6 * error(without, x[10:], y[10:])


def test_source_only_sees_no_target_row_and_nothing_sees_target_labels(fit, instrument):
    source, (x, y) = instrument(50), instrument(50, 1, 1)

    def predictions(*splits, **options):
        return fit(source, *splits, steps=10, **options).predict(x)["prediction"]

    alone = predictions(x, adapt="never")
    np.testing.assert_array_equal(alone, predictions(-x[:3], (x, y), adapt="never"))
    np.testing.assert_array_equal(predictions((x, y)), predictions((x, -y)))
    assert not np.allclose(alone, predictions(x))


@pytest.mark.parametrize("precision", [32, "bf16-mixed"])
def test_awkward_tables_give_finite_predictions(fit, instrument, precision):
    (x, y), (target, _) = instrument(8), instrument(3, 1)
    x[:, 0], x[::2, 1], x[:, 2], y[:, 1], target[:, 3] = 1, np.nan, np.nan, 7, np.nan
    source = x.repeat(5, 0), y.repeat(5, 0)
    model = fit(source, target, None, 1000, precision, adapt="always", steps=20)
    predicted = model.predict(target)["prediction"]
    assert np.isfinite(predicted).all()
    assert (predicted[:, 1] == 7).all()
    target[:, 0] = 1e6  # a column that the source says nothing about
    np.testing.assert_array_equal(model.predict(target)["prediction"], predicted)


@pytest.mark.parametrize("turned", [False, True])
def test_windows_are_scaled_by_channel(fit, turned):
    def windows(seed, gain, offset):
        random = np.random.default_rng(seed)
        size, phase = random.uniform(1, 3, (2, 200, 1, 1))
        x = size * np.sin(np.arange(32)[:, None] + 3 * phase + [0, 1]) * gain + offset
        return x.swapaxes(1, 2) if turned else x, size.ravel()

    x, y = windows(1, [1000, 0.01], [5, -5])
    model = fit(windows(0, 1, 0), x, encoder_options={"widths": [16, 16], "grid": 2})
    assert abs(model.predict(x)["prediction"].ravel() - y).mean() < 0.15


@pytest.mark.parametrize("shape", [(40,), (9, 9), (9, 9, 3)])
def test_contrast_is_blind_to_brightness_and_polarity(shape):
    x = torch.rand(4, *shape, generator=torch.Generator().manual_seed(0))
    encoder = build_encoder("cnn", shape, hidden=[7], contrast=True).eval()
    assert encoder(x).shape == (4, encoder.out_features) == (4, 7)
    torch.testing.assert_close(encoder(5 - 3 * x), encoder(x))
    assert not torch.allclose(encoder(x.flip(1)), encoder(x))
    assert encoder(0 * x).isfinite().all()


@pytest.mark.parametrize("shape", [(16, 24), (16, 24, 3), (3, 16, 24)])
def test_jitter_is_smooth_and_the_same_on_any_number_of_ranks(shape, monkeypatch):
    x = torch.ones(6, *shape)
    torch.manual_seed(0)
    whole = disturb.with_jitter(x, 6, 1)
    assert (x == 1).all()
    assert 0 < whole.diff(dim=2).abs().mean() < 0.2 * whole.diff(dim=0).abs().mean()
    monkeypatch.setattr(lrframe.distributed, "shard", lambda rows: slice(4, 6))
    torch.manual_seed(0)
    torch.testing.assert_close(disturb.with_jitter(x[4:], 6, 1), whole[4:])


def test_as_an_estimator_rows_without_labels_are_the_target(instrument):
    (x, y), (new, labels) = instrument(200), instrument(200, 1, 1)
    estimator = lrframe.Estimator("RSDAdapter", encoder_options={"widths": [24]}, steps=150)
    estimator.fit(np.vstack([x, new]), np.vstack([y, np.nan * labels]))
    assert estimator.score(new, labels) > 0.9


@pytest.mark.parametrize("encoder", ["timm:resnet10t", "torchvision:shufflenet_v2_x0_5"])
def test_published_models_share_weights_and_not_statistics(fit, encoder):
    x = np.random.default_rng(0).random((8, 8, 8, 3))
    options = {"encoder": encoder, "encoder_options": {"size": 16}, "pretrained": False}
    model = fit((x, x.mean((1, 2))), x**4, adapt="always", steps=2, **options)
    model.save("model.ckpt")
    loaded = lrframe.load("model.ckpt")
    np.testing.assert_array_equal(loaded.predict(x)["prediction"], model.predict(x)["prediction"])
    source, target = loaded.branch("source"), loaded.branch("target")
    assert all(a is b for a, b in zip(source.parameters(), target.parameters(), strict=True))
    assert not all(map(torch.equal, source.encoder.buffers(), target.encoder.buffers()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adapt": "yes"}, "adapt must be one of"),
        ({"alignment": "rds"}, "no alignment 'rds'"),
        ({"alignment_weight": -1}, "alignment_weight must be"),
        ({"alignment_options": {"rnak": 3}}, "alignment_options.*rnak"),
        ({"alignment_options": {"rank": 0}}, "rank must be"),
        ({"alignment": "dare_gram", "alignment_options": {"share": 2}}, "share must be"),
        ({"encoder_options": {"width": 3}}, "options.*width.*of the encoder"),
        ({"encoder_options": {"widths": [1]}}, "at least 2 features"),
        ({"encoder": "timm:resnet18", "encoder_options": {}}, "not images"),
        ({"jitter": 1}, "jitter is for images"),
        ({"batch_size": 1}, "at least 2 rows"),
    ],
)
def test_bad_options_are_named(fit, instrument, options, message):
    with pytest.raises(UserError, match=message):
        fit(instrument(20), instrument(20, 1)[0], **options)
