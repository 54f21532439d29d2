"""All of `dscnet/default` against a plain transcription's fine-tuning and clustering alone.

python benchmarks/dscnet/speed.py --data FOLDER
"""

import copy
import time

import numpy as np
import plain
import torch
from common import accuracy, fit, parser, read, spread


def ours(x, clusters, seed):
    return fit("default", x, seed, n_clusters=clusters).clusters


def main(args):
    ours(np.random.default_rng(0).random((50, 8, 8)), 2, 0)  # imports are timed for neither
    for name in ("orl", "coil20"):
        torch.manual_seed(0)
        x, y = read(args.data, name, 0)
        images, clusters = torch.from_numpy(x)[:, None], len(set(y))
        network = plain.pretrain(name, images)  # not timed
        runs = {"lrframe": [], "plain": []}
        for seed in range(args.seeds):  # in turns, so that drift in the machine falls on both
            start = time.perf_counter()
            found = ours(x, clusters, seed)
            runs["lrframe"].append((time.perf_counter() - start, accuracy(found, y)))
            if seed < args.plain_runs:
                start = time.perf_counter()
                c = plain.finetune(name, copy.deepcopy(network), images)
                found = plain.cluster(name, c, clusters)
                runs["plain"].append((time.perf_counter() - start, accuracy(found, y)))
        for who, results in runs.items():
            seconds, scores = zip(*results, strict=True)
            print(f"{name} {who}: {spread(seconds)} s, {spread(scores)} %", flush=True)
        ratio = np.mean(runs["lrframe"], 0)[0] / np.mean(runs["plain"], 0)[0]
        print(f"{name}: lrframe takes {ratio:.2f} of the time", flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--plain_runs", type=int, default=2)
    main(arguments.parse_args())
