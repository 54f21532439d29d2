"""The manual's commands and Python examples run, one after another in one folder."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from benchmarks import page
from benchmarks.__main__ import declare_all, main
from benchmarks.core.jobs import images
from benchmarks.core.readers import write_video
from lrframe.phase import Plan

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("plugins/*/README.md")),
    *sorted(ROOT.glob("docs/*.md")),
]
# These need a download or a cluster, so only lrframe's own options in them are checked.
ONLY_PARSED = ("timm:", "--trainer.devices 4", "torchrun", "sbatch", "docker run")
# CI runs make, test_new_plugin.py runs a new plugin, and the benchmarks' command is tested below.
ELSEWHERE = r"(make|pip install|pytest|docker (build|compose)|python -m benchmarks) |.* my_method/"


def write_files():
    """The files that the manual's reader is taken to have. Gives the variables of its examples."""
    random, names = np.random.default_rng(0), list("abcdef")

    def table(rows):
        x = random.normal(size=(rows, 2)) @ np.random.default_rng(1).normal(size=(2, 6))
        return pd.DataFrame(x + 0.1 * random.normal(size=x.shape), columns=names)

    for name in ("rest", "new", "field", "sensors", "today"):
        table(80).to_csv(f"{name}.csv", index=False)
    for name in ("few", "more", "held_out"):
        rows = table(20)
        rows.assign(grade=np.where(rows.a > 0, "good", "bad")).to_csv(f"{name}.csv", index=False)
    table(60).eval("assay = a + b").to_csv("lab.csv", index=False)
    faces = images(200)[0]
    np.savez("faces.npz", x=faces, y=np.arange(200) % 3)
    for folder in ("faces", "stems"):
        Path(folder).mkdir()
    for index, face in enumerate(faces[:12].clip(0, 255).astype(np.uint8)):
        Image.fromarray(face).save(f"faces/{index}.png")
    write_video(Path("camera.mp4"), 12)
    clock = np.arange(48_000)
    stems = 0.3 * np.column_stack(
        [np.sin(clock / 5), random.normal(size=48_000) * (clock > 40_000)]
    )
    soundfile.write("stems/one.wav", stems / 2, 16_000)
    soundfile.write("song.flac", stems.mean(1) / 2, 16_000)
    x, rest = (table(40).to_numpy(np.float32) for _ in range(2))
    return {"x": x, "y": (x[:, 0] > 0).astype(int), "rest": rest, "new_x": rest, "stream": rest[:5]}


def test_every_example_runs(cli, monkeypatch):
    # The examples' own run lengths would take minutes.
    monkeypatch.setattr("lrframe.training.Plan", lambda phases, _: Plan(phases, 40))
    variables, count = write_files(), 0
    for path in PAGES:
        names = dict(variables)
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", path.read_text(), re.S):
            if language == "python":
                exec(compile(block, str(path), "exec"), names)
                continue
            for line in block.splitlines():
                if not line or re.match(ELSEWHERE, line):
                    continue
                words = shlex.split(line, comments=True)
                if any(text in line for text in ONLY_PARSED):
                    words = ["lrframe", "fit", *words[words.index("--config") :], "--print_config"]
                if words[1] == "new-plugin":
                    shutil.rmtree(words[2], ignore_errors=True)  # two pages show it
                assert words[0] == "lrframe", f"{path}: nothing runs {line}"
                result = cli(*words[1:], *(["--seeds=1"] if words[1] == "compare" else []))
                assert result.status == 0, f"{path}: {line}\n{result.err}"
                count += 1
    assert count > 30


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    text = re.sub(r"```.*?```", "", path.read_text(), flags=re.S)
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', text):
        place, _, anchor = link.partition("#")
        target = path.parent / place if place else path
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ], link


def test_the_benchmarks_page_is_that_of_the_records():
    declare_all()
    assert page.PAGE.read_text() == page.text()
    assert "has not been run" not in page.text()


def test_the_benchmarks_command_reruns_a_table_and_keeps_the_others(monkeypatch, capsys):
    shutil.copytree(page.RECORDS, "records")
    monkeypatch.setattr(page, "RECORDS", Path("records"))
    monkeypatch.setattr(page, "PAGE", Path("page.md"))
    main(["quick", "rsd.degenerate", "rsd.sprites", "--data=absent"])
    assert "rsd.sprites: left out" in capsys.readouterr().err
    written = Path("page.md").read_text()
    assert "MMD in 1,000 | 0 |" in written and "color → noisy" in written
