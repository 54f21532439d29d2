"""Recovery of planted low-rank matrices, with the rank not given, and time beside pyrpca's."""

from functools import partial

import numpy as np

from benchmarks.results import Result, benchmark
from benchmarks.rpca.peer import pyrpca
from benchmarks.running import fit, in_turns, timed
from lrframe_rpca import decompose

# Rows, columns, a factor on all values, the share missing.
PROBLEMS = {
    "square": (1000, 1000, 1, 0),
    "tall": (5000, 200, 1, 0),
    "wide": (200, 5000, 1, 0),
    "times 1e6": (1000, 1000, 1e6, 0),
    "times 1e-6": (1000, 1000, 1e-6, 0),
    "20% missing": (1000, 1000, 1, 0.2),
}


def problem(
    rows: int, columns: int, factor: float, missing: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A matrix of rank 10 with 10% outliers of up to ten times its rms, and that matrix alone."""
    random = np.random.default_rng(seed)
    clean = random.normal(size=(rows, 10)) @ random.normal(size=(10, columns)) / np.sqrt(10)
    x = clean + (random.random(clean.shape) < 0.1) * random.uniform(-10, 10, clean.shape)
    x[random.random(x.shape) < missing] = np.nan
    return factor * x, factor * clean


def function(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    found = decompose(x.astype(np.float32))
    return found.low_rank.numpy(), found.sparse.numpy()


def method(x: np.ndarray, **options: object) -> tuple[np.ndarray, np.ndarray]:
    outputs = fit("rpca/default", {"train": x}, **options).predict(x)
    return outputs["low_rank"], outputs["sparse"]


def error(found: np.ndarray, clean: np.ndarray) -> float:
    return float(np.linalg.norm(found - clean) / np.linalg.norm(clean))


@benchmark()
def planted(run):
    """Planted matrices.

    Rank 10, not given, with 10% outliers of up to ten times the rms. The error is the low-rank
    part's from `decompose`, relative, in the Frobenius norm. Times are for 1000 by 1000. lrframe
    works in float32 here, and pyrpca in float64.
    """
    x, clean = problem(*PROBLEMS["square"], seed=0)
    (found, _), took = timed(pyrpca, x)
    for name, sizes in PROBLEMS.items():
        cases = [problem(*sizes, seed) for seed in run.seeds(3)]
        ours, default = ([error(f(x)[0], clean) for x, clean in cases] for f in (function, method))
        peers = {"pyrpca": [error(found, clean)]} if name == "square" else {}
        yield Result(f"{name}, error", ours, {"`rpca/default`": default} | peers).at_most(1e-5)
    ways = {
        "`decompose`": function,
        "`fit` and `predict` with the exact solver": partial(method, steps=0, projection="exact"),
        "the same for `rpca/default`, which also trains an encoder": method,
    }
    for name, seconds in zip(
        ways, in_turns([partial(w, x) for w in ways.values()], 3), strict=True
    ):
        yield Result(f"{name}, s", seconds, {"pyrpca": [took]}).faster(30, "pyrpca")
