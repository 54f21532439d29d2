"""`lrframe export`: the files, run as a deployer would run them."""

import json
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import lrframe


def test_both_formats_take_any_batch_and_tell_nothing_of_this_machine(cli, blobs):
    x, y = blobs(30)
    table = pd.DataFrame(x * 1000 + 5000, columns=list("abcd"))
    table.assign(grade=np.array(["lo", "mid", "top"])[y]).to_csv("few.csv", index=False)
    fit = ["--data.labeled", "few.csv", "--data.label", "grade", "--trainer.max_steps", 20]
    cli("fit", "--config", "ladder/default", "--run_dir", "run", *fit)
    export = ["export", "--ckpt_path", "run/model.ckpt", "--output"]
    assert "on rows of" in cli(*export, "m.onnx").out
    Path("few.csv").unlink()
    assert "on random rows" in cli(*export, "m.pt2").out

    session, extra = onnxruntime.InferenceSession("m.onnx"), {"lrframe.json": ""}
    module = torch.export.load("m.pt2", extra_files=extra).module()
    about = json.loads(session.get_modelmeta().custom_metadata_map["lrframe"])
    assert (about, about["columns"]) == (json.loads(extra["lrframe.json"]), list("abcd"))
    for rows in (1, 2, 700):
        new = blobs(rows, seed=1)[0] * 1000 + 5000
        new[0, 0] = np.nan
        expected = lrframe.load("run/model.ckpt").predict(new)
        traced = module(torch.from_numpy(new))
        for place, probabilities in [
            session.run(["prediction", "probabilities"], {"x": new}),
            (traced["prediction"].numpy(), traced["probabilities"].detach()),
        ]:
            assert np.array(about["classes"])[place].tolist() == expected["prediction"].tolist()
            np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)

    with ZipFile("m.pt2") as archive:
        contents = Path("m.onnx").read_bytes() + b"".join(map(archive.read, archive.namelist()))
    for folder in (Path(lrframe.__file__).parent, sys.prefix):
        assert str(folder).encode() not in contents


@pytest.fixture
def model(blobs):
    x, y = blobs(30)
    return lrframe.Estimator("Ladder", hidden=[8], steps=10).fit(x, 10 * y + 5).model_


def test_classes_that_are_numbers_stay_the_users(model, blobs):
    x, _ = blobs(9)
    lrframe.export(model, "m.pt2", x)
    predicted = torch.export.load("m.pt2").module()(torch.from_numpy(x))["prediction"]
    assert predicted.tolist() == model.predict(x)["prediction"].tolist()
    assert set(predicted.tolist()) <= {5, 15, 25}


def test_a_file_that_disagrees_with_predict_is_not_written(model):
    class Skewed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = model

        def forward(self, x):
            outputs = self.inner(x)
            return {**outputs, "confidence": outputs["confidence"] * 1.01}

    model.exported = Skewed
    Path("m.pt2").write_text("earlier")
    with pytest.raises(lrframe.UserError, match="'confidence' is off"):
        lrframe.export(model, "m.pt2")
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]
    with pytest.raises(lrframe.UserError, match=r"ends in \.onnx or \.pt2"):
        lrframe.export(model, "m.bin")
