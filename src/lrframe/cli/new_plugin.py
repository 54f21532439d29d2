"""`lrframe new-plugin`: write an installable package with a working method and its tests."""

import argparse
import keyword
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from lrframe import __version__, registry
from lrframe.cli import COMMANDS
from lrframe.errors import UserError
from lrframe.files import atomic

_TEMPLATE = Path(__file__).with_name("template")


def run(command: str, argv: list[str]) -> None:
    parser = argparse.ArgumentParser("lrframe new-plugin", description=COMMANDS[command][1])
    parser.add_argument("name", help="Of the package and its new folder, such as my_method.")
    package = parser.parse_args(argv).name.replace("-", "_")
    method, folder = package.title().replace("_", ""), Path(package)
    _require_free(package, method, folder)
    with atomic(folder) as draft:
        for source in _TEMPLATE.rglob("*.in"):
            path = draft / str(source.relative_to(_TEMPLATE)).replace("package", package)
            text = Template(source.read_text(encoding="utf-8"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix("").write_text(
                text.substitute(package=package, Method=method, version=__version__), "utf-8"
            )
    print(f"Wrote {folder}/, with the method {method} in {package}/method.py. Next:")
    print(f"  pip install --editable './{folder}[test]'")
    print(f"  lrframe fit --config {package}/demo\n  pytest {folder}")


def _require_free(package: str, method: str, folder: Path) -> None:
    well_formed = re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", package)
    if not well_formed or keyword.iskeyword(package) or keyword.iskeyword(method):
        raise UserError(
            f"{package!r} cannot name a package. Use small letters and digits, joined by "
            "underscores, and no Python keyword: my_method."
        )
    if folder.exists():
        raise UserError(f"{folder} already exists. Choose another name or working folder.")
    taken = {name.partition("/")[0] for name in registry.configs()}
    if find_spec(package) or package in taken or method in registry.names("methods"):
        raise UserError(f"an installed module, method or config is named {package}. Use another.")
