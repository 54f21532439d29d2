"""`DSCNet`'s accuracy on ORL, COIL20 and Yale B."""

import numpy as np
import torch
from scipy.io import loadmat

from benchmarks.results import Result, benchmark
from benchmarks.running import fit
from lrframe_dscnet import affinity, functional, spectral
from lrframe_dscnet.scores import agreement

SETS = {"orl": "ORL", "coil20": "COIL20", "yaleb": "Yale B"}
PUBLISHED = {"orl": "86.0", "coil20": "94.9", "yaleb": "97.3"}
TUNED = "yes, the default's rules were chosen while looking at scores on these sets"


def read(folder, name, seed):
    """Rows and labels in an order drawn from `seed`: the files are sorted by class."""
    if name == "yaleb":
        file = np.load(folder / "yaleb" / "yaleb_48x42.npz")
        x, y = file["images"], file["labels"]
    else:
        file = loadmat(folder / name / {"orl": "ORL_32x32.mat", "coil20": "COIL20.mat"}[name])
        x, y = file["fea"].reshape(-1, 32, 32).transpose(0, 2, 1), file["gnd"].ravel()
    order = np.random.default_rng(seed).permutation(len(x))
    return x[order].astype(np.float32), y[order]


def accuracy(clusters, labels):
    return 100 * agreement(clusters, labels)["accuracy"]


def scores(run, config, name, baseline=None, change=lambda x, y: (x, y)):
    found = []
    for seed in run.seeds(5):
        x, y = change(*read(run.data, name, seed))
        model = fit(f"dscnet/{config}", {"train": x}, seed, baseline, n_clusters=len(set(y)))
        found.append(accuracy(model.clusters, y))
    return found


def sorted_and_rescaled(x, y):
    order = y.argsort(kind="stable")
    return (x / 255 if x.max() > 1 else x * 255)[order], y[order]


@benchmark(*SETS, tuned="yes, on these sets", slow=True)
def configs(run):
    """The paper's networks from random weights, and the tuned configs.

    Accuracy in % under the best one-to-one matching, at the last step. Each seed shuffles the rows.
    None uses a pretrained encoder. The paper's configs start from pixels, and keep its layers and
    affinity with other loss weights and step counts. The tuned ones start from histograms of edge
    orientation, and tuned ORL trains no encoder. COIL100 was not measured.
    """
    for suffix, limits in {"": (83, 88, 95), "_tuned": (90, 99, 98)}.items():
        for name, limit in zip(SETS, limits, strict=True):
            found = scores(run, name + suffix, name)
            yield Result(f"`{name}{suffix}`", found, {}, PUBLISHED[name]).at_least(limit)


@benchmark(*SETS, tuned=TUNED)
def default(run):
    """`dscnet/default`, given only the number of clusters.

    Accuracy in %, beside its three baselines, which train no encoder. The second row of each pair
    has the rows sorted by class, and pixels from 0 to 255 swapped with 0 to 1.
    """
    for (name, title), limit in zip(SETS.items(), (80, 85, 90), strict=True):
        peers = {b: scores(run, "default", name, b) for b in ("no_finetuning", "raw", "kmeans")}
        yield Result(title, scores(run, "default", name), peers, PUBLISHED[name]).at_least(limit)
        yield Result(
            f"{title}, rearranged", scores(run, "default", name, None, sorted_and_rescaled)
        )


def neighbours(keys, clusters):
    links = affinity.other_rows(torch.arange(len(keys)), keys, 6)
    return affinity.link_affinity(keys, links, clusters)


def landmarks(keys, clusters):
    chosen = keys[torch.randperm(len(keys))[: len(keys) // 4]]
    links = functional.nearest(keys, chosen, 3)
    weights = torch.zeros(len(keys), len(chosen))
    weights.scatter_(1, links, affinity.link_weights(keys, chosen, links))
    return weights / weights.sum(0).clamp(min=1e-9) @ weights.T


def closed_form(keys, clusters):
    return (keys @ keys.T).square().fill_diagonal_(0)


@benchmark(*SETS, tuned="the codes' `penalty_weight` suits the first graph")
def graphs(run):
    """Why sparse neighbourhoods.

    Accuracy in % of three graphs that need no N by N memory, on the default's codes with no
    fine-tuning: 6 neighbours a row, as lrframe does; 3 landmarks a row, among a quarter of the
    rows; and the closed-form C, squared.
    """
    for name, title in SETS.items():
        found = {neighbours: [], landmarks: [], closed_form: []}
        for seed in run.seeds(3):
            x, y = read(run.data, name, seed)
            count = len(set(y))
            atlas = fit(
                "dscnet/default", {"train": x}, seed, "no_finetuning", n_clusters=count
            ).atlas
            for graph, each in found.items():
                values, vectors = spectral.spectrum(graph(atlas.keys, count), count + 4)
                labels = spectral.kmeans(spectral.embedding(values, vectors, count), count)
                each.append(accuracy(labels[atlas.entries].numpy(), y))
        peers = {"landmarks": found[landmarks], "closed form": found[closed_form]}
        yield Result(title, found[neighbours], peers)
