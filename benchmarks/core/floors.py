"""The least that each feature could cost: a plain loop, or the bare library call.

As a program, `python -m benchmarks.core.floors COMMAND METHOD`, it is the floor of a command, on
the files in the working folder.
"""

import io
import sys
from types import SimpleNamespace

import numpy as np
import torch

import lrframe
from lrframe.phase import Plan

STEPS = 300
# Each method's options, and its splits with their files.
JOBS = {
    "Ladder": ({}, {"labeled": "few.npz", "unlabeled": "rest.npy"}),
    "RPCAEncoder": ({}, {"train": "rest.npy"}),
    "DSCNet": ({"n_clusters": 8}, {"train": "rest.npy"}),
    "RSDAdapter": ({}, {"source": "values.npz", "target": "shifted.npy"}),
}


def made(method, control=False):
    """An untrained model and its data module."""
    (options, splits), cls = JOBS[method], lrframe.registry.load("methods", method)
    options = options | (cls(**options).baselines()[cls.control] if control else {})
    return cls(**options), lrframe.registry.load("datamodules", cls.datamodule)(**splits)


def fit(model, data):
    """The method's own steps and closing step, with no Trainer."""
    model.attach(data)
    model.plan = plan = Plan(model.phases(), STEPS)
    model._trainer = clock = SimpleNamespace(global_step=0)
    model.on_train_start()
    for model.entered, (phase, end) in enumerate(zip(plan.phases, plan.ends, strict=True)):
        if phase.enter:
            phase.enter()
        optimizer = (phase.optimizer or model.optimizer)() if clock.global_step < end else None
        for step in range(clock.global_step, end):
            optimizer.zero_grad()
            model.training_step(data.draw(step, data.batch_size))["loss"].backward()
            optimizer.step()
            clock.global_step += 1
    model.finish()
    model.finished, model._trainer = True, None
    return model


@torch.no_grad()
def predict(model, x):
    batches = [model(part) for part in torch.from_numpy(x).split(1024)]
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


def test(model, x, y):
    return model.score(predict(model, x), torch.from_numpy(y))


def export(model, path):
    example, rows = torch.zeros(2, *model.spec.shape), {0: torch.export.Dim.DYNAMIC}
    with torch.no_grad():
        program = torch.export.export(model.exported(), (example,), dynamic_shapes=(rows,))
    torch.onnx.export(program, f=path, verbose=False)


def report(model):
    """Drawing the method's figures."""
    for figure in model.figures(model.data).values():
        figure.savefig(io.BytesIO(), dpi=110)


def command(name, method):
    if name in ("fit", "compare"):
        for control in (False, True)[: 1 + (name == "compare")]:
            report(fit(*made(method, control)).eval())
        return
    model, new = lrframe.load(f"{method}/model.ckpt"), np.load(f"{method}.npz")
    if name == "predict":
        np.savez("floor.npz", **predict(model, new["x"]))
    elif name == "test":
        test(model, new["x"], new["y"])
    else:
        export(model, "floor.onnx")


if __name__ == "__main__":
    command(*sys.argv[1:])
