"""Which rows are in the batch of a step: a function of the seed and the step, and nothing else."""

from collections.abc import Sequence

import numpy as np


class Shuffled:
    """Distinct rows of `range(rows)`, in a new random order on each pass."""

    def __init__(self, rows: int, seed: Sequence[int]) -> None:
        self.rows, self.seed = rows, seed
        self._lap, self._order = -1, np.arange(0)

    def __call__(self, step: int, size: int) -> np.ndarray:
        """`size` row numbers, or all of them in order if there are no more than that."""
        if self.rows <= size:
            return np.arange(self.rows)
        # A pass leaves out its remainder, other rows each time, so no batch repeats a row.
        lap, batch = divmod(step, self.rows // size)
        if lap != self._lap:
            self._lap = lap
            self._order = np.random.default_rng([*self.seed, lap]).permutation(self.rows)
        return self._order[batch * size : (batch + 1) * size]


class Balanced:
    """Labelled rows, from each class in turn. Small classes repeat; label -1 is never drawn."""

    def __init__(self, labels: np.ndarray, seed: Sequence[int]) -> None:
        self.labels, self.seed = labels, seed
        self.rows = np.flatnonzero(labels >= 0)
        self.counts = np.bincount(labels[self.rows])
        self.starts = self.counts.cumsum() - self.counts
        self._lap, self._order = -1, self.rows

    def __call__(self, step: int, size: int) -> np.ndarray:
        """`size` row numbers, in which the counts of any two classes differ by at most one."""
        classes = len(self.counts)
        # A pass is long enough for the largest class to show every row.
        lap = step // -(-int(self.counts.max()) * classes // size)
        if lap != self._lap:
            shuffled = np.random.default_rng([*self.seed, lap]).permutation(self.rows)
            self._lap, self._order = lap, shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        turn, label = np.divmod(np.arange(step * size, (step + 1) * size), classes)
        drawn: np.ndarray = self._order[self.starts[label] + turn % self.counts[label]]
        return drawn
