"""`DSCNet`'s time and memory."""

import copy
import json

import numpy as np
import torch

import lrframe
from benchmarks.dscnet import plain
from benchmarks.dscnet.accuracy import SETS, TUNED, accuracy, read
from benchmarks.results import Result, benchmark
from benchmarks.running import fit, process, timed


def ours(x, clusters, seed):
    return fit("dscnet/default", {"train": x}, seed, n_clusters=clusters).clusters


def theirs(name, network, images, clusters):
    return plain.cluster(name, plain.finetune(name, copy.deepcopy(network), images), clusters)


@benchmark("orl", "coil20", tuned=TUNED)
def speed(run):
    """Beside a plain transcription.

    All of `dscnet/default` is timed, and only the transcription's fine-tuning and clustering, in
    one run. The accuracy to reach is that of the public PyTorch port, from the authors' weights.
    """
    ours(np.random.default_rng(0).random((50, 8, 8)), 2, 0)  # imports are timed for neither
    for name, port in {"orl": 85, "coil20": 86.4}.items():
        torch.manual_seed(0)
        x, y = read(run.data, name, 0)
        images, clusters = torch.from_numpy(x)[:, None], len(set(y))
        _, peer = timed(theirs, name, plain.pretrain(name, images), images, clusters)
        found, seconds = zip(*(timed(ours, x, clusters, s) for s in run.seeds(5)), strict=True)
        yield Result(f"{SETS[name]}, s", seconds, {"plain": [peer]}).faster(2, "plain")
        yield Result(f"{SETS[name]}, accuracy", [accuracy(c, y) for c in found]).at_least(port)


@benchmark("mnist", tuned=TUNED, slow=True)
def mnist(run):
    """MNIST with no labels.

    The whole command `lrframe fit --config dscnet/mnist`, with start-up, scoring and the report.
    The paper's dense layer would take 78 GB.
    """
    digits = lrframe.read("mnist", lrframe.ReadOptions(root=str(run.data / "mnist")))
    for rows in (7000, 70_000):
        runs = []
        for seed in run.seeds(3):
            order = np.random.default_rng(seed).permutation(len(digits))[:rows]
            np.savez(file := run.scratch / "digits.npz", x=digits.x[order], y=digits.y[order])
            folder = run.scratch / f"{rows}-{seed}"
            flags = [f"--data.train={file}", f"--seed_everything={seed}", f"--run_dir={folder}"]
            cost = process("-m", "lrframe", "fit", "--config=dscnet/mnist", *flags)
            scores = json.loads((folder / "results.json").read_text())["scores"]["train"]
            runs.append((100 * scores["accuracy"], *cost))
        score, seconds, memory = (
            Result(f"{rows:,} digits, {what}", values)
            for what, values in zip(
                ("accuracy", "s", "peak MB"), zip(*runs, strict=True), strict=True
            )
        )
        if rows == len(digits):
            score.at_least(95), seconds.at_most(600), memory.at_most(4000)
        yield from (score, seconds, memory)
