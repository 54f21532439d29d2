"""What a finished fit leaves in its folder: the model, figures, outputs, scores and report."""

import json
import shutil
from typing import Any

from lrframe import __version__, checkpoint
from lrframe.data.base import DataModule
from lrframe.files import atomic, write_text
from lrframe.method import Method
from lrframe.output.writers import writing
from lrframe.run.folder import RunFolder
from lrframe.run.loggers import log_figures
from lrframe.run.report import write_report


def write_results(
    model: Method, data: DataModule, folder: RunFolder, outputs: str | None
) -> dict[str, Any]:
    model.save(folder.model)
    scores = {}
    for name, rows in data.scoring_splits().items():
        scores[name] = model.evaluate(rows)
        model.record(scores[name], f"final/{name}")
    figures = {}
    for name, figure in model.figures(data).items():
        figures[name] = folder.path / "figures" / f"{name}.png"
        with atomic(figures[name]) as draft:
            figure.savefig(draft, dpi=110)
    log_figures(model.trainer.loggers, figures, model.last_step)
    if outputs:
        path, rows = folder.outputs(outputs), data.main_rows()
        if path.is_dir():  # from before the run was lengthened
            shutil.rmtree(path)
        with writing(path, rows, model.spec) as add:
            for batch in model.outputs(rows):
                add(model.to_user(batch))
    results = {
        "method": checkpoint.header(model)["method"],
        "version": __version__,
        "seed": model.seed,
        "steps": model.last_step,
        "facts": model.get_extra_state()["facts"],
        "measures": {name: float(value) for name, value in model.measure(data).items()},
        "scores": scores,
    }
    write_report(model, folder, results, figures)
    # Last, because its presence marks the run as finished.
    write_text(folder.results, json.dumps(results, indent=2) + "\n")
    return results
