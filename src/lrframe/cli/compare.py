"""`lrframe compare`: fit a method and its baselines over several seeds, and say which is better."""

import hashlib
import io
import json
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser

from lrframe.cli.arguments import resolve
from lrframe.cli.fit import Fit
from lrframe.errors import Interrupted, UserError, unknown
from lrframe.files import atomic, write_text
from lrframe.run.cluster import launcher_layout
from lrframe.run.comparison import Comparison
from lrframe.run.folder import RunFolder
from lrframe.run.summary import describe_data

_STOPPED = "stopped and saved. To carry on, run the same command again."


def run(command: str, argv: list[str]) -> None:
    Compare(command, resolve(argv)).run()


class Compare(Fit):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        add = parser.add_argument
        add("--seeds", type=int, default=5, help="Runs of each, counting up from the seed.")
        add("--baselines", type=list[str] | None, help="Those to run. By default, all.")

    def run(self) -> None:
        method = self.method
        self._check_request()
        self.datamodule.setup("fit")
        self.model.spec = self.datamodule.spec  # its baselines may depend on the data
        if not (baselines := self.config.baselines or list(self.model.baselines())):
            raise UserError(f"{method} has no baseline to compare it with on such data.")
        variants = {method: [], **{name: ["--baseline", name] for name in baselines}}
        seeds = range(self.datamodule.seed, self.datamodule.seed + self.config.seeds)
        folder = self._claim()
        try:
            print(describe_data(self.datamodule), flush=True)
            del self.datamodule  # each run reads its own
            runs: dict[str, list[dict[str, Any]]] = {name: [] for name in variants}
            for seed in seeds:
                for name, flags in variants.items():
                    print(f"{name}, seed {seed}", flush=True)
                    runs[name].append(self._fit(folder, name, seed, flags))
            self._conclude(Comparison.of(self.model, runs), folder.path, seeds)
        except Interrupted as stop:
            raise Interrupted(_STOPPED, stop.status) from None
        finally:
            folder.release()

    def _check_request(self) -> None:
        config, declared = self.config, self.model.baselines()
        if config.baseline or config.ckpt_path:
            raise UserError("compare trains anew: give a --config, no --baseline or --ckpt_path.")
        if launcher_layout():
            raise UserError("compare starts its own ranks: run it once, with --trainer.devices.")
        if config.seeds < 1:
            raise UserError(f"--seeds must be at least 1, not {config.seeds}.")
        for name in set(config.baselines or ()) - declared.keys():
            raise unknown("baseline", name, declared)

    def _claim(self) -> RunFolder:
        """A folder of runs. Its default name follows from the comparison, so a rerun finds it."""
        identity = self._identity() | {"model": f"a comparison of {self.method}"}
        identity |= {f"trainer.{k}": self.config.trainer[k] for k in ("max_steps", "max_epochs")}
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
        path = self.config.run_dir or f"runs/compare-{self.method.lower()}-{digest}"
        folder = RunFolder(Path(path).expanduser())
        folder.check(identity)
        settings = self._settings()
        for name in ("seeds", "baselines", "save_outputs"):
            del settings[name]
        folder.claim(identity, settings)
        return folder

    def _fit(self, folder: RunFolder, name: str, seed: int, flags: list[str]) -> dict[str, Any]:
        path, trainer = folder.path / f"{name}-seed{seed}", self.config.trainer
        argv = [f"--config={folder.config}", f"--run_dir={path}", f"--seed_everything={seed}"]
        if trainer.devices in (1, "1"):
            with redirect_stdout(io.StringIO()):
                Fit("fit", resolve(argv + flags)).run()
        else:
            _fit_in_new_process(argv + flags)
        results: dict[str, Any] = json.loads(RunFolder(path).results.read_bytes())
        return results

    def _conclude(self, comparison: Comparison, path: Path, seeds: range) -> None:
        verdict = comparison.verdict()
        values = {
            variant: {name: each.tolist() for name, each in found.items()}
            for variant, found in comparison.values.items()
        }
        record = {"verdict": verdict, "split": comparison.split, "seeds": [*seeds], "runs": values}
        write_text(path / "comparison.json", json.dumps(record, indent=2) + "\n")
        if comparison.names:
            with atomic(path / "comparison.png") as draft:
                comparison.figure().savefig(draft, dpi=110)
            split = comparison.split
            what = f"Scores on the {split} rows" if split else "Measures that need no labels"
            print(f"\n{what}, as mean and standard deviation over seeds:\n{comparison.table()}")
        print(f"\nThe runs and comparison.png are in {path}\n{verdict}")


def _fit_in_new_process(argv: list[str]) -> None:
    """Lightning starts further ranks by repeating the command line, which must be that of a fit."""
    command = [sys.executable, "-m", "lrframe", "fit", *argv]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        handlers = {
            number: signal.signal(number, lambda number, _: child.send_signal(number))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        status = child.wait()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if status:  # the child has said why
        raise Interrupted(_STOPPED, status) if status > 128 else SystemExit(status)
