"""Reading and predicting, beside the bare library calls. The inputs are generated.

python benchmarks/core/files.py {tables,images,predict,row} --scratch FOLDER    (up to 3 GB)
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import torch
from PIL import Image
from pyarrow import csv, parquet

import lrframe


def table(rows, columns=100):
    rng = np.random.default_rng(0)
    values = {f"c{index}": rng.normal(size=rows).round(4) for index in range(columns)}
    return pa.table({"id": np.arange(rows), **values, "y": rng.choice(["a", "b", "c"], rows)})


def table_file(scratch, rows, suffix):
    path = scratch / f"{rows}{suffix}"
    if not path.exists():
        if suffix == ".xlsx":
            table(rows).to_pandas().to_excel(path, index=False)
        else:
            (csv.write_csv if suffix == ".csv" else parquet.write_table)(table(rows), path)
    return path


def side_by_side(name, ours, bare, repeats, unit=1):
    """Medians and ranges, taken in turns so that drift in the machine falls on both."""
    times = {ours: [], bare: []}
    for _ in range(repeats + 1):
        for call, seconds in times.items():
            start = time.perf_counter()
            call()
            seconds.append((time.perf_counter() - start) * unit)
    mine, theirs = (statistics.median(seconds[1:]) for seconds in times.values())
    spreads = ["{:.3g} to {:.3g}".format(*np.percentile(t[1:], [10, 90])) for t in times.values()]
    print(
        f"{name}: lrframe {mine:.3g} ({spreads[0]}), bare {theirs:.3g} ({spreads[1]}), "
        f"ratio {mine / theirs:.2f}",
        flush=True,
    )


def tables(scratch):
    """Each library's own call, against all of reading: checks, labels and a float32 matrix."""

    def sheet(path):
        return list(openpyxl.load_workbook(path, read_only=True).active.values)

    options = lrframe.ReadOptions(label="y")
    for suffix, rows, bare, repeats in [
        (".csv", 10_000, csv.read_csv, 15),
        (".csv", 200_000, csv.read_csv, 7),
        (".parquet", 10_000, parquet.read_table, 15),
        (".parquet", 200_000, parquet.read_table, 7),
        (".xlsx", 2_000, sheet, 3),
    ]:
        path = table_file(scratch, rows, suffix)
        side_by_side(
            f"{path.name}, seconds",
            lambda path=path: lrframe.read(path, options),
            lambda path=path, bare=bare: bare(path),
            repeats,
        )


def images(scratch):
    folder, rng = scratch / "jpegs", np.random.default_rng(0)
    for index in () if folder.exists() else range(60_000):
        path = folder / str(index % 10) / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype="u1")).resize((32, 32)).save(path)

    def bare():
        return np.stack([np.asarray(Image.open(path)) for path in sorted(folder.glob("*/*.jpg"))])

    side_by_side("60,000 JPEGs, seconds", lambda: lrframe.read(folder), bare, 3)


def trained(scratch, columns):
    path = scratch / f"model{columns}.ckpt"
    frame = table(300, columns).to_pandas()
    estimator = lrframe.Estimator("Ladder", steps=10).fit(
        frame.drop(columns=["id", "y"]), frame["y"]
    )
    estimator.model_.save(path)
    return path


def predict(scratch):
    """The command in a new process, timed from the end of its imports."""
    command = ["predict", "--ckpt_path", trained(scratch, 100), "--output", scratch / "out.csv"]
    for suffix in (".csv", ".parquet"):
        for rows in (10, 100_000, 1_000_000):
            path = table_file(scratch, rows, suffix)
            seconds, peaks = zip(
                *(timed([*command, "--input", path]) for _ in range(3)), strict=True
            )
            print(
                f"{rows:,} rows of {suffix}: {statistics.median(seconds):.2f} s "
                f"({min(seconds):.2f} to {max(seconds):.2f}), peak {max(peaks) / 1e9:.2f} GB",
                flush=True,
            )


def timed(argv):
    """Seconds, and the peak of resident bytes (mapped files included) as Linux reports it."""
    code = (
        "import sys, time, lrframe.cli.predict; start = time.perf_counter();"
        "assert not lrframe.cli.main(sys.argv[1:]); print(time.perf_counter() - start);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    *_, seconds, peak = subprocess.check_output([sys.executable, "-c", code, *argv]).split()
    return float(seconds), int(peak) * 1024


def row(scratch):
    for columns in (10, 100, 784):
        model = lrframe.load(trained(scratch, columns))
        x = np.zeros((1, columns), np.float32)
        network = torch.no_grad()(model.predictor)
        side_by_side(
            f"one row of {columns}, ms",
            lambda model=model, x=x: model.predict(x),
            lambda network=network, x=x: network(torch.from_numpy(x)),
            2000,
            unit=1000,
        )


if __name__ == "__main__":
    measures = {call.__name__: call for call in (tables, images, predict, row)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--scratch", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    measures[arguments.measure](arguments.scratch)
