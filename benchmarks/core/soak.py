"""Kill each method's fit at random moments, start it again, and compare with an unbroken run."""

import contextlib
import io
import json
import multiprocessing
import random
import sys
import time

import torch

from benchmarks.core.jobs import write_jobs
from benchmarks.results import Result, benchmark
from lrframe.cli import main

# A fork of a process that has done the imports starts at once, so kills fall in the run itself.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["lrframe.cli.fit", "matplotlib.figure", "torch._dynamo"])


def fit(argv):
    torch.set_num_threads(1)
    with contextlib.redirect_stdout(io.StringIO()):
        sys.exit(main(argv))


def attempt(argv, folder, after_step=None, delay=0.0):
    """Run the fit. With `after_step`, SIGKILL it `delay` seconds after it has logged that step."""
    process = PROCESSES.Process(target=fit, args=([*argv, f"--run_dir={folder}"],))
    before = written(folder / "run.json")
    process.start()
    if after_step is not None:
        while process.is_alive() and (
            written(folder / "run.json") == before or logged(folder) < after_step
        ):
            time.sleep(0.002)
        time.sleep(delay)
        process.kill()
    process.join()
    if process.exitcode not in (0, -9):
        raise RuntimeError(f"the fit in {folder} ended with status {process.exitcode}")
    return process.exitcode == -9


def written(path):
    return path.exists() and path.stat().st_mtime_ns


def logged(folder):
    path = folder / "metrics.csv"
    lines = path.read_text().split("\n")[1:-1] if path.exists() else []
    return int(lines[-1].partition(",")[0]) if lines else 0


def soak(argv, folder, kills, steps):
    """The steps at which kills struck, and what differs in the end from the unbroken run."""
    # Saving after every step puts many of the kills inside a write.
    argv = [*argv, f"--trainer.max_steps={steps}", "--trainer.log_every_n_steps=1"]
    argv += ["--trainer.accelerator=cpu", "--checkpoint_seconds=0"]
    whole, broken = folder / "whole", folder / "broken"
    attempt(argv, whole)
    rng, struck = random.Random(0), []
    moments = sorted([steps, *(rng.randrange(steps) for _ in range(kills - 1))])
    for moment in moments:  # the last is in the closing step, or while the results are written
        if attempt(argv, broken, moment, rng.uniform(0, 0.05 if moment < steps else 0.3)):
            struck.append(logged(broken))
    attempt(argv, broken)
    ends = [outcome(whole), outcome(broken)]
    return struck, [
        name for name in {**ends[0], **ends[1]} if ends[0].get(name) != ends[1].get(name)
    ]


def outcome(folder):
    state = torch.load(folder / "model.ckpt")["state_dict"]
    return {
        **{k: v.numpy().tobytes() if torch.is_tensor(v) else v for k, v in state.items()},
        "metrics.csv": (folder / "metrics.csv").read_text(),
        "results.json": json.loads((folder / "results.json").read_text()),
        "files": sorted(str(path.relative_to(folder)) for path in folder.rglob("*")),
    }


@benchmark(slow=True)
def kills(run):
    """Kills.

    Each fit saves after every step, so that many kills fall inside a write. It gets SIGKILL at 25
    random moments, the last in its closing step or results, and is started again each time. The
    figure counts what then differs from an unbroken run: weights, metrics, results, list of files.
    """
    for method, job in write_jobs(run.scratch).items():
        struck, differing = soak(job, run.scratch / method, kills=25, steps=100)
        yield Result(f"`{method}/default`", [len(differing)], note=f"{len(struck)} kills").at_most(
            0
        )
