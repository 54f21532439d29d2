"""The encoder: a fixed number of solver steps, with the solver's constants made learnable."""

import math
from itertools import product

import torch
from torch import Tensor, nn

from lrframe_rpca.functional import clip, objective, shrink, whitening
from lrframe_rpca.projection import Projector


class Encoder(nn.Module):
    """Maps samples (n, m) to codes (n, q) in `layers` steps of the projection solver.

    Each layer is ``o = shrink(x - s @ synthesis)``, ``s = (x - o) @ H``, carried out on the codes,
    so that W = UH is never formed. Every parameter is a correction that starts at 0: the untrained
    encoder is the plain iteration, and a trained one follows its dictionary when that moves.

    Args:
        layers: T.
        nonnegative: Keep codes, atoms and outliers at or above 0.
        learn_matrices: Give each layer its own corrections to H and W, of the dictionary's size.
        adapt_dictionary: Make the dictionary learnable too.
        relative: Scale thresholds by each row's rms, so that loudness does not change a split.
    """

    dictionary: Tensor
    rank_weight: Tensor
    sparsity_weight: Tensor
    coordinates: Tensor
    white: Tensor
    unit: Tensor
    typical: Tensor
    loudness: Tensor

    def __init__(
        self,
        layers: int,
        nonnegative: bool = False,
        learn_matrices: bool = False,
        adapt_dictionary: bool = False,
        relative: bool = False,
    ) -> None:
        super().__init__()
        self.layers, self.nonnegative, self.relative = layers, nonnegative, relative
        self.learn_matrices, self.adapt_dictionary = learn_matrices, adapt_dictionary
        for name in ("dictionary", "white", "unit", "typical"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("coordinates", torch.empty(0, dtype=torch.long))
        self.register_buffer("rank_weight", torch.tensor(0.0))
        self.register_buffer("sparsity_weight", torch.tensor(0.0))
        self.register_buffer("loudness", torch.tensor(1.0))
        # Logarithms of multiples of λ. The last one is for reading the outliers out.
        self.layer_thresholds = nn.Parameter(torch.zeros(layers + 1))
        self.step_sizes, self.momentum, self.boost = (
            nn.Parameter(torch.zeros(layers)) for _ in range(3)
        )
        self.thresholds, self.mixing, self.analysis, self.synthesis, self.bias, self.change = (
            nn.Parameter(torch.empty(0)) for _ in range(6)
        )

    def start(
        self,
        dictionary: Tensor,
        rank_weight: float,
        sparsity_weight: float,
        rows: int,
        max_coordinates: int | None = None,
    ) -> None:
        """Take a dictionary (q, m) that was fitted to `rows` samples, and size the parameters.

        With `max_coordinates`, codes are estimated from a fixed random subset of a sample.
        """
        rank, size = dictionary.shape
        self.dictionary = dictionary.contiguous()
        self.rank_weight.fill_(rank_weight)
        self.sparsity_weight.fill_(sparsity_weight)
        # The change to an atom's entry that moves a typical sample by λ. Corrections are in this
        # unit, so that one learning rate suits every scale of data and of noise.
        lengths = dictionary.norm(dim=1, keepdim=True)
        self.unit = (sparsity_weight * math.sqrt(rows) / lengths).minimum(lengths / math.sqrt(size))
        if max_coordinates and size > max_coordinates:
            self.coordinates = torch.randperm(size)[:max_coordinates].sort().values
        seen, matrices = min(size, max_coordinates or size), self.layers + 1
        self.thresholds.data = torch.zeros(matrices if self.learn_matrices else 1, seen)
        self.mixing.data = torch.zeros(self.layers, rank, rank)
        if self.learn_matrices:
            self.analysis.data = torch.zeros(matrices, rank, seen)
            self.synthesis.data = torch.zeros(matrices, rank, seen)
            self.bias.data = torch.zeros(matrices, rank)
        if self.adapt_dictionary:
            self.change.data = torch.zeros(rank, size)
        self.refresh()

    def atoms(self) -> Tensor:
        """The dictionary (q, m), with whatever training has changed so far."""
        if not (self.adapt_dictionary and self.training):
            return self.dictionary
        atoms = self.dictionary + self.unit * self.change
        return atoms.clamp(min=0) if self.nonnegative else atoms

    @torch.no_grad()
    def settle(self) -> None:
        """End training: make the learnt change a part of the dictionary."""
        self.dictionary = self.train().atoms()
        self.change.zero_()
        self.eval().refresh()

    def refresh(self) -> None:
        """Recompute H, which goes stale whenever the dictionary moves."""
        self.white = whitening(self.seen(self.dictionary), self._ridge(), self.nonnegative)

    def seen(self, values: Tensor) -> Tensor:
        """The columns of `values` from which codes are estimated."""
        return values.index_select(1, self.coordinates) if self.coordinates.numel() else values

    def _ridge(self) -> Tensor:
        return self.rank_weight * (self.thresholds.shape[1] / self.dictionary.shape[1])

    def forward(self, x: Tensor) -> Tensor:
        x, atoms, ridge = self.seen(x), self.seen(self.atoms()), self._ridge()
        moving = self.adapt_dictionary and self.training
        white = whitening(atoms, ridge, self.nonnegative) if moving else self.white
        inverse = white @ white.T
        mixed = inverse + white @ self.mixing @ white.T / max(len(atoms), 1)
        steps = self.step_sizes.exp()[:, None, None] * mixed
        level = self._level(x)
        if self.typical.numel():
            codes = self.typical.expand(x.shape[0], -1)
        else:
            filled = x.nan_to_num(0.0)
            codes = self._allowed(filled @ atoms.T @ inverse + self._correction(0, filled, level))
        previous = codes
        for layer in range(self.layers):
            threshold = level * self._threshold(layer)
            residual = torch.addmm(x, codes, self._synthesis(layer, atoms), alpha=-1)
            noise = clip(residual, threshold, self.nonnegative)
            step = (noise @ atoms.T - ridge * codes) @ steps[layer]
            if not self.nonnegative:
                # Clipped entries add no curvature, so a row with many can take a longer step.
                most = threshold.square().sum(-1, True)
                clipped = noise.norm(dim=1, keepdim=True).square() / most
                step = step * (1.02 - clipped) ** -self.boost[layer]
            step = step + self._correction(layer + 1, noise, level)
            step = step + self.momentum[layer] * (codes - previous)
            codes, previous = self._allowed(codes + step), codes
        return codes

    def _correction(self, index: int, values: Tensor, level: Tensor) -> Tensor | float:
        """What the learnt part of H adds to the codes."""
        if not self.learn_matrices:
            return 0.0
        learnt = values @ self.analysis[index].T + level * self.bias[index]
        return learnt * (self.unit[:, 0] / self.dictionary.square().sum(1))

    def _allowed(self, codes: Tensor) -> Tensor:
        return codes.relu() if self.nonnegative else codes

    def _synthesis(self, layer: int, atoms: Tensor) -> Tensor:
        return atoms + self.unit * self.synthesis[layer] if self.learn_matrices else atoms

    def _threshold(self, layer: int) -> Tensor:
        """A layer's thresholds (m,), as multiples of `_level`."""
        shared = self.layer_thresholds[layer]
        # Shared offsets act in proportion, so that a layer at λ keeps the solver's fixed point.
        offsets = self.thresholds[layer] if self.learn_matrices else shared * self.thresholds[0]
        return (shared + offsets).exp()

    def _level(self, x: Tensor) -> Tensor:
        """λ; if `relative`, times each row's rms over the usual `loudness` (n, 1)."""
        if not self.relative:
            return self.sparsity_weight
        loudness: Tensor = x.nan_to_num(0.0).norm(dim=1, keepdim=True) / math.sqrt(x.shape[1])
        return self.sparsity_weight * (loudness / self.loudness + 1e-12)

    def outliers(self, x: Tensor, codes: Tensor) -> Tensor:
        """The learnt read-out of the outliers (n, m). Needs an encoder that sees all of `x`."""
        residual = x - codes @ self._synthesis(self.layers, self.atoms())
        return shrink(residual, self._level(x) * self._threshold(self.layers), self.nonnegative)

    def objective(self, x: Tensor, codes: Tensor) -> Tensor:
        """The projection objective (n,) under this encoder's dictionary and weights."""
        weights = (self.rank_weight, self.sparsity_weight)
        return objective(x, codes, self.atoms(), *weights, self.nonnegative)

    def exact(self, x: Tensor, start: Tensor | None = None, tolerance: float = 1e-3) -> Tensor:
        """The codes (n, q) that the plain iteration tends to."""
        atoms, weights = self.seen(self.dictionary), (self._ridge(), self.sparsity_weight)
        projector = Projector(atoms, self.white, *weights, self.nonnegative, tolerance)
        if torch.compiler.is_exporting():
            return projector.traced(self.seen(x), start)
        return projector.solve(self.seen(x), start).codes

    @torch.no_grad()
    def warm_start(self, x: Tensor, typical: Tensor) -> None:
        """Begin training from what SGD is slow to find, judged on the samples `x`.

        The first estimate is Hx or the `typical` code (q,), which no outlier can drag away. The
        thresholds fall geometrically to λ from one of several heights, and steps may be lengthened.
        """
        farthest = (x - typical @ self.dictionary).nan_to_num(0.0).abs().max()
        reach = float((farthest / self.sparsity_weight).clamp(1, 1e12).log())
        fall = torch.linspace(1, 0, self.layers)

        def loss(choice: tuple[Tensor, int, float]) -> float:
            self.typical, height, longer = choice
            self.layer_thresholds[:-1] = reach * height / 6 * fall
            self.step_sizes[:] = self.boost[:] = longer
            return float(self.objective(x, self(x)).sum(dtype=torch.float64))

        loss(min(product((typical, typical.new_empty(0)), range(7), (0.0, 0.4)), key=loss))
