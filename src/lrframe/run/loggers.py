"""Local metrics, always, and Weights & Biases when asked for."""

import csv
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from lrframe.errors import UserError
from lrframe.files import atomic

_SECRET = re.compile(r"api_?key|token|password|secret|credential", re.IGNORECASE)


class MetricsFile(Logger):
    """Appends to `metrics.csv`. Lightning's CSVLogger would delete it on resuming."""

    def __init__(self, path: Path, resumed_at: int) -> None:
        super().__init__()
        self.path, self.resumed_at = path, resumed_at
        self._columns: list[str] = []

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        pass  # config.yaml holds them

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {"step": step or 0, **metrics}
        if not row.keys() <= set(self._columns):
            self._rewrite(list(row))
        with self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self._columns).writerow(row)

    def _rewrite(self, columns: list[str]) -> None:
        """Widen the header. The first time, also drop what came after the checkpoint."""
        lines = self.path.read_text("utf-8").splitlines(True) if self.path.is_file() else []
        reader = csv.DictReader(line for line in lines if line.endswith("\n"))
        rows = [row for row in reader if self._columns or self._precedes_checkpoint(row)]
        self._columns = list(dict.fromkeys([*(reader.fieldnames or []), *columns]))
        with atomic(self.path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self._columns)
            writer.writeheader()
            writer.writerows(rows)

    def _precedes_checkpoint(self, row: dict[str, str]) -> bool:
        final = any(value and name.startswith("final/") for name, value in row.items())
        return int(row["step"]) <= self.resumed_at and not final


def without_secrets(config: Any, name: str = "") -> Any:
    """A config that is fit to be shared. Loggers take keys and passwords as options."""
    if isinstance(config, dict):
        return {key: without_secrets(value, str(key)) for key, value in config.items()}
    if isinstance(config, list):
        return [without_secrets(value, name) for value in config]
    if isinstance(config, str):
        return "***" if _SECRET.search(name) else re.sub(r"://[^/@]+@", "://***@", config)
    return config


def wandb_mode(asked: str) -> str:
    """The mode to run in: `WANDB_MODE` can keep a run local, but never send one out."""
    setting = os.environ.get("WANDB_MODE")
    return setting if setting in ("offline", "disabled") else asked


def require_wandb_login() -> None:
    """Fail now: later the client would prompt for ever, or raise after the data has loaded."""
    import wandb

    if not wandb.login(prompt=False):
        raise UserError(
            "--wandb online needs a login: run `wandb login` or set WANDB_API_KEY. "
            "With --wandb offline, nothing leaves this machine."
        )


def wandb_logger(
    folder: Path, run_id: str, project: str, mode: str, config: dict[str, Any]
) -> WandbLogger:
    """A logger that stays with one W&B run across resumes."""
    # Not `offline=True`: that sets a variable which the client reads only once in a process.
    # Absolute, because the client's service keeps the working directory of its first run.
    folder, shared = folder.absolute(), without_secrets(config)
    return WandbLogger(folder.name, folder, id=run_id, project=project, mode=mode, config=shared)


def log_figures(loggers: list[Logger], figures: dict[str, Path], step: int) -> None:
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            for name, path in figures.items():
                logger.log_image(f"figures/{name}", [str(path)], step)


def log_model(loggers: list[Logger], path: Path, results: dict[str, Any]) -> None:
    import wandb

    for run in (logger.experiment for logger in loggers if isinstance(logger, WandbLogger)):
        artifact = wandb.Artifact(f"model-{run.id}", "model", metadata=results)
        artifact.add_file(str(path.absolute()))
        run.log_artifact(artifact)


def finish_wandb(loggers: list[Logger], status: int) -> None:
    """End the W&B run, which Lightning leaves open for the next fit in the process to reuse."""
    if any(isinstance(logger, WandbLogger) for logger in loggers):
        import wandb

        wandb.finish(exit_code=status)
