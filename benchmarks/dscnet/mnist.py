"""Accuracy, time and peak memory of the whole `lrframe fit` command on MNIST's digits.

python benchmarks/dscnet/mnist.py --data FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import parser, spread

import lrframe


def run(config, x, y, seed, flags):
    """Accuracy in %, seconds and GB."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "digits.npz"), x=x, y=y)
        command = [
            *(sys.executable, "-m", "lrframe", "fit", "--config", config, "--run_dir", "run"),
            *("--data.train", "digits.npz", "--model.n_clusters", "10"),
            *("--seed_everything", str(seed), "--trainer.enable_progress_bar", "false", *flags),
        ]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit("the fit failed")
        scores = json.loads(Path(folder, "run", "results.json").read_text())["scores"]["train"]
    return 100 * scores["accuracy"], seconds, usage.ru_maxrss * 1024 / 1e9


def main(args, flags):
    digits = lrframe.read("mnist", lrframe.ReadOptions(root=str(args.data)))
    for rows in args.rows:
        results = []
        for seed in args.seeds:
            order = np.random.default_rng(seed).permutation(len(digits))[:rows]
            results.append(run(args.config, digits.x[order], digits.y[order], seed, flags))
            print("  seed {}: {:.2f} %, {:.0f} s, {:.2f} GB".format(seed, *results[-1]), flush=True)
        scores, seconds, memory = zip(*results, strict=True)
        print(f"{rows:,} rows: {spread(scores)} %, {spread(seconds)} s, {max(memory):.2f} GB")


if __name__ == "__main__":
    arguments = parser(__doc__, "a torchvision root. Further flags go to `lrframe fit`")
    arguments.add_argument("--config", default="dscnet/mnist")
    arguments.add_argument("--rows", type=int, nargs="+", default=[7000, 70000])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    main(*arguments.parse_known_args())
