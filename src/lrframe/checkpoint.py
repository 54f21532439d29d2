"""The model file: registered names, plain options and tensors. Loading runs no code from it."""

import os
import pickle
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import torch
from lightning.pytorch.plugins import CheckpointIO

from lrframe import __version__, registry
from lrframe.errors import UserError, unknown
from lrframe.files import atomic
from lrframe.options import option_names

if TYPE_CHECKING:
    from lrframe.method import Method

FORMAT = 1
_DAMAGE = BadZipFile, zlib.error, RuntimeError, EOFError, OSError, LookupError, ValueError


def header(model: "Method") -> dict[str, Any]:
    """What a checkpoint holds under `lrframe`, beside its `state_dict`."""
    method = registry.name_of("methods", type(model))
    return {"format": FORMAT, "version": __version__, "method": method, "options": model.options}


def write(contents: dict[str, Any], path: Path) -> None:
    # Through a Python file, so that a full disk is an OSError, if one that torch buries.
    try:
        with atomic(path) as draft, draft.open("wb") as file:
            torch.save(contents, file)
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise OSError(
            f"cannot write {path}: {cause.strerror}. Any earlier one is whole."
        ) from error


def unpack(path: Path) -> Any:
    """The tensors and plain values in any checkpoint."""
    if not path.is_file():
        raise UserError(f"no checkpoint file at {path}. A run's model is <run_dir>/model.ckpt.")
    try:
        # One handle, since a live run may replace the file. torch verifies no checksum.
        with path.open("rb") as file:
            if ZipFile(file).testzip() is not None:
                raise BadZipFile
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except pickle.UnpicklingError:
        raise UserError(
            f"{path} holds Python objects, which could run code if loaded, so it is not an lrframe "
            "checkpoint. Save only tensors and plain values, among hyper-parameters too."
        ) from None
    except _DAMAGE:
        raise UserError(f"{path} is damaged, or is not an lrframe checkpoint.") from None


def read(path: Path) -> dict[str, Any]:
    contents = unpack(path)
    if not isinstance(contents, dict) or "lrframe" not in contents:
        raise UserError(
            f"{path} is not an lrframe checkpoint. A plain LightningModule carries on by --run_dir."
        )
    head = contents["lrframe"]
    if head["format"] > FORMAT:
        raise UserError(
            f"{path} has format {head['format']}, from lrframe {head['version']}. "
            f"This version reads formats up to {FORMAT}: upgrade lrframe."
        )
    if _names_a_class([head, contents["state_dict"]["_extra_state"]["data"]]):
        raise UserError(f"{path} names an import path, which no lrframe checkpoint does.")
    return contents


def _names_a_class(value: Any) -> bool:
    """Whether the command's parser would import something. It also parses text as YAML."""
    if isinstance(value, dict):
        return "class_path" in value or _names_a_class(list(value.values()))
    if isinstance(value, list | tuple):
        return any(map(_names_a_class, value))
    return isinstance(value, str) and "class_path" in value and ":" in value


def restore(model: "Method", contents: dict[str, Any]) -> None:
    """Give a newly made method the saved state."""
    saved = contents["lrframe"]["options"]
    changed = [name for name, value in model.options.items() if saved.get(name, value) != value]
    if fixed := [name for name in changed if name not in model.adjustable]:
        free = ", ".join(model.adjustable)
        hint = f" A trained model can change {free}." if free else ""
        raise UserError(f"another --model.{fixed[0]} needs a new fit.{hint}")
    model.check_options()
    model.load_state_dict(contents["state_dict"])
    model.loaded(changed)


def load(path: str | os.PathLike[str], **options: Any) -> "Method":
    """Open a checkpoint as a model on the CPU, ready to `predict`.

    Args:
        path: A run's `model.ckpt`, or a file from `Method.save`.
        **options: Method options to use in place of the saved ones.
    """
    contents = read(Path(path))
    cls = registry.load("methods", contents["lrframe"]["method"])
    for name in options.keys() - option_names(cls):
        raise unknown("option", name, option_names(cls), cls.__name__)
    model: Method = cls(**{**contents["lrframe"]["options"], **options})
    restore(model, contents)
    return model.eval()


class AtomicCheckpointIO(CheckpointIO):
    """Lightning's own stages through $TMPDIR, where a failed write can empty the old file."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        write(checkpoint, Path(path))

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return dict(unpack(Path(path)))

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)
