"""`lrframe list`: what is installed. It imports only other packages' plugins, to find faults."""

import argparse
import sys

from lrframe import registry
from lrframe.cli import COMMANDS
from lrframe.errors import UserError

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
    width = max(map(len, registry.configs()))
    for name in registry.configs():
        try:
            first = registry.config(name).read_text("utf-8", "replace").partition("\n")[0]
        except UserError as fault:
            registry.warn(fault)
            continue
        print(f"  {name:<{width}}  {first[1:].strip() if first.startswith('#') else ''}".rstrip())
    sys.stdout.flush()
    for group in _GROUPS:
        for found in registry.faults(group):
            registry.warn(found)
