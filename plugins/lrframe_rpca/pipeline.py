"""The whole model as one module: from rows in the user's units to named outputs."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from lrframe_rpca.alignment import Warper
from lrframe_rpca.detector import Detector
from lrframe_rpca.functional import clip
from lrframe_rpca.network import Encoder
from lrframe_rpca.online import RunningSums


class Pipeline(nn.Module):
    """Scales, perhaps aligns, encodes and judges each row, and perhaps learns from it.

    Args:
        encoder: Finds the codes.
        detector: Finds the outliers.
        warper: Aligns images first, if given.
        projection: `encoder` alone; the `exact` solver alone; or the encoder's codes, `refined` by
            the solver for those rows that they leave short of its tolerance.
        centered: Whether the low-rank part has an offset for each column.
        separates: Take the sparse part from the encoder's learnt read-out, not from the mask.
        marks: The places of a table's categories. They count as unobserved, and pass through.
    """

    center: Tensor
    scale: Tensor
    offset: Tensor
    marked: Tensor

    def __init__(
        self,
        encoder: Encoder,
        detector: Detector,
        warper: Warper | None,
        projection: Literal["refined", "encoder", "exact"],
        centered: bool,
        separates: bool,
        marks: list[int],
    ) -> None:
        super().__init__()
        self.encoder, self.detector, self.warper = encoder, detector, warper
        self.sums = RunningSums()
        self.projection, self.centered, self.separates = projection, centered, separates
        size = math.prod(detector.shape) if centered else 1
        self.register_buffer("center", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("offset", torch.zeros(size))  # from the centre, in scaled units
        self.marks = marks
        self.register_buffer("marked", torch.zeros(size, dtype=torch.bool), persistent=False)
        self.marked[marks] = True

    def scaled(self, x: Tensor) -> Tensor:
        """Rows (n, *shape) as the encoder takes them, (n, m)."""
        x = x.flatten(1).masked_fill(self.marked, math.nan) if self.marks else x.flatten(1)
        return (x - self.center) / self.scale - self.offset if self.centered else x / self.scale

    def _in_units(self, scaled: Tensor) -> Tensor:
        if self.centered:
            return torch.addcmul(self.center, scaled + self.offset, self.scale)
        return scaled * self.scale

    def codes(self, x: Tensor) -> Tensor:
        """The codes (n, q) of scaled rows."""
        start: Tensor | None = None if self.projection == "exact" else self.encoder(x)
        if start is not None and self.projection == "encoder":
            return start
        # A picture's many pixels make its problem well conditioned, so a short step means arrival.
        return self.encoder.exact(x, start, tolerance=2e-2 if self.detector.pictures else 1e-3)

    def aligned(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Scaled rows brought to the dictionary, and the warps (n, k) that did it."""
        if self.warper is None:
            return x, x[:, :0]
        warps = self.warper.align_to(x, self.encoder.dictionary, self.codes)
        return self.warper(x, warps), warps

    def forward(self, x: Tensor, forgetting: float | None = None) -> dict[str, Tensor]:
        """The outputs for rows (n, *shape). With `forgetting`, the rows also join the sums."""
        scaled, warps = self.aligned(self.scaled(x))
        codes = self.codes(scaled)
        low_rank = codes @ self.encoder.dictionary
        residual = scaled - low_rank
        observed = residual.new_full((x.shape[0],), residual.shape[1])
        if torch.compiler.is_exporting() or residual.sum().isnan():
            observed, residual = observed - residual.isnan().sum(1), residual.nan_to_num(0.0)
        if forgetting is not None:
            noise = clip(residual, self.encoder.sparsity_weight, self.encoder.nonnegative)
            cleaned = (
                noise.add_(low_rank).add_(self.offset) if self.centered else noise.add_(low_rank)
            )
            self.sums.add(self._extended(codes), cleaned, forgetting)

        judged: dict[str, Tensor] = self.detector(residual, codes, observed)
        if self.separates:
            sparse = self.encoder.outliers(scaled, codes)
        else:
            sparse = residual.mul_(judged["mask"].to(torch.uint8))
        parts = {"low_rank": self._in_units(low_rank), "sparse": sparse.mul_(self.scale)}
        if self.marks:
            parts["low_rank"] = x.where(self.marked, parts["low_rank"])
        parts["mask"] = judged.pop("mask")
        if self.warper is not None:
            parts["aligned"] = self._in_units(scaled)
            judged["warp"] = self.warper.in_pixels(warps)
        return {
            name: part.unflatten(1, self.detector.shape) for name, part in parts.items()
        } | judged

    # Online use. The offset is learnt as one more atom, whose code is 1 and which has no penalty.

    def _extended(self, codes: Tensor) -> Tensor:
        return nn.functional.pad(codes, (0, 1), value=1.0) if self.centered else codes

    def _atoms_and_ridge(self) -> tuple[Tensor, Tensor]:
        atoms = self.encoder.dictionary
        ridge = self.encoder.rank_weight.expand(len(atoms))
        if self.centered:
            return torch.cat([atoms, self.offset[None]]), nn.functional.pad(ridge, (0, 1))
        return atoms, ridge

    def start_sums(self, codes: Tensor) -> None:
        """Begin the running sums from the training rows' codes (n, q)."""
        self.sums.start(self._extended(codes), *self._atoms_and_ridge())

    def follow(
        self, x: Tensor, forgetting: float, every: int, recursive: bool
    ) -> dict[str, Tensor]:
        """Judge rows in order, renewing the dictionary after each `every` of them, ever seen.

        A row's outputs depend on earlier rows only, and not on how rows are cut into batches.
        """
        first = every - int(self.sums.count) % every
        batches = []
        for rows in x.tensor_split(list(range(first, len(x), every))):
            batches.append(self(rows, forgetting))
            if int(self.sums.count) % every == 0:
                self._renew(recursive)
        if len(batches) == 1:
            return dict(batches[0])
        return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}

    def _renew(self, recursive: bool) -> None:
        encoder = self.encoder
        atoms = self.sums.solve(*self._atoms_and_ridge(), recursive, encoder.nonnegative)
        if self.centered:
            self.offset.copy_(atoms[-1])
            atoms = atoms[:-1]
        # An atom that a quiet spell shrinks to 0 could never grow again, so each keeps a trace.
        lengths = atoms.norm(dim=1, keepdim=True).clamp(min=1e-20)
        revival = (1e-2 * encoder.rank_weight.sqrt() / lengths).clamp(min=1)
        torch.mul(atoms, revival, out=encoder.dictionary)
        encoder.refresh()
