"""`lrframe list`: what is installed, without importing any of it."""

import argparse

from lrframe import registry
from lrframe.cli import COMMANDS

_GROUPS = {
    "methods": "Methods",
    "datamodules": "Data modules",
    "datasets": "Data sets",
    "readers": "Readers",
    "writers": "Writers",
    "encoders": "Encoders",
}


def run(command: str, argv: list[str]) -> None:
    argparse.ArgumentParser("lrframe list", description=COMMANDS[command][1]).parse_args(argv)
    for group, title in _GROUPS.items():
        print(f"{title + ':':<14}{', '.join(registry.names(group))}")
    print("Configs:")
    for name, path in registry.configs().items():
        first = path.read_text(encoding="utf-8").partition("\n")[0]
        print(f"  {name:<22}{first[1:].strip() if first.startswith('#') else ''}".rstrip())
