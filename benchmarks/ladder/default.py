"""`ladder/default` beside scikit-learn on the same labels, and a pretrained encoder."""

from collections import defaultdict

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import minmax_scale, scale
from sklearn.semi_supervised import LabelSpreading

import lrframe
from benchmarks.results import Result, benchmark
from benchmarks.running import errors_and_seconds

TUNED = "yes, the default's rules, on digits, wine and MNIST's training images, under other draws"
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
    """scikit-learn's errors on the rows `scored(few)`, each at its best scaling and kernel."""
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
                found[name, scaling].append(100 * (guess[rows] != y[rows]).mean())
    return {
        peer: min((errors for (name, _), errors in found.items() if peer in name), key=np.mean)
        for peer in ("logistic regression", "LabelSpreading")
    }


def beside_scikit_learn(name, errors, seconds, others):
    yield Result(name, errors, others).at_most(0.5, "logistic regression").below("LabelSpreading")
    yield Result("the slowest run, processor seconds", [max(seconds)]).at_most(300)


def beside_supervised(name, config, flags, seeds):
    ours, alone = (
        errors_and_seconds(config, flags, seeds, *more)[0]
        for more in ([], ["--baseline=supervised"])
    )
    return Result(name, ours, {"supervised": alone})


@benchmark("wine", tuned=TUNED)
def tables(run):
    """`ladder/default` on tables.

    Error in % on the unlabelled rows. Each peer has the better of two scalings, standardised and 0
    to 1. LabelSpreading has the best of the knn kernel and two rbf widths, on at most 12,000 rows.
    Wine is red against white, a quarter red, with the labels drawn at random.
    """
    x, y = load_digits(return_X_y=True)
    draws = [balanced(y, 50, seed) for seed in run.seeds(3)]
    ours = errors_and_seconds(
        "ladder/default", lambda seed: as_tables(x, y, draws[seed], run.scratch), run.seeds(3)
    )
    scaled = {"standardised": scale(x), "0 to 1": minmax_scale(x)}
    others = peers(scaled, y, draws, lambda few: np.delete(np.arange(len(y)), few))
    yield from beside_scikit_learn("digits, 50 labels", *ours, others)

    files = [run.data / "wine" / f"winequality-{colour}.csv" for colour in ("red", "white")]
    colours = [np.loadtxt(file, delimiter=",") for file in files]
    x, y = np.vstack(colours)[:, :-1], np.repeat([0, 1], [len(rows) for rows in colours])

    def flags(seed):
        return as_tables(x, y, np.random.default_rng(seed).choice(len(y), 20, False), run.scratch)

    result = beside_supervised("wine, 20 labels", "ladder/default", flags, run.seeds(3))
    yield result.at_most(1, "supervised")


@benchmark("mnist", "cifar10", tuned=f"{TUNED}; not `ladder/pretrained`", slow=True)
def images(run):
    """`ladder/default` and `ladder/pretrained` on images.

    Test error in %, with the same peers on pixels from 0 to 1. `ladder/pretrained` is an ImageNet
    ResNet-18 at 64 pixels for 200 steps, on JPEG copies of CIFAR-10.
    """
    root, folder = run.data / "mnist", run.scratch
    rows = lrframe.read("mnist", lrframe.ReadOptions(root=str(root)))
    x, y, train = rows.x, rows.y, 60_000
    draws = [balanced(y[:train], 100, seed) for seed in run.seeds(2)]

    def flags(seed):
        np.savez(folder / "few.npz", x=x[draws[seed]], y=y[draws[seed]])
        np.save(folder / "rest.npy", np.delete(x[:train], draws[seed], 0))
        own = [f"--data.labeled={folder}/few.npz", f"--data.unlabeled={folder}/rest.npy"]
        return [*own, "--data.test=mnist:test", f"--data.root={root}"]

    ours = errors_and_seconds("ladder/default", flags, run.seeds(2))
    flat = x.reshape(len(x), -1).astype(np.float32) / 255
    others = peers({"0 to 1": flat}, y, draws, lambda _: np.arange(train, len(y)))
    yield from beside_scikit_learn("MNIST, 100 labels", *ours, others)

    cifar = run.data / "cifar10"
    own = [f"--data.labeled={cifar}/train", f"--data.test={cifar}/test", "--data.n_labels=250"]
    result = beside_supervised("CIFAR-10, 250 labels", "ladder/pretrained", own, run.seeds(2))
    yield result.below("supervised")
