"""Predicting a million rows, and one."""

from functools import partial

import numpy as np
import torch

import lrframe
from benchmarks.core.readers import FORMATS, table
from benchmarks.results import Result, benchmark
from benchmarks.running import in_turns, process


def trained(columns):
    frame = table(300, columns).to_pandas()
    x, y = frame.drop(columns=["id", "y"]), frame["y"]
    return lrframe.Estimator("Ladder", steps=10).fit(x, y).model_


@benchmark(slow=True)
def million(run):
    """A million rows.

    `lrframe predict` with a `ladder/default` model, from a table of 100 columns to a CSV file.
    Times are those of a whole process, less that for ten rows. Peak memory includes mapped files.
    """
    trained(100).save(model := run.scratch / "model.ckpt")
    command = [
        "-m",
        "lrframe",
        "predict",
        "--ckpt_path",
        model,
        "--output",
        run.scratch / "out.csv",
    ]
    for suffix in (".csv", ".parquet"):
        costs = []
        for rows in (10, 100_000, 1_000_000):
            FORMATS[suffix][1](path := run.scratch / f"rows{suffix}", rows)
            costs.append(np.array([process(*command, "--input", path) for _ in run.seeds(3)]))
        tenth, whole = (list(cost[:, 0] - costs[0][:, 0].mean()) for cost in costs[1:])
        yield Result(f"{suffix}, s", whole, {"a tenth of the rows": tenth})
        yield Result(f"{suffix}, peak MB", list(costs[2][:, 1])).at_most(2000)


@benchmark()
def row(run):
    """One row.

    Milliseconds through `predict` of a loaded `Ladder`, beside its network with no scaling or
    checks. Each figure is the median of 1,000 calls.
    """
    for columns in (10, 100, 784):
        model, x = trained(columns), np.zeros((1, columns), np.float32)
        calls = partial(model.predict, x), partial(model.predictor, torch.from_numpy(x))
        with torch.no_grad():
            ours, bare = 1000 * np.median(in_turns(calls, 1000), axis=1)
        result = Result(f"{columns} columns", [ours], {"the network": [bare]})
        yield result.target("twice that, or 0.5 more", ours <= max(2 * bare, bare + 0.5))
