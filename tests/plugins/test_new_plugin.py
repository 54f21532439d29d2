import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_a_new_plugin_installs_passes_its_tests_and_works_everywhere(cli, process):
    assert cli("new-plugin", "my_method").status == 0
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--no-build-isolation", "--target=site", "./my_method"], check=True)
    os.environ["PYTHONPATH"] = str(Path("site").absolute())
    Path("my_method").rename("source")  # so that only the installed copy can be found
    subprocess.run([sys.executable, "-P", "-m", "pytest", "-q", "source/tests"], check=True)

    listed = process("list")
    assert "MyMethod" in listed.out and "my_method/demo" in listed.out and not listed.err
    config = ["--config=my_method/demo", "--trainer.max_steps=30"]
    compared = process("compare", *config, "--seeds=1", "--run_dir=all")
    assert "supervised" in compared.out.splitlines()[-1], compared.err
    assert process("fit", *config, "--run_dir=run").status == 0
    assert json.loads(Path("run/results.json").read_text())["method"] == "MyMethod"
    assert all(word in Path("run/report.html").read_text() for word in ("MyMethod", "entropy"))
    files = ["--ckpt_path=run/model.ckpt", "--input=digits:test", "--output=out.csv"]
    assert process("predict", *files).status == 0
    with Path("out.csv").open() as file:
        assert {row["prediction"] for row in csv.DictReader(file)} == set("0123456789")


@pytest.mark.parametrize(
    "name", ["../up", "My Method", "9lives", "class", "none", "json", "rsd", "kept"]
)
def test_a_bad_or_taken_name_writes_nothing(cli, snapshot, name):
    Path("kept").mkdir()
    before = snapshot()
    result = cli("new-plugin", name)
    assert result.status == 2 and name in result.err
    assert snapshot() == before
