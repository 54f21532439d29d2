"""`report.html`, in a real browser."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from lrframe.run.loggers import without_secrets

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = ["<script>document.title=1</script>", "<img src=x>", "{{ 7*7 }} $\\frac$"]


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
def test_the_page_stands_alone_and_shows_users_text_as_text(cli, blobs):
    x, y = blobs(30)
    table = pd.DataFrame(x, columns=["<b>a</b>", "b", "c", "d"])
    table.assign(**{"</pre><i>": np.array(MARKUP)[y]}).to_csv("t.csv", index=False)
    fit = ["--data.labeled", "t.csv", "--data.test", "t.csv", "--data.label", "</pre><i>"]
    steps = ["--trainer.max_steps", 20, "--trainer.log_every_n_steps", 5]
    assert cli("fit", "--config", "ladder/default", "--run_dir", "run", *fit, *steps).status == 0
    error = json.loads(Path("run/results.json").read_text())["scores"]["test"]["error"]
    alone = Path("run/report.html").rename("alone.html").absolute().as_uri()
    shutil.rmtree("run")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto(alone)
        assert (requests, complaints) == ([alone], [])
        assert page.inner_text(".score b") == f"{error:.4g}"
        text = page.inner_text("body")
        for shown in (*MARKUP[:2], "{{ 7*7 }}", "<b>a</b>", "</pre><i>", "cross_entropy", "torch"):
            assert shown in text
        assert page.locator("script, i, td b").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
        assert page.evaluate("document.querySelector('polyline').getBBox().width") == 75
        assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_loggers_secrets_are_not_shared():
    logger = {"api_key": "k", "tracking_uri": "https://me:pw@host/x", "name": "a"}
    shared = without_secrets({"logger": [logger]})["logger"][0]
    assert shared == {"api_key": "***", "tracking_uri": "https://***@host/x", "name": "a"}
