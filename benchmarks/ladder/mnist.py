"""`Ladder` on MNIST with 100 labels, through `lrframe fit`."""

import torch

import lrframe
from benchmarks.ladder.plain import PlainLadder
from benchmarks.results import Result, benchmark
from benchmarks.running import Stopwatch, errors_and_seconds, fit_command

ABLATIONS = {
    "all parts": [],
    "no denoising": ["--model.denoising=false"],
    "no pseudo-labels": ["--model.pseudo_label_weight=0"],
    "no distortion, and so no noise at all": ["--model.augment=0"],
    "no averaging": ["--model.averaging=0"],
    "dense encoder": ["--model.hidden=[1000,500,250]", "--model.neighbors=0"],
    "the paper's rate and schedule": [
        "--model.learning_rate=0.002",
        "--model.decay_fraction=0.333",
    ],
}


def mnist(run, config, seeds, *flags):
    return errors_and_seconds(f"ladder/{config}", [f"--data.root={run.data}/mnist", *flags], seeds)


def plain_step_seconds(run):
    rows = lrframe.read("mnist:train", lrframe.ReadOptions(root=str(run.data / "mnist")))
    x, y = rows.tensor().flatten(1) / 255, torch.from_numpy(rows.y)
    few = torch.cat([(y == digit).nonzero()[:10, 0] for digit in range(10)])
    model = PlainLadder([784, 1000, 500, 250, 250, 250, 10], [1000, 10, *[0.1] * 5], 0.3)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002)

    def step():
        loss, _ = model.loss(x[few], y[few], x[torch.randint(len(x), (100,))])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        model.track(x[few])

    return Stopwatch.of(step)


@benchmark("mnist", slow=True)
def paper(run):
    """The paper's recipe.

    Test error in % at the last step. Seeds also draw the 100 labels. The paper's other configs run
    in the tests for a few steps, and have not been trained to the end.
    """
    yield Result("90,000 steps", mnist(run, "mnist", [0])[0], {}, "1.06 ± 0.37").at_most(1.45)
    short, seeds = "--trainer.max_steps=3000", run.seeds(3)
    peers = {"denoising off": mnist(run, "mnist", seeds, short, "--baseline=supervised")[0]}
    yield Result("3,000 steps", mnist(run, "mnist", seeds, short)[0], peers).at_most(6)


@benchmark("mnist", tuned="yes, those of training images, under another draw of the 100", slow=True)
def fast(run):
    """Faster recipes.

    Test error in % from 100 labels. The plain transcription's time is 90,000 of its steps. The
    dense recipe is permutation-invariant; it should reach 2% in half the time of the paper's
    recipe, which first does so at step 8,000.
    """
    errors, seconds = mnist(run, "mnist-fast", run.seeds(3))
    yield Result("`mnist-fast`", errors, {}, "1.06 ± 0.37").at_most(0.85)
    peers = {"plain": [90_000 * plain_step_seconds(run)]}
    yield Result("its slowest run, processor seconds", [max(seconds)], peers).at_most(
        1 / 6, "plain"
    )
    yield Result("`mnist-fast-dense`", mnist(run, "mnist-fast-dense", [0])[0]).at_most(2)


@benchmark("mnist", tuned="as above", slow=True)
def ablation(run):
    """What each part of `mnist-fast` gives.

    Test error in % after 1,000 steps, on one seed: differences of a few tenths mean little.
    """
    for name, flags in ABLATIONS.items():
        yield Result(name, mnist(run, "mnist-fast", [0], "--trainer.max_steps=1000", *flags)[0])


@benchmark("mnist")
def speed(run):
    """The time of a step.

    Milliseconds through `lrframe fit`, from one step's start to the next, in turns with a plain
    transcription of the paper. Much of the gain is from matrix products through oneDNN, which on
    AMD's processors run twice as fast as torch's. Expect less on Intel's.
    """
    times = {name: [] for name in ("plain", "mnist", "mnist-fast-dense", "mnist-fast")}
    for _ in run.seeds(3):
        times["plain"].append(1000 * plain_step_seconds(run))
        for name in list(times)[1:]:
            fit_command(f"ladder/{name}", f"--data.root={run.data}/mnist", *Stopwatch.flags)
            times[name].append(1000 * Stopwatch.seconds)
    peers = {"plain": times.pop("plain")}
    yield Result("`mnist`, the same mathematics", times.pop("mnist"), peers).faster(1.4, "plain")
    for name, values in times.items():
        yield Result(f"`{name}`", values)
