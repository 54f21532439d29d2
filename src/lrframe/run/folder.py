"""The run folder, and the rule that it only ever holds one run."""

import json
import os
import time
import uuid
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from lrframe.errors import UserError
from lrframe.files import remove_drafts, write_text
from lrframe.run.identity import require_same_run

_LOCK = ".lock"


def new_path(method: str) -> Path:
    return (
        Path("runs") / f"{method.lower()}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    )


class RunFolder:
    """The files of one run. Nothing is written before `claim`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.ckpt"
        self.last = path / "last.ckpt"
        self.metrics = path / "metrics.csv"
        self.results = path / "results.json"
        self.config = path / "config.yaml"
        self.report = path / "report.html"
        self.record = path / "run.json"
        # Listed first, because the first rank may be claiming the folder at this moment.
        occupied = path.is_file() or any(not file.name.startswith(".") for file in path.glob("*"))
        if self.record.is_file():
            self.saved: dict[str, Any] = json.loads(self.record.read_text(encoding="utf-8"))
        elif occupied:
            raise UserError(f"{path} is not empty and holds no run. Choose another --run_dir.")
        else:
            self.saved = {}
        assigned = os.environ.get("WANDB_RUN_ID")  # by a sweep's agent, which waits for that run
        self.id: str = self.saved.get("id", assigned or uuid.uuid4().hex[:12])
        self._lock: FileLock | None = None

    def outputs(self, name: str) -> Path:
        """The place for outputs called `name`. Whatever is there will be replaced."""
        own = (self.model, self.last, self.metrics, self.results, self.config, self.report)
        taken = {*(file.name for file in own), self.record.name, "figures", "wandb"}
        if Path(name).name != name or name.startswith(".") or name.casefold() in taken:
            raise UserError(
                f"--save_outputs takes a new plain name in the run folder, not {name!r}. "
                "To write elsewhere, use `lrframe predict`."
            )
        return self.path / name

    def check(self, identity: dict[str, Any]) -> None:
        if self.saved:
            require_same_run(self.path, self.saved["identity"], identity)

    def claim(self, identity: dict[str, Any], config: dict[str, Any]) -> None:
        """Make the folder this process's, and record the run in it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = FileLock(self.path / _LOCK, timeout=0)
            self._lock.acquire()
        except Timeout:
            raise UserError(f"another process is training in {self.path}.") from None
        remove_drafts(self.path)
        write_text(self.record, json.dumps({"id": self.id, "identity": identity}, indent=2) + "\n")
        write_text(self.config, yaml.safe_dump(config, sort_keys=False))

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def finished_results(self, steps: int) -> dict[str, Any] | None:
        """The results, if the run has been taken through `steps` steps and its closing step."""
        if not (self.results.is_file() and self.model.is_file()):
            return None
        results: dict[str, Any] = json.loads(self.results.read_text(encoding="utf-8"))
        return results if results["steps"] == steps else None
