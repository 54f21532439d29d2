"""The shared network parts."""

import numpy as np
import pytest
import torch

from lrframe import Rows, UserError, distributed
from lrframe.nn import GlobalBatchNorm, Scale, build_encoder, channels_first, linear


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("mlp", (3, 2), {"widths": [4, 5]}),
        ("cnn", (50,), {}),
        ("cnn", (7, 9), {}),
        ("cnn", (9, 7, 3), {"widths": [4], "grid": 3}),
        ("timm:resnet10t", (8, 8), {"size": 32}),
    ],
)
def test_encoders_know_their_width(name, shape, options):
    encoder = build_encoder(name, shape, **options)
    assert encoder(torch.rand(2, *shape)).shape == (2, encoder.out_features)


@pytest.mark.parametrize("name", ["mpl", "timm:nothing", "timm:hf-hub:timm/resnet18.a1_in1k"])
def test_unknown_encoders_are_refused(name):
    with pytest.raises(UserError, match=r"no (encoder|model)"):
        build_encoder(name, (8, 8))


def test_channels_first_takes_either_layout():
    x = torch.rand(2, 3, 8, 6)
    assert channels_first(x) is x
    torch.testing.assert_close(channels_first(x.movedim(1, 3)), x)


def test_scale_agrees_with_numpy_over_batches_and_gaps():
    x = np.random.default_rng(0).normal(1000, [1, 50, 0], size=(3000, 3)).astype(np.float32)
    x[::5, 0] = np.nan
    scale = Scale([3])
    scale.fit_standard(Rows(x))
    wide = x.astype(float)
    expected = np.nan_to_num((wide - np.nanmean(wide, 0)) / np.nanstd(wide, 0).clip(min=1e-9))
    np.testing.assert_allclose(scale(torch.tensor(x)), expected, atol=1e-3)
    scale.fit_range(Rows(x))
    scaled = scale(torch.tensor(x))
    assert (scaled.min(), scaled.max()) == (0, 1)
    np.testing.assert_allclose(scale.inverse(scaled)[:, 1], x[:, 1], rtol=1e-5)


def compare_with_torch(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    x, weights = torch.randn(2, 5, 3, 4, dtype=torch.float64)
    ours, stock = GlobalBatchNorm(3).double(), torch.nn.BatchNorm1d(3).double()
    x.requires_grad_()
    expected = stock(x)
    outputs = distributed.gather(ours(x[distributed.shard(5)]), 5)
    torch.testing.assert_close(outputs, expected)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())
    (gradient,) = torch.autograd.grad((outputs * weights).sum(), x)
    (expected_gradient,) = torch.autograd.grad((expected * weights).sum(), x)
    torch.testing.assert_close(distributed.total(gradient) / 2, expected_gradient)  # DDP's mean
    torch.distributed.destroy_process_group()


def test_batch_norm_on_two_ranks_is_torchs_on_one(tmp_path):
    torch.multiprocessing.spawn(compare_with_torch, (tmp_path / "store",), nprocs=2)


@pytest.mark.parametrize("rows", [3, 200])
@pytest.mark.parametrize("layout", [lambda t: t, lambda t: t.T, lambda t: t[::2, 5:]])
def test_linear_agrees_with_torch_in_value_and_gradient(rows, layout):
    torch.manual_seed(0)
    weight = layout(torch.randn(300, 300, requires_grad=True))
    x = torch.randn(rows, weight.shape[1], requires_grad=True)
    results = []
    for product in (linear(x, weight), x @ weight.T):
        results.append([product, *torch.autograd.grad(product.sin().sum(), [x, weight])])
    torch.testing.assert_close(*results, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("shape", [(9, 3), (5, 3, 4, 2)])
def test_the_norm_for_several_ranks_is_torchs_in_value_and_gradient(shape, monkeypatch):
    monkeypatch.setattr(distributed, "world_size", lambda: 2)
    monkeypatch.setattr(distributed, "_sum_in_place", lambda x: None)  # the other has no rows
    torch.manual_seed(0)
    x, results = (torch.randn(shape) + 30).requires_grad_(), []
    stock = torch.nn.BatchNorm1d if len(shape) == 2 else torch.nn.BatchNorm2d
    for norm in (GlobalBatchNorm(3), stock(3)):
        y = norm(x)
        gradients = torch.autograd.grad(y.sin().sum(), [x, *norm.parameters()])
        results.append([y, *gradients, *norm.buffers()])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
