"""What a benchmark measures, the targets on it, and how a benchmark is declared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Run:
    """What a benchmark is given: the folder of data sets, an empty folder, and the mode."""

    data: Path
    scratch: Path
    quick: bool

    def seeds(self, full):
        return range(1 if self.quick else full)


@dataclass
class Result:
    """One row of a table. Values are listed by seed, or by repeat for a timing."""

    name: str
    ours: list[float]
    peers: dict[str, list[float]] = field(default_factory=dict)
    published: str = ""
    note: str = ""
    targets: list[tuple[str, bool]] = field(default_factory=list)

    def at_most(self, limit, of=None):
        """Our mean must not pass `limit`, or `limit` times the mean of the peer `of`."""
        if of is None:
            return self.target(f"≤ {limit:g}", np.mean(self.ours) <= limit)
        ratio = self._ratio(of)
        return self.target(f"≤ {limit:.3g} × {of} (is {ratio:.3g} ×)", ratio <= limit)

    def at_least(self, limit):
        return self.target(f"≥ {limit:g}", np.mean(self.ours) >= limit)

    def below(self, peer):
        return self.target(f"below {peer}", self._ratio(peer) < 1)

    def faster(self, times, than):
        ratio = 1 / self._ratio(than)
        return self.target(f"{times:g} × as fast (is {ratio:.3g} ×)", ratio >= times)

    def target(self, text, met):
        self.targets.append((text, bool(met)))
        return self

    def _ratio(self, peer):
        return np.mean(self.ours) / np.mean(self.peers[peer])


@dataclass(frozen=True)
class Benchmark:
    """A table. The docstring of `measure` is its title and method."""

    measure: Callable[[Run], Iterator[Result]]
    tuned: str
    slow: bool
    data: tuple[str, ...]


BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(*data, tuned="no", slow=False):
    """Declare a benchmark that reads these paths in the data folder.

    `tuned` says whether settings were tuned with labels. A quick run leaves out the `slow` ones.
    """

    def declare(measure):
        name = f"{measure.__module__.split('.')[1]}.{measure.__name__}"
        BENCHMARKS[name] = Benchmark(measure, tuned, slow, data)
        return measure

    return declare
