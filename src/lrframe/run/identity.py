"""What makes a run this run. Where its files lie does not matter; what they hold does."""

from pathlib import Path
from typing import Any

from lrframe.data.base import DataModule
from lrframe.data.readers.images import digest
from lrframe.errors import UserError
from lrframe.method import Method


def named_files(model: Method) -> dict[str, Path]:
    """The files that the method's options name, by option."""
    files = {
        name: Path(text).expanduser() for name in model.files if (text := getattr(model, name))
    }
    for name, path in files.items():
        if not path.is_file():
            raise UserError(f"--model.{name}: no such file: {path}")
    return {name: path.absolute() for name, path in files.items()}


def method_identity(model: Method) -> dict[str, Any]:
    files = named_files(model).items()
    contents = {name: f"a file with the digest {digest([path])[:12]}" for name, path in files}
    return {f"model.{name}": value for name, value in (model.options | contents).items()}


def data_identity(data: DataModule) -> dict[str, Any]:
    identity: dict[str, Any] = {}
    for name, value in data.recipe()["options"].items():
        if name in data.splits:
            rows = data.given.get(name)
            identity[f"contents.{name}"] = None if rows is None else rows.fingerprint
        elif name != "root":
            identity[f"data.{name}"] = value
    return identity


def require_same_run(where: Path, saved: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse, by name, any difference between two runs' identities but a greater length."""
    changes = []
    for name, new in now.items():
        old = saved.get(name, new)  # an option added since then has the behaviour of its default
        if old == new or (name == "steps" and new >= old):
            continue
        if name.startswith("contents."):
            what = "is no longer given" if new is None else "is new" if old is None else "differs"
            changes.append(f"the data in --data.{name.removeprefix('contents.')} {what}")
        elif name == "steps":
            changes.append(f"it was {old} steps long (--trainer.max_steps), now only {new}")
        else:
            changes.append(f"--{name} was {old!r}, now {new!r}")
    if changes:
        shown = changes[:1] if saved["model"] != now["model"] else changes[:8]
        raise UserError(
            f"{where} holds a different run: {'; '.join(shown)}. "
            "Undo the change to carry on with it, or start anew in another --run_dir."
        )
