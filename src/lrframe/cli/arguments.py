"""A first look at the command line: bundled configs, registered names and the checkpoint."""

import argparse
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning as L
import yaml

from lrframe import checkpoint, registry
from lrframe.data.base import DataModule
from lrframe.errors import UserError
from lrframe.method import Method

GROUPS = {"model": "methods", "data": "datamodules"}


@dataclass(frozen=True)
class Arguments:
    """The classes to parse options for, the options, and the checkpoint if one was named."""

    classes: dict[str, Any]
    argv: list[str]
    checkpoint: dict[str, Any] | None

    @property
    def is_plain(self) -> bool:
        """Whether the model is a LightningModule that knows nothing of lrframe."""
        return not issubclass(self.classes.get("model", Method), Method)


def resolve(argv: list[str]) -> Arguments:
    """Order the sources of options as checkpoint < configs < flags, and find their classes."""
    parser = argparse.ArgumentParser("lrframe", add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--ckpt_path")
    for key in GROUPS:
        parser.add_argument(f"--{key}", f"--{key}.class_path", dest=key)
    known, flags = parser.parse_known_args(argv)

    layers = [_read_config(name) for name in known.config]
    layers.append({key: getattr(known, key) for key in GROUPS if getattr(known, key)})
    saved = None
    if known.ckpt_path:
        saved = checkpoint.read(Path(known.ckpt_path).expanduser())
        layers.insert(0, _recipe(saved))
        flags += ["--ckpt_path", known.ckpt_path]

    classes: dict[str, Any] = {}
    for layer in layers:
        for key, group in GROUPS.items():
            if name := _take_class(layer, key):
                classes[key] = _registered(group, name)
    if "model" in classes and "data" not in classes:
        classes["data"] = _usual_data_module(classes["model"])
    if issubclass(classes.get("model", object), Method) and not issubclass(
        classes["data"], DataModule
    ):
        raise UserError(
            f"{classes['model'].__name__} needs a subclass of lrframe.DataModule as --data."
        )
    if saved and registry.name_of("methods", classes["model"]) != saved["lrframe"]["method"]:
        raise UserError(f"{known.ckpt_path} holds a {saved['lrframe']['method']}, another method.")

    configs = [f"--config={json.dumps(layer, default=str)}" for layer in layers if layer]
    flags = [re.sub(r"^--(model|data)\.init_args\.", r"--\1.", flag) for flag in flags]
    return Arguments(classes, configs + flags, saved)


def _read_config(name: str) -> dict[str, Any]:
    path = Path(name).expanduser()
    if not path.is_file():
        path = registry.config(name.removeprefix("configs/").removesuffix(".yaml"))
    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{name} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise UserError(f"{name} is not a config: it must map option names to values.")
    return config


def _recipe(saved: dict[str, Any]) -> dict[str, Any]:
    head, state = saved["lrframe"], saved["state_dict"]["_extra_state"]
    return {
        "seed_everything": state["seed"],
        "model": {"class_path": head["method"], "init_args": head["options"]},
        "data": {"class_path": state["data"]["name"], "init_args": state["data"]["options"]},
    }


def _take_class(layer: dict[str, Any], key: str) -> str | None:
    """Remove a section's class name, leaving its options flat, and give the name."""
    section = layer.pop(key, None) or {}
    if not isinstance(section, dict):
        return str(section)
    section = dict(section)
    name = section.pop("class_path", None)
    if options := {**(section.pop("init_args", None) or {}), **section}:
        layer[key] = options
    return None if name is None else str(name)


def _registered(group: str, name: str) -> Any:
    # LightningCLI users write import paths. Only a registered class can go into a checkpoint.
    found = registry.load(group, name if name in registry.names(group) else name.rpartition(".")[2])
    base = L.LightningModule if group == "methods" else L.LightningDataModule
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{name!r} is registered in lrframe.{group}, but is no {base.__name__}.")
    return found


def _usual_data_module(model: type[L.LightningModule]) -> Any:
    if model.train_dataloader is not L.LightningModule.train_dataloader:
        return L.LightningDataModule  # it brings its own data
    return _registered("datamodules", getattr(model, "datamodule", Method.datamodule))
