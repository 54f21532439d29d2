"""Dictionary updates from running sums, with forgetting."""

import torch
from torch import Tensor, nn


def sweep(gram: Tensor, target: Tensor, rows: Tensor, nonnegative: bool = False) -> Tensor:
    """One pass of block coordinate descent on ``gram @ rows = target``, a row at a time.

    `gram` is (q, q); `target` and the starting `rows` are (q, m).
    """
    if not nonnegative:  # then the whole pass is one triangular solve
        eye = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
        inverse = torch.linalg.solve_triangular(gram.tril(), eye, upper=False)
        return torch.addmm(
            inverse.to(rows) @ target, (inverse @ gram.triu(1)).to(rows), rows, alpha=-1
        )
    gram, rows = gram.to(rows), rows.clone()
    for index, (row, weights, wanted) in enumerate(zip(rows, gram, target, strict=True)):
        row.add_((wanted - weights @ rows) / weights[index]).clamp_(min=0)
    return rows


class RunningSums(nn.Module):
    """The paper's A = Σ gᵗ·ssᵀ (q, q) and B = Σ gᵗ·s(x - o)ᵀ (q, m), over the samples so far."""

    gram: Tensor
    cross: Tensor
    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("gram", torch.empty(0, dtype=torch.float64))
        self.register_buffer("cross", torch.empty(0))
        self.register_buffer("count", torch.tensor(0))

    def start(self, codes: Tensor, dictionary: Tensor, ridge: Tensor) -> None:
        """Begin from the training rows' codes (n, q), with the dictionary as the solution."""
        self.gram = codes.double().T @ codes.double()
        self.cross = (self.gram + ridge.diag()).to(dictionary) @ dictionary
        self.count.zero_()

    def add(self, codes: Tensor, cleaned: Tensor, forgetting: float) -> None:
        """Take in samples without their outliers (n, m), and their codes (n, q), oldest first."""
        ages = torch.arange(len(codes) - 1, -1, -1, dtype=torch.float64, device=codes.device)
        weighted, decay = codes.T * forgetting**ages, forgetting ** len(codes)
        self.gram.addmm_(weighted, codes.double(), beta=decay)
        self.cross.addmm_(weighted.to(cleaned), cleaned, beta=decay)
        self.count += len(codes)

    def solve(
        self, dictionary: Tensor, ridge: Tensor, recursive: bool, nonnegative: bool
    ) -> Tensor:
        """The next dictionary: U(A + λ*I) = B solved, or one `sweep` towards that.

        `ridge` (q,) is λ* for each atom. It stays outside the sums, so it is never forgotten.
        """
        gram = self.gram + ridge.diag()
        if not (recursive or nonnegative):
            return torch.cholesky_inverse(torch.linalg.cholesky(gram)).to(dictionary) @ self.cross
        # Under the sign constraint there is no closed form, and repeated sweeps stand in for it.
        for _ in range(1 if recursive else 10):
            dictionary = sweep(gram, self.cross, dictionary, nonnegative)
        return dictionary
