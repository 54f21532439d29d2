"""DSCNet from Python: what it finds, what it says of new rows, and awkward data."""

import numpy as np
import pandas as pd
import pytest
import torch

import lrframe
from lrframe_dscnet import DSCNet
from lrframe_dscnet.scores import agreement

DENSE = {"self_expression": "dense"}
SUBSPACE = {"affinity": "subspace", "subspace_dimension": 3, "keep_mass": 0.5}


def accuracy(clusters, y):
    return agreement(clusters, y)["accuracy"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"autoencoder": "none"},
        {"autoencoder": "mlp", "widths": [64, 32], "pretrain_steps": 100},
        DENSE,
        DENSE | {"penalty": "l1"},
        DENSE | SUBSPACE,
        DENSE | {"coefficient_start": 0.0, "finetune_steps": 60},
        SUBSPACE,
    ],
    ids=str,
)
def test_finds_subspaces_and_places_new_rows(fit, subspaces, options):
    (x, y), (new, truth) = subspaces(240), subspaces(60, seed=1)
    model = fit(x, **options)
    np.testing.assert_array_equal(model.predict(x)["prediction"], model.clusters)
    both = np.concatenate([model.clusters, model.predict(new)["prediction"]])
    assert accuracy(both, np.concatenate([y, truth])) > 0.97


def test_kmeans_is_a_baseline_that_subspaces_defeat(fit, subspaces, blobs):
    kmeans = DSCNet().baselines()["kmeans"]
    (x, y), (round_x, round_y) = subspaces(240), blobs(90)
    assert accuracy(fit(x, **kmeans).clusters, y) < 0.7
    assert accuracy(fit(round_x, **kmeans).clusters, round_y) == 1


def test_the_dense_loss_is_the_papers(fit, subspaces):
    options = {"penalty_weight": 0.3, "reconstruction_weight": 2.0, "learning_rate": 1e-12}
    for penalty in ("l1", "l2"):
        model = fit(subspaces(30)[0], **DENSE, **options, penalty=penalty, coefficient_start=0.02)
        x = model.front(torch.from_numpy(subspaces(30)[0]))
        z, c = model.network.encode(x)[0], torch.full((30, 30), 0.02)
        size = c.fill_diagonal_(0).abs().sum() if penalty == "l1" else c.square().sum()
        errors = 2 * (x - model.network.decode(c @ z)).square().sum() + (z - c @ z).square().sum()
        assert model.terms["loss"] == pytest.approx((errors + 0.3 * size).item() / 30, rel=1e-4)


@pytest.mark.parametrize("options", [{}, DENSE], ids=str)
def test_finetuning_lowers_the_loss(fit, subspaces, options):
    x = subspaces(90, noise=1.0)[0]
    first, last = (fit(x, **options, finetune_steps=steps).terms["loss"] for steps in (1, 60))
    assert last < 0.9 * first


@pytest.mark.parametrize("shape", [(12, 11), (12, 11, 3)])
@pytest.mark.parametrize("options", [{}, {"autoencoder": "conv", "pretrain_steps": 20}], ids=str)
def test_pixel_scale_and_row_order_do_not_matter(fit, stripes, shape, options):
    x, y = stripes(90, shape=shape)
    order = np.argsort(y)
    assert accuracy(fit(x, **options).clusters, y) == 1
    assert accuracy(fit(x[order] / 255, **options).clusters, y[order]) == 1


def test_columns_in_unlike_units_count_alike(fit, blobs):
    x, y = blobs(150, shape=(6,))
    x[:, 0] = np.random.default_rng(0).normal(0, 1e4, len(x))
    assert accuracy(fit(x).clusters, y) == 1
    assert accuracy(fit(x, standardize=False).clusters, y) < 0.7


def test_the_seed_decides_the_result(fit, subspaces, monkeypatch):
    def residuals(seed):
        monkeypatch.setenv("PL_GLOBAL_SEED", str(seed))
        return fit(subspaces(150)[0]).predict(subspaces(9, seed=1)[0])["residual"]

    assert (residuals(1) == residuals(1)).all()
    assert (residuals(1) != residuals(2)).any()


def test_rows_from_no_cluster_are_novel(fit, subspaces):
    x, y = subspaces(800, clusters=4)
    model = fit(x[:600][y[:600] < 3])
    novel = model.predict(x[600:])["novel"]
    assert novel[y[600:] == 3].all()
    assert novel[y[600:] < 3].mean() < 0.08


