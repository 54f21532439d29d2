"""The `lrframe` command. Help, version, `list` and `new-plugin` import no torch."""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from lrframe import __version__
from lrframe.errors import Interrupted, UserError

# Each command's module, which has a `run(command, argv)`, and what it does.
COMMANDS = {
    "fit": ("fit", "train a method, or carry on with a run"),
    "validate": ("evaluate", "score a model on --data.val"),
    "test": ("evaluate", "score a model on --data.test"),
    "predict": ("predict", "write a model's outputs for new rows"),
    "compare": ("compare", "fit a method and its baselines over several seeds"),
    "export": ("export", "write a model as ONNX or for torch.export"),
    "list": ("listing", "show the installed methods, data modules, data sets and configs"),
    "new-plugin": ("new_plugin", "write an installable package with a method of your own"),
}

_EPILOG = """\
examples:
  lrframe fit --config ladder/demo
  lrframe fit --config ladder/default --data.labeled few.csv --data.unlabeled rest.csv \\
      --data.label grade --run_dir runs/a
  lrframe predict --ckpt_path runs/a/model.ckpt --input new.csv --output grades.csv
  lrframe compare --config runs/a/config.yaml --seeds 5
  lrframe export --ckpt_path runs/a/model.ckpt --output model.onnx
  lrframe fit --config ladder/default --help    (a command's options, with that config's method)
"""


def program() -> int:
    """`main`, for a process that does nothing else."""
    # Importing torch makes millions of objects that last. The collector would spend a second
    # looking through them, and as long again at the exit.
    try:
        gc.disable()
        for command in COMMANDS.keys() & sys.argv[1:2]:
            _module(command)
        gc.freeze()
        gc.enable()
        return main(sys.argv[1:])
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()


def _module(command: str) -> ModuleType:
    return import_module(f"lrframe.cli.{COMMANDS[command][0]}")


def main(argv: Sequence[str]) -> int:
    """Run a command and give its exit status."""
    argv = list(argv)
    parser = argparse.ArgumentParser(
        prog="lrframe",
        description="Learn from data with few labels, none, or labels from the wrong domain.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"lrframe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    try:
        command = parser.parse_args(argv[:1] or ["--help"]).command
        _module(command).run(command, argv[1:])
    except (UserError, OSError) as error:
        print(f"lrframe: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except Interrupted as stop:
        print(f"lrframe: {stop.message}", file=sys.stderr)
        return stop.status
    except SystemExit as stop:  # the parsers' way to end after help or a usage error
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0
