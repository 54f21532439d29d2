"""`RSDAdapter` on lrframe's own sprites."""

import time
from functools import cache
from itertools import permutations

import numpy as np

import lrframe
from benchmarks.results import Result, benchmark
from benchmarks.running import fit

BACKDROP = "scream/the_scream.jpg"
TASKS = list(permutations(("color", "noisy", "scream"), 2))
PEERS = {
    "source only": {"baseline": "source_only"},
    "statistics only": {"baseline": "statistics_only"},
    "RSD, no penalty": {"alignment_options": {"mismatch": 0}},
    "DARE-GRAM": {"alignment": "dare_gram", "alignment_weight": None},
    "MMD": {"alignment": "mmd", "alignment_weight": None},
}


@cache
def read(folder, part):
    options = lrframe.ReadOptions(reader_options={"backdrop": str(folder / BACKDROP)})
    rows = lrframe.read(f"sprites:{part}", options)
    return rows.x, rows.y


def measure(run, config, tasks, **options):
    """The summed errors (tasks, seeds), and the processor seconds of each fit."""
    seconds = []

    @cache
    def trained(source, target, seed):
        splits = {"source": read(run.data, source), "target": read(run.data, target)[0]}
        start = time.process_time()
        model = fit(config, splits, seed, **options)
        seconds.append(time.process_time() - start)
        return model

    def error(source, target, seed):
        # A model that sees no target row serves both targets.
        unadapted = options.get("baseline") in ("constant", "source_only")
        model = trained(source, source if unadapted else target, seed)
        x, y = read(run.data, f"{target}/test")
        return abs(model.predict(x)["prediction"] - y).mean(0).sum()

    return np.array([[error(*task, seed) for seed in run.seeds(3)] for task in tasks]), seconds


@benchmark(BACKDROP, tuned="yes, on these tasks; DARE-GRAM's and MMD's weights were not", slow=True)
def sprites(run):
    """Sprites.

    `rsd/sprites`, which is RSD with the penalty, at 32 pixels a side with Munch's *The Scream* as
    the backdrop. The error is summed over scale, x and y, on 4,096 new images. Every peer has the
    same network, `contrast` and `jitter`. The published figures are for dSprites with ResNet-18,
    a like task on other images: **the paper's table has not been rerun.**
    """
    ours, seconds = measure(run, "rsd/sprites", TASKS)
    peers = {name: measure(run, "rsd/sprites", TASKS, **own)[0] for name, own in PEERS.items()}
    for index, task in enumerate(TASKS):
        others = {name: list(errors[index]) for name, errors in peers.items()}
        yield Result(" → ".join(task), list(ours[index]), others)
    others = {name: list(errors.mean(0)) for name, errors in peers.items()}
    mean = Result("mean", list(ours.mean(0)), others, "RSD 0.237, DARE-GRAM 0.164")
    yield mean.at_most(0.2).at_most(0.5, of="source only").at_most(0.8, of="statistics only")
    yield Result("the slowest fit, processor seconds", [max(seconds)]).at_most(300)


@benchmark(BACKDROP, slow=True)
def resnet(run):
    """Sprites from a pretrained ResNet-18.

    `rsd/resnet18`: 100 steps at 32 pixels. This shows that the pretrained path works. It is far
    too short to give a good model.
    """
    ours, alone, constant = (
        list(measure(run, "rsd/resnet18", TASKS[:1], baseline=baseline)[0][0])
        for baseline in (None, "source_only", "constant")
    )
    peers = {"source only": alone, "constant": constant}
    yield Result("color → noisy", ours, peers).below("source only")
