"""The paper's formulas as they stand: an oracle for the tests and a baseline for the benchmarks."""

import torch


def plain_rsd(source, target):
    """RSD and the basis mismatch penalty of two batches of features (rows, width)."""
    bases = [torch.linalg.svd(side.T, full_matrices=False).U for side in (source, target)]
    left, cosines, right = torch.linalg.svd(bases[0].T @ bases[1])
    return (1 - cosines**2).sqrt().sum(), (left.abs() - right.T.abs()).norm()
