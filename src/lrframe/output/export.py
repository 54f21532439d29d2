"""A model as an ONNX or torch.export file, which is checked against `predict` before it appears."""

import json
import logging
import os
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from lrframe import checkpoint
from lrframe.data.rows import Rows
from lrframe.data.sources import Source
from lrframe.errors import UserError
from lrframe.files import atomic
from lrframe.method import Method

Runner = Callable[[Tensor], dict[str, np.ndarray]]

_CHECKED_ROWS = 256
_TOLERANCE = 1e-3  # of an output's largest value
_TIES = 0.01  # the share of classes, clusters or mask bits that rounding may flip
_ONNX_BYTES = 2**31 - 2**24  # one protobuf message, less room for the graph


def export(model: Method, path: str | os.PathLike[str], sample: Source | None = None) -> None:
    """Write `model` as `.onnx` or `.pt2`, with its scaling inside and any number of rows as input.

    Args:
        model: A trained model.
        path: The file to write.
        sample: Rows on which the file must agree with `predict`. By default, random ones.
    """
    path = Path(path)
    if path.suffix not in _FORMATS:
        raise UserError(f"cannot write {path}: an exported model ends in .onnx or .pt2.")
    if path.suffix == ".onnx" and not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise UserError("ONNX export needs an extra: pip install 'lrframe[onnx]'.")
    model.require_trained()
    module = _Deployed(model.cpu().eval())
    x = _rows_to_check(model, sample)
    expected = model.predict(x.numpy())
    if module.by_place:
        places = {name: place for place, name in enumerate(model.spec.classes)}
        expected["prediction"] = np.array([places[name] for name in expected["prediction"]])
    with atomic(path) as draft:
        run = _FORMATS[path.suffix](_trace(module, model), list(expected), _about(model), draft)
        for rows in (len(x), 1):
            for name, values in run(x[:rows]).items():
                _require_agreement(name, values, expected[name], rows)


class _Deployed(nn.Module):
    """The method's exported module, with classes that are numbers as the user wrote them."""

    classes: Tensor | None

    def __init__(self, model: Method) -> None:
        super().__init__()
        self.module = model.exported()
        classes = model.spec.classes
        self.by_place = any(isinstance(name, str) for name in classes)  # tensors hold no text
        numbers = torch.from_numpy(np.array(classes)) if classes and not self.by_place else None
        self.register_buffer("classes", numbers)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = self.module(x)
        if self.classes is None:
            return outputs
        return {**outputs, "prediction": self.classes[outputs["prediction"]]}


def _rows_to_check(model: Method, sample: Source | None) -> Tensor:
    if sample is None:
        rows = Rows(np.random.default_rng(0).normal(size=(8, *model.spec.shape)))
    else:
        rows = model.read(sample)
    return next(rows.batches())[:_CHECKED_ROWS]


def _trace(module: nn.Module, model: Method) -> ExportedProgram:
    # Zeros, because the file keeps its example. Not one row, which would fix the size at 1.
    example = torch.zeros(2, *model.spec.shape)
    with torch.no_grad():
        return torch.export.export(
            module.eval(), (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
        )


def _about(model: Method) -> str:
    """What a program needs to feed the model and to name its outputs."""
    spec, head = model.spec, checkpoint.header(model)
    about = {"method": head["method"], "version": head["version"], "shape": spec.shape}
    names = {"columns": spec.feature_names, "classes": spec.classes, "targets": spec.targets}
    return json.dumps(about | names)


def _write_pt2(program: ExportedProgram, names: list[str], about: str, path: Path) -> Runner:
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes if isinstance(graph, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # paths on the exporting machine
    torch.export.save(program, path, extra_files={"lrframe.json": about})
    module = torch.export.load(path).module()

    def run(x: Tensor) -> dict[str, np.ndarray]:
        outputs = module(x)
        return {name: outputs[name].numpy(force=True) for name in names}

    return run


def _write_onnx(program: ExportedProgram, names: list[str], about: str, path: Path) -> Runner:
    import onnxruntime

    if sum(tensor.nbytes for tensor in program.state_dict.values()) > _ONNX_BYTES:
        raise UserError("this model is past the 2 GiB that one ONNX file holds. Export to .pt2.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        converted: Any = torch.onnx.export(
            program,
            input_names=["x"],
            output_names=program.call_spec.out_spec.context,
            dynamic_shapes=({0: "rows"},),
            verbose=False,
        )
    for node in converted.model.graph.all_nodes():
        node.metadata_props.clear()  # paths on the exporting machine
    converted.model.metadata_props["lrframe"] = about
    converted.save(path, external_data=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda x: dict(zip(names, session.run(names, {"x": x.numpy()}), strict=True))


_FORMATS = {".onnx": _write_onnx, ".pt2": _write_pt2}


def _require_agreement(name: str, values: np.ndarray, expected: np.ndarray, rows: int) -> None:
    if values.shape != expected[:rows].shape:
        problem = f"has shape {values.shape}, not {expected[:rows].shape}"
    elif expected.dtype.kind == "f":
        room = _TOLERANCE * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        if np.allclose(values, expected[:rows], rtol=0, atol=room, equal_nan=True):
            return
        problem = f"is off by up to {np.abs(values - expected[:rows]).max():.3g}"
    else:
        wrong = np.count_nonzero(values != expected[:rows])
        if wrong <= _TIES * expected.size:
            return
        problem = f"differs in {wrong} of {values.size} values"
    raise UserError(
        f"the exported model does not agree with predict: {name!r} {problem}. Nothing was written."
    )
