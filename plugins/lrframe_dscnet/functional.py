"""Self-expression: each row written as a combination of the others. Pure functions on tensors."""

from collections.abc import Callable

import torch
from torch import Tensor

from lrframe.nn import linear

_SCORES_AT_ONCE = 2**23
_GROUP = 32
_LOCAL_RIDGE = 0.1
_MOST_ITERATIONS = 10
_REPEAT_DISTANCE = 1e-5
_LEAST_VARIANCE_KEPT = 1e-4


def unit(x: Tensor) -> Tensor:
    """`x` at length 1 along its last axis. Zero takes a fixed direction, so blanks are alike."""
    x = x + 1e-12
    return x / length(x)


def length(x: Tensor) -> Tensor:
    """(..., d) -> (..., 1)."""
    norm: Tensor = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    return norm


def in_blocks(function: Callable[[Tensor], Tensor], x: Tensor, rows: int) -> Tensor:
    """`function(x)`, `rows` at a time to bound memory. An exported graph takes its batch whole."""
    if torch.compiler.is_exporting() or len(x) <= rows:
        return function(x)
    first = function(x[:rows])
    # Filled in place: small results kept between large temporaries would fragment the heap.
    whole = first.new_empty(len(x), *first.shape[1:])
    whole[:rows] = first
    for start in range(rows, len(x), rows):
        whole[start : start + rows] = function(x[start : start + rows])
    return whole


def principal_axes(x: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The leading right singular vectors (d, r) of `x` (N, d), and its squared singular values."""
    if x.shape[1] <= min(len(x), 2 * most):
        energies, axes = torch.linalg.eigh((x.T @ x).double())
        return axes.flip(1)[:, :most].to(x), energies.flip(0)[:most].clamp(min=0).to(x)
    _, values, axes = torch.svd_lowrank(x, min(most, *x.shape))
    return axes, values.square()


def ridge_coefficients(codes: Tensor, ridge: float, zero_diagonal: bool = False) -> Tensor:
    """The C (N, N) that minimises |Z - CZ|^2 + ridge |C|^2 for codes Z (N, d)."""
    gram = codes.double() @ codes.double().T
    gram.diagonal().add_(ridge)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram)).to(codes)
    coefficients = -inverse / inverse.diagonal()[:, None] if zero_diagonal else -ridge * inverse
    coefficients.diagonal().add_(1)
    return coefficients


def whitening(axes: Tensor, energies: Tensor, ridge: float) -> Tensor:
    """The W (d, r) for which (ZW)(ZW)^T is `ridge_coefficients(Z, ridge)`, given Z's axes.

    A row's largest coefficients are thus a nearest-neighbour search, which needs no N x N matrix.
    """
    return axes * (energies + ridge).rsqrt()


def nearest(queries: Tensor, keys: Tensor, count: int) -> Tensor:
    """For each query (n, r), the `count` keys (N, r) with the largest inner product: (n, count)."""
    rows = max(128, _SCORES_AT_ONCE // len(keys))
    return in_blocks(lambda block: _largest(linear(block, keys), count), queries, rows)


def _largest(scores: Tensor, count: int) -> Tensor:
    groups = scores.shape[1] // _GROUP
    if groups < 8 * count:
        return scores.topk(count).indices
    # The largest scores lie in the groups with the largest maxima, and a maximum costs far less
    # than topk does.
    columns = torch.arange(scores.shape[1], device=scores.device)
    grouped = groups * _GROUP
    best = scores[:, :grouped].unflatten(1, (_GROUP, groups)).amax(1).topk(count).indices
    candidates = (best[:, :, None] + groups * columns[:_GROUP]).flatten(1)
    candidates = torch.cat([candidates, columns[grouped:].expand(scores.shape[0], -1)], 1)
    return candidates.gather(1, scores.gather(1, candidates).topk(count).indices)


def local_coefficients(codes: Tensor, neighbors: Tensor) -> Tensor:
    """Ridge regression of each code (n, d) on its own neighbours (n, k, d): (n, k).

    By conjugate gradients, which export to ONNX and never stall a GPU as a solver would.
    """
    gram = neighbors @ neighbors.mT
    left = (neighbors @ codes[:, :, None])[:, :, 0]
    direction, solution = left, torch.zeros_like(left)
    size = left.square().sum(1, keepdim=True)
    for _ in range(min(neighbors.shape[1], _MOST_ITERATIONS)):
        pushed = (gram @ direction[:, :, None])[:, :, 0] + _LOCAL_RIDGE * direction
        step = size / ((direction * pushed).sum(1, keepdim=True) + 1e-20)
        solution, left = solution + step * direction, left - step * pushed
        before, size = size, left.square().sum(1, keepdim=True)
        direction = left + size / (before + 1e-20) * direction
    return solution


def combine(coefficients: Tensor, neighbors: Tensor) -> Tensor:
    """(n, k) and (n, k, d) -> (n, d)."""
    return (coefficients[:, None] @ neighbors)[:, 0]


def distinct(codes: Tensor) -> tuple[Tensor, Tensor]:
    """Group codes (N, d) that point the same way: a row of each group, and each row's group."""
    directions = unit(codes)
    # Along any fixed direction, repeats end up next to each other.
    probe = torch.arange(1, codes.shape[1] + 1).double().square().sin().to(codes)
    order = (directions @ probe).argsort(stable=True)
    pairs = torch.stack([order, order.roll(1)], 1)
    apart = in_blocks(lambda p: length(directions[p[:, 0]] - directions[p[:, 1]]), pairs, 1024)
    starts = apart[:, 0] > _REPEAT_DISTANCE
    starts[0] = True
    groups = torch.empty_like(order)
    groups[order] = starts.cumsum(0) - 1
    return order[starts], groups


def collapsed(features: Tensor, codes: Tensor, clusters: int) -> bool:
    """Whether `codes` lost the variance of their `features`, or are too few to form `clusters`."""
    if unit(codes).var(0).sum() < _LEAST_VARIANCE_KEPT * (unit(features).var(0).sum() - 1e-6):
        return True
    different = len(distinct(codes)[0])
    return different < clusters and different < len(distinct(features)[0])
