"""The plain functions, against planted answers and slow transcriptions of the mathematics."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lrframe import UserError
from lrframe_rpca import decompose, decompose_nonnegative, objective, project, shrink


def planted(rows, columns, rank, seed=0, missing=0.0):
    random = np.random.default_rng(seed)
    clean = random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns)) / rank**0.5
    x = clean + (random.random(clean.shape) < 0.1) * random.uniform(-10, 10, clean.shape)
    return np.where(random.random(x.shape) < missing, np.nan, x), clean


def error(found, clean):
    return np.linalg.norm(found.numpy() - clean) / np.linalg.norm(clean)


@settings(max_examples=12)
@given(
    shape=st.sampled_from([(150, 150), (500, 100), (100, 500)]),
    rank=st.integers(1, 4),
    power=st.integers(-12, 12),
    missing=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 99),
)
def test_planted_matrices_are_recovered_in_any_units(shape, rank, power, missing, seed):
    x, clean = (part * 10.0**power for part in planted(*shape, rank, seed, missing))
    found = decompose(x)
    assert (found.rank, found.converged) == (rank, True)
    assert found.certificate <= 1
    assert error(found.low_rank, clean) < 1e-7
    assert error(found.sparse, np.nan_to_num(x - clean)) < 1e-7


def test_single_precision_is_good_to_five_digits():
    x, clean = planted(300, 300, 5)
    assert error(decompose(x.astype(np.float32)).low_rank, clean) < 1e-5


def test_a_certified_result_solves_the_convex_problem(sensors):
    x = torch.from_numpy(sensors(60)[0])
    low_rank = torch.zeros_like(x)
    for _ in range(1500):
        left, values, right = torch.linalg.svd(x - shrink(x - low_rank, 0.3), full_matrices=False)
        low_rank = left * (values - 2).clamp(min=0) @ right
    found = decompose(x, rank_weight=2, sparsity_weight=0.3, tolerance=1e-7)
    assert found.converged
    assert found.certificate <= 1
    torch.testing.assert_close(found.low_rank, low_rank, atol=1e-4, rtol=0)
    # The factorised problem is stationary too: the penalty is shared equally.
    torch.testing.assert_close(found.codes.norm(), found.dictionary.norm())


def test_a_binding_rank_and_an_early_stop_are_reported():
    x, _ = planted(100, 100, 4)
    assert decompose(x, rank=2).certificate > 1.5
    stopped = decompose(x, max_iterations=4)
    assert (stopped.iterations, stopped.converged) == (4, False)


@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_matrix_is_all_low_rank(value):
    found = decompose(np.full((30, 20), value))
    np.testing.assert_allclose(found.low_rank, value, atol=1e-6)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), nonnegative=st.booleans(), threshold=st.floats(0.01, 1))
def test_projection_reaches_the_least_objective(seed, nonnegative, threshold):
    torch.manual_seed(seed)
    atoms = torch.rand(3, 30).double()
    x = torch.rand(8, 3).double() @ atoms + 9 * (torch.rand(8, 30) < 0.1) + torch.randn(8, 30) / 20
    x[torch.rand(8, 30) < 0.1] = torch.nan
    found = project(x, atoms, 0.1, threshold, nonnegative=nonnegative, tolerance=1e-8)
    assert found.converged.all()
    codes = found.codes.requires_grad_()
    objective(x, codes, atoms, 0.1, threshold, nonnegative).sum().backward()
    at_bound = (codes == 0) & (codes.grad > 0) & nonnegative
    assert codes.grad[~at_bound].abs().max() < 1e-5
    assert not nonnegative or codes.min() >= 0


def test_the_objective_is_the_papers():
    x, codes, atoms = torch.randn(5, 9), torch.randn(5, 2), torch.randn(2, 9)
    residual = x - codes @ atoms
    outliers = residual.sign() * (residual.abs() - 0.4).clamp(min=0)
    terms = (residual - outliers).square() / 2 + 0.4 * outliers.abs()
    wanted = terms.sum(1) + 0.7 / 2 * codes.square().sum(1)
    torch.testing.assert_close(objective(x, codes, atoms, 0.7, 0.4), wanted)


def test_the_nonnegative_variant_finds_nonnegative_parts():
    random = np.random.default_rng(0)
    clean = random.random((200, 3)) ** 2 @ random.random((3, 60)) ** 2
    x = abs(clean + 5 * (random.random(clean.shape) < 0.05) + random.normal(0, 0.005, clean.shape))
    found = decompose_nonnegative(x)
    assert min(found.codes.min(), found.dictionary.min(), found.sparse.min()) >= 0
    assert error(found.low_rank, clean) < 0.03


def test_bad_input_names_its_cause():
    x = planted(10, 6, 1)[0]
    infinite, gap = x.copy(), x.copy()
    infinite[3, 1], gap[:, 4] = np.inf, np.nan
    for call, cause in [
        (lambda: decompose(x, rank=7), "rank=7 is impossible for 10 rows of 6"),
        (lambda: decompose(infinite), "row 4, column 2 is infinite"),
        (lambda: decompose(gap), "column 5 is missing in every row"),
        (lambda: decompose(x[0]), "at least 2 rows"),
        (lambda: decompose(x, rank_weight=0), "rank_weight must be above 0"),
        (lambda: decompose_nonnegative(x), "is negative"),
        (lambda: project(x, x[:2, :5], 1, 1), "need rows of 5 values"),
        (lambda: project(infinite, x[:2], 1, 1), "1 infinite"),
    ]:
        with pytest.raises(UserError, match=cause):
            call()