@pytest.mark.parametrize("clusters", [2, 5, 9])
def test_the_number_of_clusters_is_estimated_and_said(fit, subspaces, clusters):
    x, y = subspaces(80 * clusters, clusters=clusters)
    with pytest.warns(UserWarning, match=f"estimated {clusters} clusters"):
        model = fit(x, None)
    assert model.facts["n_clusters_estimated"]
    assert accuracy(model.clusters, y) > 0.97


@pytest.mark.parametrize("options", [{}, DENSE], ids=str)
def test_a_saved_model_clusters_again_without_training(fit, subspaces, options):
    x, y = subspaces(320, clusters=4)
    model = fit(x, 2, **options)
    model.save("model.ckpt")
    for name, values in lrframe.load("model.ckpt").predict(x).items():
        np.testing.assert_allclose(values, model.predict(x)[name], atol=1e-6)
    again = lrframe.load("model.ckpt", n_clusters=4, **(SUBSPACE if options else {"neighbors": 8}))
    assert accuracy(again.predict(x)["prediction"], y) > 0.97
    with pytest.raises(lrframe.UserError, match="learning_rate needs a new fit"):
        lrframe.load("model.ckpt", learning_rate=0.1)
    with pytest.raises(lrframe.UserError, match="320 rows cannot form 400 clusters"):
        lrframe.load("model.ckpt", n_clusters=400)


@pytest.mark.parametrize("options", [{}, DENSE | {"center": False}, DENSE | SUBSPACE], ids=str)
def test_repeated_rows_and_blank_images_cluster(fit, stripes, options):
    x, y = stripes(60)
    x = np.concatenate([x.repeat(8, axis=0), np.zeros_like(x[:10])])
    model = fit(x, **options)
    assert accuracy(model.clusters[:-10], y.repeat(8)) == 1
    assert len(set(model.clusters[-10:])) == 1
    assert np.isfinite(model.predict(x)["residual"]).all()


@pytest.mark.parametrize("different", [1, 2])
@pytest.mark.parametrize("options", [{}, DENSE | SUBSPACE], ids=str)
def test_fewer_different_rows_than_clusters(fit, stripes, different, options):
    x = stripes(different)[0].repeat(10, axis=0)
    with pytest.warns(UserWarning, match=f"only {different} rows differ"):
        model = fit(x, **options)
    assert accuracy(model.predict(x)["prediction"], np.arange(different).repeat(10)) == 1


def test_a_graph_in_more_pieces_than_clusters_joins_the_near_ones(fit):
    random, y = np.random.default_rng(0), np.arange(600) % 12
    centres = 5 * random.normal(size=(3, 8))[np.arange(12) % 3] + random.normal(size=(12, 8))
    assert accuracy(fit(centres[y] + random.normal(0, 0.02, (600, 8))).clusters, y % 3) == 1


@pytest.mark.parametrize("options", [{"widths": [1, 1, 8], "pretrain_rate": 300}, {"widths": [1]}])
def test_a_collapsed_autoencoder_is_an_error(fit, subspaces, options):
    with pytest.raises(lrframe.UserError, match="collapsed"):
        fit(subspaces(60)[0], autoencoder="mlp", pretrain_steps=30, **options)


def test_training_on_changed_rows_is_refused(fit, subspaces):
    x = subspaces(60)[0]
    with pytest.raises(lrframe.UserError, match="not those that this DSCNet was trained on"):
        fit(x[::-1], model=fit(x, **DENSE))


def test_a_pretrained_encoder_stays_frozen_and_is_saved(fit, stripes, monkeypatch):
    timm = pytest.importorskip("timm")
    make, published = timm.create_model, timm.create_model("test_resnet", num_classes=0)

    def create(name, pretrained=False, **options):
        return published if pretrained else make(name, **options)

    monkeypatch.setattr(timm, "create_model", create)
    x = stripes(30)[0]
    model = fit(x, features="timm:test_resnet", feature_options={"size": 32})
    torch.testing.assert_close(model.front.encoder.network.state_dict(), published.state_dict())
    model.save("model.ckpt")
    published = None  # loading must not ask for it
    np.testing.assert_array_equal(
        lrframe.load("model.ckpt").predict(x)["prediction"], model.clusters
    )


def test_a_tables_examples_are_drawn_on_one_scale_under_its_column_names(fit, blobs):
    table = pd.DataFrame(blobs(60, shape=(3,))[0] * [1, 1, 1e4], columns=["a", "$b^$", "c"])
    model = fit(table)
    figure = model.figures(model.data)["examples"]
    figure.savefig("examples.png")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["a", "$b^$", "c"]
    assert max(map(abs, figure.axes[0].get_ylim())) < 5
