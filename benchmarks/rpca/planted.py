"""Recovery of planted low-rank matrices, with the rank not given, and time beside pyrpca's."""

import numpy as np

from benchmarks.rpca.common import fit, parser, pyrpca, spread, timed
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


def planted(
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
    outputs = fit("default", x, **options).predict(x)
    return outputs["low_rank"], outputs["sparse"]


def error(found: np.ndarray, clean: np.ndarray) -> float:
    return float(np.linalg.norm(found - clean) / np.linalg.norm(clean))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["speed", "recovery"])
    if arguments.parse_args().part == "speed":
        x, clean = planted(*PROBLEMS["square"], seed=0)
        (found, _), peer = timed(pyrpca, x)
        print(f"{'pyrpca':32} error {error(found, clean):.1e}  {peer:6.3f} s")
        for name, ((found, _), took) in {
            "decompose": timed(function, x, repeats=5),
            "RPCAEncoder, exact baseline": timed(method, x, repeats=5, steps=0, projection="exact"),
            "rpca/default, with training": timed(method, x),
        }.items():
            print(f"{name:32} error {error(found, clean):.1e}  {took:6.3f} s  {peer / took:.0f}x")
        return
    for name, problem in PROBLEMS.items():
        cases = [planted(*problem, seed) for seed in range(3)]
        errors = [[error(solve(x)[0], clean) for x, clean in cases] for solve in (function, method)]
        plain, default = (f"{spread(each, '.1e')} (worst {max(each):.1e})" for each in errors)
        print(f"{name:12} decompose {plain}  rpca/default {default}", flush=True)


if __name__ == "__main__":
    main()
