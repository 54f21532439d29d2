"""The distances, against SciPy and plain transcriptions, and on degenerate batches."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles

from benchmarks.rsd.loss import failures
from benchmarks.rsd.plain import plain_rsd
from lrframe_rsd import functional as fn
from lrframe_rsd.alignments import RSD

seeds = st.integers(0, 2**31)


def batches(seed, rows=5, width=12, count=2):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(count, rows, width, dtype=torch.float64, generator=generator).unbind()


@given(seeds, st.integers(1, 8), st.integers(8, 20))
def test_angles_are_scipys(seed, rows, width):
    a, b = batches(seed, rows, width)
    expected = subspace_angles(a.T.numpy(), b.T.numpy())[::-1]
    np.testing.assert_allclose(fn.principal_angles(a, b), expected, atol=1e-6)


@given(seeds)
def test_values_and_gradients_are_the_plain_formulas(seed):
    pair = [side.clone().requires_grad_() for side in batches(seed)]
    for ours, plain in zip(fn.distance_and_mismatch(*pair), plain_rsd(*pair), strict=True):
        torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        torch.autograd.grad(fn.subspace_distance(*pair), pair),
        torch.autograd.grad(plain_rsd(*pair)[0], pair),
    )


@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (fn.principal_angles, 4),
        (fn.subspace_distance, 4),
        (fn.basis_mismatch, 4),
        (lambda a, b: fn.distance_and_mismatch(a, b, 3), 14),
        (lambda a, b: fn.inverse_gram_distances(a, b, 0.9), 6),
        (fn.mean_discrepancy, 4),
    ],
)
def test_gradcheck(function, rows):
    pair = [side.clone().requires_grad_() for side in batches(0, rows, 9)]
    assert torch.autograd.gradcheck(function, pair)


@given(seeds, st.integers(1, 6))
def test_the_distance_is_a_metric_at_equal_rank(seed, rows):
    a, b, c = batches(seed, rows, count=3)
    between = fn.subspace_distance
    assert between(a, batches(seed + 1, rows, rows)[0] @ a) < 1e-5  # other rows, the same span
    assert between(a, b) > 1e-3
    torch.testing.assert_close(between(a, b), between(b, a))
    for middle in (b, a + c, a + 0.01 * b):
        assert between(a, c) <= between(a, middle) + between(middle, c) + 1e-6


@given(seeds, st.integers(-30, 30))
def test_scale_matters_to_mmd_and_not_to_rsd(seed, power):
    a, b = batches(seed)
    torch.testing.assert_close(
        fn.distance_and_mismatch(a * 10.0**power, -b), fn.distance_and_mismatch(a, b)
    )
    assert fn.mean_discrepancy(a, a) < 1e-12 < 0.01 < fn.mean_discrepancy(a, 5 * a)


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_a_lost_dimension_is_a_right_angle(kept):
    a, _ = batches(0)
    collapsed = a[torch.arange(5) % max(kept, 1)] * bool(kept)
    expected = [0] * kept + [np.pi / 2] * (5 - kept)
    np.testing.assert_allclose(fn.principal_angles(a, collapsed), expected, atol=1e-6)
    assert fn.subspace_distance(collapsed, a) == pytest.approx(5 - kept, abs=1e-6)


def test_a_batch_wider_than_the_features_still_tells_domains_apart():
    a, b = batches(0, rows=200, width=6)
    strong = torch.tensor([9.0, 9, 9, 1, 1, 1])
    assert fn.subspace_distance(a * strong, b * strong.flip(0)) < 1e-5  # both span everything
    assert RSD()(a * strong, b * strong.flip(0))[1]["rsd"] > 2.9
    assert RSD()(a * strong, b * strong)[1]["rsd"] < 0.2


@given(seeds)
def test_orthogonal_spans_have_bounded_gradients(seed):
    a, b = (
        side.clone().requires_grad_() for side in torch.linalg.qr(batches(seed, 12)[0]).Q.chunk(2)
    )
    assert torch.autograd.grad(RSD()(a, b)[0], a)[0].norm() < 1e6


def test_dare_gram_is_its_definition():
    pair = batches(1, rows=8)
    rows = [np.column_stack([np.ones(8), side]) for side in pair]
    values, vectors = zip(*(np.linalg.eigh(side.T @ side) for side in rows), strict=True)
    k = max(np.searchsorted(v[::-1].cumsum() / v.sum(), 0.9) + 1 for v in values)
    s, t = (u[:, -k:] / v[-k:] @ u[:, -k:].T for v, u in zip(values, vectors, strict=True))
    cosines = (s * t).sum(0) / np.linalg.norm(s, axis=0) / np.linalg.norm(t, axis=0)
    expected = (1 - cosines).mean(), np.linalg.norm(values[0][-k:] - values[1][-k:]) / k
    np.testing.assert_allclose(fn.inverse_gram_distances(*pair, 0.9), expected)


def test_degenerate_batches_break_the_plain_formula_and_not_ours():
    counts, steepest = failures(range(250))
    assert counts.pop("plain") > 50
    assert counts == {"rsd": 0, "dare_gram": 0, "mmd": 0}
    assert steepest < 1e6
