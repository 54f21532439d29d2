"""Three ways past the N x N layer, each on the same codes with no fine-tuning.

python benchmarks/dscnet/scalable.py --data FOLDER
"""

import torch
from common import SETS, accuracy, fit, parser, read, spread

from lrframe_dscnet import affinity, functional, spectral


def neighbours(keys, clusters):
    """Each row expressed by 6 others: what DSCNet does."""
    links = affinity.other_rows(torch.arange(len(keys)), keys, 6)
    return affinity.link_affinity(keys, links, clusters)


def landmarks(keys, clusters):
    """Each row expressed by 3 of a random quarter of the rows, and linked through them."""
    chosen = keys[torch.randperm(len(keys))[: len(keys) // 4]]
    links = functional.nearest(keys, chosen, 3)
    weights = torch.zeros(len(keys), len(chosen))
    weights.scatter_(1, links, affinity.link_weights(keys, chosen, links))
    return weights / weights.sum(0).clamp(min=1e-9) @ weights.T


def closed_form(keys, clusters):
    """The whole ridge C, squared, which can be applied to a vector without being stored."""
    return (keys @ keys.T).square().fill_diagonal_(0)


def main(args):
    for name in SETS:
        scores = {neighbours: [], landmarks: [], closed_form: []}
        for seed in range(args.seeds):
            x, y = read(args.data, name, seed)
            clusters = len(set(y))
            atlas = fit("default", x, seed, "no_finetuning", n_clusters=clusters).atlas
            for graph, found in scores.items():
                values, vectors = spectral.spectrum(graph(atlas.keys, clusters), clusters + 4)
                labels = spectral.kmeans(spectral.embedding(values, vectors, clusters), clusters)
                found.append(accuracy(labels[atlas.entries].numpy(), y))
        for graph, found in scores.items():
            print(f"{name} {graph.__name__}: {spread(found)} %", flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    main(arguments.parse_args())
