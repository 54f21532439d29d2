"""Everything that is found by name through entry points. Standard library only."""

import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from lrframe.errors import UserError, listing, unknown


@cache
def _entries(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=f"lrframe.{group}"))


def names(group: str) -> list[str]:
    """The names in the entry-point group `lrframe.<group>`. Imports nothing."""
    return sorted({entry.name for entry in _entries(group)})


def require(group: str, name: str) -> EntryPoint:
    """The one entry with that name. Imports nothing."""
    kind = group.removesuffix("s")
    found = [entry for entry in _entries(group) if entry.name == name]
    if not found:
        raise unknown(kind, name, names(group))
    if len(found) > 1:
        raise _contested(kind, name, [_package(entry) for entry in found])
    return found[0]


def load(group: str, name: str) -> Any:
    """Import what is registered as `name` in the entry-point group `lrframe.<group>`."""
    entry = require(group, name)
    try:
        return entry.load()
    except (Exception, SystemExit) as error:  # importing runs the plugin's code
        raise _broken(entry, error) from error


def faults(group: str) -> Iterator[UserError]:
    """What is wrong in a group. Imports the entries of other packages, and none of lrframe's."""
    for name in sorted({entry.name for entry in _entries(group) if _package(entry) != "lrframe"}):
        try:
            load(group, name)
        except UserError as fault:
            yield fault


def name_of(group: str, cls: type) -> str:
    """The name that a class is registered under, or its own name if it is not registered."""
    for entry in _entries(group):
        if entry.attr == cls.__name__ and f"{cls.__module__}.".startswith(f"{entry.module}."):
            return entry.name
    return cls.__name__


def bundled_configs() -> Path:
    """lrframe's own configs: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parents[1] / "configs"


@cache
def configs() -> dict[str, dict[str, Path]]:
    """The files of each config name, by package. An entry gives a folder of `*/*.yaml`."""
    found: dict[str, dict[str, Path]] = {}
    for entry in _entries("configs"):
        try:
            folder = Path(entry.load()())
        except (Exception, SystemExit) as error:
            warn(_broken(entry, error))
            continue
        for file in folder.glob("*/*.yaml"):
            found.setdefault(f"{file.parent.name}/{file.stem}", {})[_package(entry)] = file
    return dict(sorted(found.items()))


def config(name: str) -> Path:
    """The file of the bundled config `<method>/<name>`."""
    if name not in configs():
        raise unknown("file or bundled config", name, configs())
    if len(files := configs()[name]) > 1:
        raise _contested("config", name, list(files))
    return next(iter(files.values()))


def warn(fault: UserError) -> None:
    print(f"lrframe: warning: {fault}", file=sys.stderr)


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.value


def _broken(entry: EntryPoint, error: BaseException) -> UserError:
    kind = entry.group.removeprefix("lrframe.").removesuffix("s")
    return UserError(
        f"the {kind} {entry.name!r} of the package {_package(entry)!r} cannot be loaded: "
        f"{type(error).__name__}: {error}"
    )


def _contested(kind: str, name: str, packages: list[str]) -> UserError:
    return UserError(
        f"the {kind} name {name!r} is claimed by the packages {listing(sorted(packages))}. "
        "Uninstall one, or give its entry another name."
    )
