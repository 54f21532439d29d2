"""Each formula against its definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lrframe_dscnet import affinity, functional, network, spectral
from lrframe_dscnet.scores import agreement

seeds, sizes = st.integers(0, 2**16), st.integers(2, 12)


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape)).float()


@given(seeds, sizes, sizes, st.floats(0.05, 10), st.booleans())
def test_the_closed_form_is_the_minimum(seed, rows, width, ridge, zero_diagonal):
    z = normal(seed, rows, width).double()
    c = functional.ridge_coefficients(z, ridge, zero_diagonal).requires_grad_()
    ((z - c @ z).square().sum() + ridge * c.square().sum()).backward()
    if zero_diagonal:
        assert c.diagonal().abs().max() < 1e-12
        c.grad.fill_diagonal_(0)
    assert c.grad.abs().max() < 1e-8


@given(seeds, sizes, sizes, st.floats(0.05, 10))
def test_whitened_inner_products_are_the_coefficients(seed, rows, width, ridge):
    z = normal(seed, rows, width)
    keys = z @ functional.whitening(*functional.principal_axes(z, 64), ridge)
    expected = functional.ridge_coefficients(z, ridge)
    torch.testing.assert_close(keys @ keys.T, expected, atol=1e-3, rtol=0)


@given(seeds, st.integers(1, 8))
def test_local_coefficients_solve_their_ridge_regression(seed, count):
    codes, near = (
        functional.unit(normal(seed, 5, 9)),
        functional.unit(normal(seed + 1, 5, count, 9)),
    )
    expected = torch.linalg.solve(near @ near.mT + 0.1 * torch.eye(count), near @ codes[:, :, None])
    found = functional.local_coefficients(codes, near)
    torch.testing.assert_close(found, expected[:, :, 0], atol=1e-3, rtol=0)


@given(seeds, st.integers(7, 4000))
def test_nearest_is_exact(seed, keys):
    queries, keys = normal(seed, 9, 5), normal(seed + 1, keys, 5)
    assert torch.equal(functional.nearest(queries, keys, 7), (queries @ keys.T).topk(7).indices)


@given(seeds, st.lists(st.integers(0, 9), min_size=1, max_size=30))
def test_repeats_are_grouped_and_nothing_else(seed, picks):
    picks = torch.tensor(picks)
    rows, groups = functional.distinct(normal(seed, 10, 6)[picks])
    assert len(rows) == len(picks.unique())
    assert torch.equal(picks[rows][groups], picks)


@pytest.mark.parametrize("unit_diagonal", [False, True])
def test_the_subspace_affinity_follows_the_papers_steps(unit_diagonal):
    c = normal(0, 30, 30)
    pruned = np.zeros((30, 30))
    for j, column in enumerate(c.numpy().T):
        for i in np.argsort(-abs(column)):
            pruned[i, j] = column[i]
            if abs(pruned[:, j]).sum() > 0.4 * abs(column).sum():
                break
    pruned = (pruned + pruned.T) / 2
    if unit_diagonal:
        np.fill_diagonal(pruned, 1)
    u, s, _ = np.linalg.svd(pruned)
    e = u[:, :7] * np.sqrt(s[:7])
    e /= np.linalg.norm(e, axis=1, keepdims=True)
    found = affinity.subspace_affinity(c, 0.4, 7, 3.5, unit_diagonal)
    np.testing.assert_allclose(found, np.maximum(e @ e.T, 0) ** 3.5 - np.eye(30), atol=1e-3)


@given(seeds, st.integers(1, 6), sizes)
def test_the_spectrum_of_a_graph_in_pieces(seed, pieces, size):
    torch.manual_seed(seed)
    graph = affinity.simple_affinity(torch.block_diag(*normal(seed, pieces, size, size)))
    scale = graph.sum(1).rsqrt()
    laplacian = torch.eye(len(graph)) - scale[:, None] * graph * scale
    values, vectors = spectral.spectrum(graph, pieces + 1)
    expected = torch.linalg.eigvalsh(laplacian)[: pieces + 1]
    torch.testing.assert_close(values, expected, atol=2e-2, rtol=0)
    assert values[:-1].max() < 1e-4
    labels = spectral.kmeans(spectral.embedding(values[:-1], vectors[:, :-1], pieces), pieces)
    assert agreement(labels.numpy(), np.arange(pieces).repeat(size))["accuracy"] == 1


@pytest.mark.parametrize("graph", [torch.zeros(40, 40), torch.eye(40), torch.ones(40, 40)])
def test_the_eigensolver_ends_on_degenerate_graphs(graph):
    values, vectors = spectral.spectrum(graph, 5)
    assert values.isfinite().all()
    torch.testing.assert_close(vectors.T @ vectors, torch.eye(5), atol=1e-4, rtol=0)


@given(st.sampled_from(["conv", "mlp", "residual"]), sizes, sizes, st.sampled_from([1, 3, 5]))
def test_any_size_is_decoded_to_itself_and_codes_cannot_shrink(kind, height, width, kernel):
    torch.manual_seed(0)
    x = normal(0, 4, 3 * height * width)
    model = network.build(kind, (3, height, width + 3), x.shape[1], [4, 5], [kernel, 3])
    if kind == "conv":
        x = normal(0, 4, 3 * height * (width + 3))
    with torch.no_grad():
        for parameter in model.encoder.parameters():
            parameter *= 0.01
    codes, _ = model.encode(x)
    assert model.decode(codes).shape == x.shape
    torch.testing.assert_close(codes.norm(dim=1), x.norm(dim=1))


def test_accuracy_matches_clusters_to_classes_one_to_one():
    labels = np.array([5, 5, 5, 5, 7, 7])
    assert agreement(np.array([1, 1, 1, 1, 0, 0]), labels) == {"accuracy": 1, "nmi": 1, "ari": 1}
    assert agreement(np.array([0, 0, 1, 1, 2, 2]), labels)["accuracy"] == pytest.approx(4 / 6)
