"""Everything that is found by name through entry points. Standard library only."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from lrframe.errors import UserError, listing, unknown


@cache
def _entries(group: str) -> frozenset[EntryPoint]:
    return frozenset(entry_points(group=f"lrframe.{group}"))


def names(group: str) -> list[str]:
    """The names in the entry-point group `lrframe.<group>`. Imports nothing."""
    return sorted({entry.name for entry in _entries(group)})


def load(group: str, name: str) -> Any:
    """Import what is registered as `name` in the entry-point group `lrframe.<group>`."""
    kind = group.removesuffix("s")
    found = [entry for entry in _entries(group) if entry.name == name]
    if not found:
        raise unknown(kind, name, names(group))
    if len(found) > 1:
        claims = listing(sorted(entry.value for entry in found))
        raise UserError(f"the {kind} name {name!r} is claimed by {claims}. Uninstall one.")
    try:
        return found[0].load()
    except ImportError as error:
        raise UserError(f"the {kind} {name!r} cannot be imported: {error}") from error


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


def configs() -> dict[str, Path]:
    """Every config by name. An entry point is a function that gives a folder of `*/*.yaml`."""
    folders = [Path(load("configs", name)()) for name in names("configs")]
    files = sorted(file for folder in folders for file in folder.glob("*/*.yaml"))
    return {f"{file.parent.name}/{file.stem}": file for file in files}
