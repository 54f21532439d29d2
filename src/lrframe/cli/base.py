"""The LightningCLI that the model commands share."""

import argparse
import re
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import yaml
from jsonargparse import set_parsing_settings
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import LightningDataModule
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from lrframe import checkpoint, registry
from lrframe.cli import COMMANDS, arguments
from lrframe.cli.help import simplify
from lrframe.data.base import DataModule
from lrframe.data.sources import locate
from lrframe.errors import UserError, unknown
from lrframe.method import Method
from lrframe.quiet import silence_lightning
from lrframe.run.cluster import launch_options

_HELP = {"-h", "--help"}
# Options of `fit` that a config may hold, and that the other commands therefore pass over.
_FIT_OPTIONS = (
    "run_dir",
    "baseline",
    "checkpoint_seconds",
    "save_outputs",
    "wandb",
    "wandb_model",
    "project",
)


@contextmanager
def blaming_options() -> Iterator[None]:
    """Report Lightning's own objections to the trainer's options as the user's mistake."""
    try:
        yield
    except (ValueError, RuntimeError, MisconfigurationException) as error:
        *_, (raiser, _line) = traceback.walk_tb(error.__traceback__)
        if not raiser.f_globals["__name__"].startswith("lightning."):
            raise
        raise UserError(f"--trainer: {error}") from error


class _Parser(LightningArgumentParser):
    """Reports a mistake in a line or two, without the usage text of a hundred options."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        pattern = r"(?:unrecognized arguments: --|Option '|does not accept option ')([\w.+-]+)"
        if found := re.search(pattern, message):
            name = found[1]
            if group := re.search(r"Group '([\w.]+)' does not accept", message):
                name = f"{group[1]}.{name}"
            section = name.rpartition(".")[0]
            known = {action.dest for action in self._actions}
            near = [k for k in known if k.rpartition(".")[0] == section] or known
            raise unknown("option", f"--{name}", sorted(f"--{key}" for key in near))
        raise UserError("\n".join(message.splitlines()[:6]))


class Command(LightningCLI):
    """Parses a command's options and makes its method and data module; `run` does the rest."""

    model: Method
    datamodule: DataModule
    trains: ClassVar[bool] = False
    takes_plain: ClassVar[bool] = False
    usual_trainer: ClassVar[dict[str, Any]] = {
        "devices": 1,
        "enable_model_summary": False,
        "inference_mode": False,  # so that a method may use gradients while it predicts
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "val_check_interval": 0.1,
    }

    def __init__(self, name: str, given: arguments.Arguments) -> None:
        silence_lightning()
        warnings.formatwarning = lambda message, *_, **__: f"lrframe: warning: {message}\n"
        # Else a free-form option, which a checkpoint may supply, could name a class to import.
        set_parsing_settings(instantiate_subclass_spec_in_any=False)
        self.name = name
        self.saved = given.checkpoint
        if not _HELP & set(given.argv):
            if given.is_plain and not self.takes_plain:
                raise UserError(
                    f"{given.classes['model'].__name__} is a plain LightningModule, which lrframe "
                    f"can only fit. For `{name}`, make it a subclass of lrframe.Method."
                )
            if not self.trains and self.saved is None:
                raise UserError(f"{name} needs a model: give --ckpt_path <run_dir>/model.ckpt.")
            if "model" not in given.classes:
                raise UserError(
                    "no method: give a --config (see `lrframe list`), or --model with one of "
                    f"{', '.join(registry.names('methods'))}."
                )
        self.classes = {"model": Method, "data": DataModule, **given.classes}
        super().__init__(
            self.classes["model"],
            self.classes["data"],
            save_config_callback=None,
            trainer_defaults=self.usual_trainer,
            seed_everything_default=0,
            parser_class=_Parser,
            parser_kwargs={"prog": f"lrframe {name}", "description": COMMANDS[name][1]},
            args=given.argv,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--ckpt_path",
            type=str | None,
            help="A run's last.ckpt to carry on from." if self.trains else "The model to use.",
        )
        for name in () if self.trains else _FIT_OPTIONS:
            parser.add_argument(f"--{name}", type=Any, help=argparse.SUPPRESS)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        if _HELP & set(args):
            simplify(parser, None if self.trains else getattr(self.model_class, "adjustable", ()))
        self.config = parser.parse_args([arg for arg in args if arg != "--print_config"])
        if not 0 <= int(self.config.seed_everything) < 2**32:
            raise UserError(f"--seed_everything is a whole number from 0 to {2**32 - 1}.")
        if "--print_config" in args:  # the parser's own would leave out the classes
            print(yaml.safe_dump(self.plain_config(), sort_keys=False), end="")
            raise SystemExit(0)

    def _parse_ckpt_path(self) -> None:
        """Lightning would put the saved options above the flags; `resolve` put them below."""

    def instantiate_classes(self) -> None:
        # The trainer comes later, because its logger and callbacks depend on the data.
        self.config_init = self.parser.instantiate(self.config)
        self.model, self.datamodule = self.config_init.model, self.config_init.data
        if isinstance(self.model, Method):
            self.model.check_options()
        if self.saved is not None and not self.trains:
            checkpoint.restore(self.model, self.saved)
            self.model.require_trained()

    def instantiate_trainer(self, **kwargs: Any) -> Any:
        plugins = kwargs.get("plugins", self.listed("plugins"))
        kwargs |= launch_options(self.config.trainer.devices, plugins)
        if str(self.config.trainer.precision) in ("16-true", "bf16-true"):
            raise UserError("--trainer.precision: methods need full weights. Use bf16-mixed.")
        with blaming_options():
            return super().instantiate_trainer(**kwargs)

    def listed(self, name: str) -> list[Any]:
        """A trainer option that may be one thing or several, as a list."""
        value = self.config_init.trainer[name]
        return value if isinstance(value, list) else [] if value in (None, True, False) else [value]

    def destination(self, option: str) -> Path:
        """The path that an option says to write to, if nothing would be lost there."""
        config, data = self.config, self.datamodule
        path = Path(config[option]).expanduser()
        inputs = [config.input, config.ckpt_path, *(getattr(data, name) for name in data.splits)]
        if path.exists() and any(_is_same(path, source) for source in filter(None, inputs)):
            raise UserError(f"--{option} {path} would replace an input. Choose another name.")
        if path.is_dir() and any(path.iterdir()):
            raise UserError(f"--{option} {path} is a folder that is not empty. Choose another.")
        return path

    def plain_config(self) -> dict[str, Any]:
        """The options as plain values, with the method and data module by registered name."""
        config: dict[str, Any] = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        for key, group in arguments.GROUPS.items():
            name = registry.name_of(group, self.classes[key])
            config[key] = {"class_path": name, "init_args": config.get(key) or {}}
        if self.classes["data"] is LightningDataModule:  # a plain module brings its own data
            del config["data"]
        return config


def _is_same(path: Path, source: str) -> bool:
    try:
        place, _ = locate(source)
    except UserError:  # training data that has since gone
        return False
    return isinstance(place, Path) and path.samefile(place)
