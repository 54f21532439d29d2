"""Image lists: text files with a line of `relative/path.jpg value value ...` for each image."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lrframe.data.options import ReadOptions, as_list
from lrframe.data.readers import images
from lrframe.data.rows import Rows
from lrframe.errors import MissingLabel, UserError, reading, unknown


def read(path: Path, options: ReadOptions) -> Rows:
    """Images in the list's order. Paths start at the list's folder, or the reader option `folder`.

    The values are the labels `value1`, `value2` and so on, among which --data.label chooses.
    """
    folder = Path((options.reader_options or {}).get("folder", path.parent)).expanduser()
    with reading(path, LookupError):
        lines = path.read_text(options.encoding).splitlines()
    names: list[str] = []
    values: list[list[float]] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        name, numbers = _parse(line.strip(), f"{path}, line {number}")
        if values and len(numbers) != len(values[0]):
            raise UserError(
                f"{path}: line {number} has {len(numbers)} values, but the lines above have "
                f"{len(values[0])}. Write nan for a value that is not known."
            )
        if not (folder / name).is_file():
            raise UserError(
                f"{path}, line {number}: there is no file {folder / name}. If the paths start "
                "elsewhere, pass --data.reader_options '{folder: PATH}'."
            )
        names.append(name)
        values.append(numbers)
    if not names:
        raise UserError(f"{path} lists no images.")
    known = [f"value{column + 1}" for column in range(len(values[0]))]
    labels = as_list(options.label) or known
    for label in labels:
        if label not in known:
            raise MissingLabel(unknown("label", label, known, str(path)))
    return replace(
        images.from_files([folder / name for name in names], options),
        y=np.array(values)[:, [known.index(label) for label in labels]] if labels else None,
        label_names=tuple(labels),
        carried={"file": np.array(names)},
    )


def _parse(line: str, where: str) -> tuple[str, list[float]]:
    """A path, which may hold spaces, and the numbers after it."""
    numbers: list[float] = []
    while Path(line).suffix.lower() not in images.SUFFIXES:
        try:
            line, last = line.rsplit(None, 1)
            numbers.append(float(last))
        except ValueError:
            raise UserError(
                f"{where} is not an image's path followed by numbers. If the file is a table, "
                "pass --data.reader csv."
            ) from None
    return line, numbers[::-1]
