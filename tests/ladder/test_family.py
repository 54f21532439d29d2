"""Combinators, convolutions, the Gamma model, no labels, and starting from an earlier model."""

import lightning as L
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lrframe
from lrframe_ladder import Ladder
from lrframe_ladder.combinators import AMLP, MLP, Vanilla
from lrframe_ladder.inputs import Inputs, Pool, distort
from lrframe_ladder.layers import make_layer

CONV = [{"conv": 8, "padding": "full"}, "pool", {"conv": 12, "stride": 2}, "mean"]


def fit(data, **options):
    L.seed_everything(0)
    model = Ladder(**{"steps": 60, "learning_rate": 0.02} | options)
    L.Trainer(logger=False, enable_checkpointing=False).fit(model, data)
    return model


def few(x, y, **options):
    return lrframe.SemiSupervisedDataModule(labeled=(x, y), n_labels=9, batch_size=20, **options)


def stripes(rows, shape=(13, 12)):
    """Images that are flat, or striped one way or the other, in any phase."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 3
    down, across = np.indices(shape[:2])
    waves = np.sin(np.stack([0 * down, down, across])[y] * 1.3 + rng.uniform(0, 6, (rows, 1, 1)))
    x = waves.reshape(rows, *shape[:2], *[1] * len(shape[2:])) * np.ones(shape)
    return (x + 0.1 * rng.normal(size=x.shape)).astype(np.float32), y


def test_the_vanilla_combinator_is_its_formula():
    torch.manual_seed(0)
    combinator, (z, u) = Vanilla(3), torch.randn(2, 5, 3)
    torch.testing.assert_close(combinator(z, u), z + z.sigmoid())
    torch.nn.init.normal_(combinator.weights)
    f, g = (a + b * z + c * u + d * z * u for a, b, c, d in combinator.weights)
    torch.testing.assert_close(combinator(z, u), f + g.sigmoid())


@pytest.mark.parametrize("kind", [MLP, AMLP])
def test_mlp_combinators_are_a_small_network_for_each_unit(kind):
    torch.manual_seed(0)
    combinator, (z, u) = kind(3, hidden=[4, 2], spread=1), torch.randn(2, 5, 3)
    h = torch.stack([u, z, u * z][: kind.arity], -1)[:, 2]
    for index, weight in enumerate(combinator.weights):
        h = (torch.nn.functional.leaky_relu(h, 0.1) if index else h) @ weight[:, :, 0, 2]
    torch.testing.assert_close(combinator(z, u)[:, 2], h[:, 0])


@given(
    st.tuples(st.integers(5, 9), st.integers(5, 9), st.integers(1, 3)),
    st.integers(1, 5),
    st.integers(1, 3),
    st.sampled_from(["valid", "same", "full"]),
)
def test_the_way_down_a_convolution_is_its_transpose(shape, kernel, stride, padding):
    layer = make_layer(shape, {"conv": 2, "kernel": kernel, "stride": stride, "padding": padding})
    x, z = torch.randn(2, *shape, requires_grad=True), torch.randn(2, *layer.above)
    (transposed,) = torch.autograd.grad(layer(x), x, z)
    torch.testing.assert_close(layer.down(z, layer.weight), transposed, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hidden": CONV, "denoising_weights": [1, 0.1, 0.1, 0.1, 0.1, 0.1], "combinator": "amlp"},
        {"hidden": CONV, "denoising_weights": [0.1] * 6, "tied": True, "combinator": "vanilla"},
        {"hidden": [*CONV[:2], {"conv": 3}], "head": "mean", "leak": 0.1, "scaling": "whiten"},
        {"encoder": "cnn", "encoder_options": {"widths": [8, 8], "grid": 1}},
    ],
    ids=["default", "full decoder", "tied", "mean head", "encoder"],
)
def test_each_network_learns_images_and_survives_saving(options):
    x, y = stripes(90, (13, 12, 3))
    model = fit(few(x, y), **({"augment": 0.3} | options))
    outputs = model.predict(x)
    assert (outputs["prediction"] == y).mean() > 0.85
    assert all(parameter.grad is not None for parameter in model.network.parameters())
    model.save("model.ckpt")
    alone = lrframe.load("model.ckpt").predict(x[7:8])["probabilities"]
    np.testing.assert_allclose(alone, outputs["probabilities"][7:8], atol=1e-4)


def test_the_decoder_ends_at_the_lowest_weight_and_may_share_the_encoders(blobs):
    def decoder(**options):
        network = fit(few(*blobs(30)), hidden=[8, 8], steps=1, **options).network
        return [rung.weight is not None for rung in network.rungs]

    assert decoder(denoising_weights=[0.5]) == [False]
    assert decoder(denoising_weights=[0, 1, 0, 1]) == [False, True, True]
    assert decoder(tied=True) == [False] * 4


def test_a_pretrained_encoder_keeps_its_statistics_and_is_fetched_once(monkeypatch):
    import timm

    published, fetched = timm.create_model("test_resnet", num_classes=0), []
    published.bn1.running_mean.fill_(0.25)
    fetch = "lrframe.nn.encoders.Timm._fetch"
    monkeypatch.setattr(fetch, lambda self: fetched.append(self.name) or published)
    options = {"encoder": "timm:test_resnet", "encoder_options": {"size": 32}, "steps": 3}
    fit(few(*stripes(30)), **options).save("model.ckpt")
    network = lrframe.load("model.ckpt").predictor.levels[0].layer.encoder.network
    assert fetched == ["test_resnet"]
    assert (network.bn1.running_mean == 0.25).all()
    assert 0 < (network.conv1[0].weight - published.conv1[0].weight).abs().max() < 0.01


@pytest.mark.parametrize("shape", [(24,), (3, 5, 6)])
def test_without_labels_it_embeds_and_denoises_in_the_users_units(blobs, shape):
    x, y = blobs(300, shape=shape)
    centres = np.stack([x[y == kind].mean(0) for kind in range(3)])[y]
    data = lrframe.UnlabeledDataModule(train=(100 * x + 7, y), batch_size=50)
    outputs = fit(data, hidden=[16, 4], steps=250).predict(100 * x + 7)
    left = (outputs["denoised"] - 7) / 100 - centres
    assert left.std() < 0.8 * (x - centres).std()
    distances = np.linalg.norm(outputs["embedding"][:, None] - outputs["embedding"][:3], axis=2)
    assert (distances.argmin(1) == y).mean() > 0.95


def test_training_starts_from_an_earlier_model_also_with_a_new_class(blobs):
    (x, y), names = blobs(90), np.array(["oak", "elm", "ash"])
    two = lrframe.SemiSupervisedDataModule(labeled=(x[y < 2], names[y[y < 2]]))
    earlier = fit(two, hidden=[8])
    earlier.save("two.ckpt")
    model = fit(few(x, names[y]), hidden=[8], start_from="two.ckpt", steps=1, learning_rate=0)
    (old, old_top), (new, new_top) = earlier.predictor.levels, model.predictor.levels
    torch.testing.assert_close(new.layer.weight, old.layer.weight)
    torch.testing.assert_close(new_top.layer.weight[1:], old_top.layer.weight)  # after ash
    torch.testing.assert_close(model.inputs.scale.offset, earlier.inputs.scale.offset)
    with pytest.raises(lrframe.UserError, match=r"has --model.hidden \[8\], but this run has"):
        fit(few(x, y), hidden=[9], start_from="two.ckpt")


def test_whitening_decorrelates():
    x = np.random.default_rng(0).normal(size=(2000, 8)) @ np.triu(np.ones((8, 8)))
    inputs = Inputs((8,), "whiten")
    inputs.fit(lrframe.Rows(x))
    before, after = (np.corrcoef(v.T) - np.eye(8) for v in (x, inputs(torch.tensor(x).float())))
    assert np.abs(after).mean() < 0.3 * np.abs(before).mean()


def test_corruptions_keep_what_they_should():
    torch.manual_seed(0)
    images = torch.rand(40, 9, 7, 3)
    flipped = distort(images, 40, strength=0, flip=True)
    same, mirrored = ((flipped - i).abs().amax((1, 2, 3)) < 1e-4 for i in (images, images.flip(2)))
    assert (same ^ mirrored).all()
    assert 10 < same.sum() < 30
    line = torch.arange(100.0)[:, None]
    assert set((Pool(line).neighbour(line, 100, among=3) - line)[1:-1, 0].tolist()) == {-1, 0, 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": ["pool"]}, "pool takes images"),
        ({"hidden": [0]}, "0 is no layer"),
        ({"augment": 1.0}, "augment and flip take images"),
        ({"combinator": "gauss"}, "gaussian"),
        ({"combinator_options": {"depth": 2}}, "combinator_options"),
        ({"encoder": "mlp", "denoising_weights": [1, 1, 1]}, "no decoder leads through"),
        ({"averaging": 2.0}, "averaging must be at least 0 and at most 1"),
    ],
)
def test_bad_options_are_named(blobs, options, message):
    with pytest.raises(lrframe.UserError, match=message):
        fit(few(*blobs(30)), **options)
