"""How long the command takes to get going."""

import numpy as np

from benchmarks.core.jobs import write_jobs
from benchmarks.results import Result, benchmark
from benchmarks.running import process


def seconds(run, *commands):
    """Each command's times, taken in turns."""
    rounds = [[process(*argv, cwd=run.scratch)[0] for argv in commands] for _ in run.seeds(3)]
    return [list(times) for times in zip(*rounds, strict=True)]


@benchmark()
def startup(run):
    """Start-up.

    Seconds of a whole process. For `fit`, it ends at the first step of the default config, on a
    small data set.
    """
    jobs, lrframe = write_jobs(run.scratch), ["-m", "lrframe"]
    python, *light = seconds(run, ["-c", "pass"], [*lrframe, "--help"], [*lrframe, "list"])
    for name, times in zip(("--help", "list"), light, strict=True):
        yield Result(f"`lrframe {name}`", times, {"Python alone": python})
    leave = "--trainer.callbacks=benchmarks.core.leave.LeaveAtOnce"
    fits = [[*lrframe, *job, leave] for job in jobs.values()]
    imports = (
        f"import gc, os; {first}import lightning; os._exit(0)" for first in ("", "gc.disable(); ")
    )
    bare, paused, *ours = seconds(run, *(["-c", code] for code in imports), *fits)
    peers = {"`import lightning`": bare, "with the collector paused, as lrframe has it": paused}
    for name, times in zip(jobs, ours, strict=True):
        added = np.mean(times) - np.mean(bare)
        result = Result(f"`{name}/default`", times, peers)
        yield result.target(f"at most 1 s more (is {added:.2f} s)", added <= 1)
