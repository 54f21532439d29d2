"""Rerun benchmarks and write docs/benchmarks.md. Tables that are not rerun keep their record."""

import argparse
import importlib
import json
import os
import platform
import sys
import tempfile
from dataclasses import asdict
from datetime import date
from pathlib import Path

import torch

from benchmarks import page
from benchmarks.results import BENCHMARKS, Run
from lrframe.quiet import silence_lightning

MODULES = """
    ladder.mnist ladder.default
    rpca.sbi rpca.planted rpca.encoder rpca.stream rpca.voice rpca.alignment
    dscnet.accuracy dscnet.speed
    rsd.tables rsd.sprites rsd.loss
    core.startup core.features core.readers core.large core.steps core.scaling core.soak
"""


def hardware():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{processor}, {torch.get_num_threads()} of {os.cpu_count()} cores{gpu}"


def rerun(name, data, quick):
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for result in BENCHMARKS[name].measure(Run(data, Path(scratch), quick)):
            print(*filter(None, page.cells(result).values()), sep=" | ", flush=True)
            results.append(asdict(result))
    record = {"date": str(date.today()), "hardware": hardware(), "results": results}
    page.record_path(name).write_text(
        json.dumps(record, ensure_ascii=False, default=float) + "\n", "utf-8"
    )


def declare_all():
    """Fill BENCHMARKS in the order of MODULES, whichever of them was imported first."""
    for module in MODULES.split():
        imported = importlib.import_module(f"benchmarks.{module}").__name__
        for name in [n for n, one in BENCHMARKS.items() if one.measure.__module__ == imported]:
            BENCHMARKS[name] = BENCHMARKS.pop(name)


def main(argv=None):
    declare_all()
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    modes = "quick: one seed, and no slow table unless it is named. page: measure nothing"
    parser.add_argument("mode", choices=["quick", "full", "page"], help=modes)
    parser.add_argument("names", nargs="*", help=f"a group such as rsd, or: {' '.join(BENCHMARKS)}")
    parser.add_argument("--data", type=Path, default=Path("data"), help="see docs/benchmarks.md")
    args = parser.parse_args(argv)
    if unknown := set(args.names) - {*BENCHMARKS, *(name.split(".")[0] for name in BENCHMARKS)}:
        parser.error(f"no benchmark is named {unknown.pop()}")

    silence_lightning()
    for name, benchmark in BENCHMARKS.items() if args.mode != "page" else ():
        in_group = not args.names or name.split(".")[0] in args.names
        if not (name in args.names or (in_group and (args.mode == "full" or not benchmark.slow))):
            continue
        if absent := [path for path in benchmark.data if not (args.data / path).exists()]:
            print(f"{name}: left out, for {args.data / absent[0]} is missing", file=sys.stderr)
            continue
        print(name, flush=True)
        rerun(name, args.data.absolute(), args.mode == "quick")
    page.PAGE.write_text(page.text(), "utf-8")


if __name__ == "__main__":
    main()
