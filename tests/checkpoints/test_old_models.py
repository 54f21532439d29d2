"""Models that each checkpoint format wrote must open, and predict alike, in every later release.

`python -m tests.checkpoints.test_old_models` adds the folder of a new format. Old ones stay.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

import lrframe
from benchmarks.core.jobs import METHODS, images, write_jobs
from lrframe.checkpoint import FORMAT
from lrframe.cli import main

HERE = Path(__file__).parent.absolute()
TINY = {
    "rsd": ["--model.encoder_options={widths: [4, 4]}"],
    "dscnet": ["--model.dimensions=8", "--model.widths=[8]"],
}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_saved_model_still_gives_its_predictions(version, method):
    with np.load(HERE / str(version) / f"{method}.npz") as saved:
        outputs = lrframe.load(HERE / str(version) / f"{method}.ckpt").predict(saved["x"])
        for name in set(saved) - {"x"}:
            np.testing.assert_allclose(outputs[name], saved[name], 1e-3, 1e-3, err_msg=name)


if __name__ == "__main__":
    folder, x = HERE / str(FORMAT), images(6, seed=5)[0]
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        jobs = write_jobs(Path())
        for name in METHODS:
            main([*jobs[name], *TINY.get(name, []), "--trainer.max_steps=30", f"--run_dir={name}"])
            model = lrframe.load(f"{name}/model.ckpt")
            options = model.data_recipe["options"]
            options |= {key: None for key, value in options.items() if scratch in str(value)}
            model.save(folder / f"{name}.ckpt")
            np.savez(folder / f"{name}.npz", x=x, **model.predict(x))
