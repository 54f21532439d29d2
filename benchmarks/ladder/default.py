"""`ladder/default` beside scikit-learn on the same labels, and a pretrained encoder.

python benchmarks/ladder/default.py digits
python benchmarks/ladder/default.py wine --data FOLDER    (winequality-red.csv and -white.csv)
python benchmarks/ladder/default.py mnist --data FOLDER    (a torchvision root)
python benchmarks/ladder/default.py cifar10 --data FOLDER    (train/<class>/ and test/<class>/)
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import errors, spread
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import minmax_scale, scale
from sklearn.semi_supervised import LabelSpreading

import lrframe

RBF_ROWS = 12_000  # its matrix has their square


def balanced(y, count, seed):
    rng, classes = np.random.default_rng(seed), np.unique(y)
    each = count // len(classes)
    return np.concatenate([rng.choice(np.flatnonzero(y == c), each, False) for c in classes])


def as_tables(x, y, few, folder):
    """Flags for two CSV files. The labels in the second only score."""
    header = ",".join([*(f"x{column}" for column in range(x.shape[1])), "class"])
    table = np.column_stack([x, y])
    for name, rows in {"labeled": table[few], "unlabeled": np.delete(table, few, 0)}.items():
        np.savetxt(folder / f"{name}.csv", rows, "%g", ",", header=header, comments="")
        yield f"--data.{name}={folder / name}.csv"
    yield "--data.label=class"


def peers(scaled, y, draws, scored):
    """scikit-learn's errors on the rows `scored(few)`, for each scaling of the inputs."""
    found = defaultdict(list)
    for scaling, x in scaled.items():
        graph = kneighbors_graph(x, 7, include_self=True)  # the knn kernel's, made once
        for few in draws:
            given, rows = np.full(len(y), -1), scored(few)
            given[few] = y[few]
            kept = np.union1d(few, np.arange(len(y))[-RBF_ROWS:])
            knn = LabelSpreading(lambda *_, graph=graph: graph).fit(x, given)
            guesses = {
                "logistic regression": LogisticRegression(max_iter=1000)
                .fit(x[few], y[few])
                .predict(x),
                "LabelSpreading, knn": knn.transduction_,
            }
            # The default width, 20, suits few features; the other is set from their spread.
            for name, gamma in {"default": 20, "scaled": 20 / x.var(0).sum()}.items():
                guess = guesses[f"LabelSpreading, rbf with the {name} width"] = given.copy()
                guess[kept] = LabelSpreading(gamma=gamma).fit(x[kept], given[kept]).transduction_
            for name, guess in guesses.items():
                found[f"{name} ({scaling})"].append(100 * (guess[rows] != y[rows]).mean())
    for name, values in found.items():
        print(f"{name}: {spread(values)} % error")


def digits(_, seeds, folder):
    x, y = load_digits(return_X_y=True)
    draws = [balanced(y, 50, seed) for seed in range(seeds)]
    errors("ladder", "ladder/default", lambda seed: as_tables(x, y, draws[seed], folder), seeds)
    scaled = {"standardised": scale(x), "0 to 1": minmax_scale(x)}
    peers(scaled, y, draws, lambda few: np.delete(np.arange(len(y)), few))


def wine(data, seeds, folder):
    colours = [np.loadtxt(data / f"winequality-{c}.csv", delimiter=",") for c in ("red", "white")]
    x, y = np.vstack(colours)[:, :-1], np.repeat([0, 1], [len(rows) for rows in colours])

    def flags(seed):  # at random, so that the labels are as uneven as the classes
        return as_tables(x, y, np.random.default_rng(seed).choice(len(y), 20, False), folder)

    errors("ladder", "ladder/default", flags, seeds)
    errors("supervised", "ladder/default", lambda s: [*flags(s), "--baseline=supervised"], seeds)


def mnist(data, seeds, folder):
    rows = lrframe.read("mnist", lrframe.ReadOptions(root=str(data)))
    x, y, train = rows.x, rows.y, 60_000
    draws = [balanced(y[:train], 100, seed) for seed in range(seeds)]

    def flags(seed):
        np.savez(folder / "few.npz", x=x[draws[seed]], y=y[draws[seed]])
        np.save(folder / "rest.npy", np.delete(x[:train], draws[seed], 0))
        own = [f"--data.labeled={folder}/few.npz", f"--data.unlabeled={folder}/rest.npy"]
        return [*own, "--data.test=mnist:test", f"--data.root={data}"]

    errors("ladder", "ladder/default", flags, seeds)
    flat = x.reshape(len(x), -1).astype(np.float32) / 255
    peers({"0 to 1": flat}, y, draws, lambda _: np.arange(train, len(y)))


def cifar10(data, seeds, folder):
    flags = [f"--data.labeled={data}/train", f"--data.test={data}/test", "--data.n_labels=250"]
    errors("ladder", "ladder/pretrained", flags, seeds)
    errors("supervised", "ladder/pretrained", [*flags, "--baseline=supervised"], seeds)


if __name__ == "__main__":
    measures = {f.__name__: f for f in (digits, wine, mnist, cifar10)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[arguments.measure](arguments.data, arguments.seeds, Path(scratch))
