"""docs/benchmarks.md, from page.md.jinja and the records of the last runs."""

import inspect
import json
from pathlib import Path

import jinja2
import numpy as np

from benchmarks.results import BENCHMARKS, Result

HERE = Path(__file__).parent
RECORDS = HERE / "records"
PAGE = HERE.parent / "docs" / "benchmarks.md"


def record_path(name):
    return RECORDS / f"{name}.json"


def spread(values):
    """The mean, and to as many places the sample standard deviation."""
    mean = np.mean(values)
    if all(isinstance(value, int) and value == mean for value in values):
        return f"{values[0]:,}"
    places = next((n for n, least in enumerate((200, 20, 2, 0.02)) if abs(mean) >= least), 4)
    form = ".1e" if abs(mean) < 1e-3 else f",.{places}f"
    return f"{mean:{form}}" + (f" ± {np.std(values, ddof=1):{form}}" if len(values) > 1 else "")


def cells(result):
    verdicts = [f"{text}: {'met' if met else '**missed**'}" for text, met in result.targets]
    return {
        "": result.name,
        "lrframe": spread(result.ours),
        "Beside": "<br>".join(f"{name}: {spread(values)}" for name, values in result.peers.items()),
        "Published": result.published,
        "Target": "<br>".join(verdicts),
        "Runs": str(len(result.ours)),
        "Note": result.note,
    }


def table(name):
    title, _, method = inspect.getdoc(BENCHMARKS[name].measure).partition("\n\n")
    record = json.loads(record_path(name).read_text("utf-8")) if record_path(name).exists() else {}
    rows = [cells(Result(**result)) for result in record.get("results", [])]
    columns = [column for column in (rows or [{}])[0] if any(row[column] for row in rows)]
    about = {"name": name, "title": title.rstrip("."), "method": method, "columns": columns}
    lines = [[row[column] for column in columns] for row in rows]
    return record | about | {"tuned": BENCHMARKS[name].tuned, "rows": lines}


def text():
    source = (HERE / "page.md.jinja").read_text("utf-8")
    template = jinja2.Template(source, trim_blocks=True, keep_trailing_newline=True)
    return template.render(tables=[table(name) for name in BENCHMARKS])
