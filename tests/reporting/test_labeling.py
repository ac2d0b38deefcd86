"""The labelling page, in headless Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, rows

from gsjax import suggest

api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def page(tmp_path, monkeypatch):
    """A browser tab, which must end without an error, a dialog or a request to any server."""
    monkeypatch.chdir(tmp_path)
    with api.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults = []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: faults.append(dialog))
        tab.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r))
        yield tab
        assert not faults


def save(page):
    with page.expect_download() as download:
        page.click("#save")
    assert download.value.suggested_filename == "labels.csv"
    download.value.save_as("labels.csv")


def test_keys_label_skip_and_undo_and_the_file_keeps_its_rows(page, tmp_path):
    x = np.arange(20) ** 1.5
    ids = [f"={number}<b>" for number in range(20)]
    pd.DataFrame({"id": ids, "x": x, MARKUP: MARKUP}).to_csv("t.csv", index=False)
    before = '\ufeffid;label;note\r\n\'=0<b>;kind 7 ;"a;b"\r\n'.encode()
    Path("labels.csv").write_bytes(before)
    classes = ",".join(f"kind {number}" for number in range(100))
    suggest.main(["--input=t.csv", "--labels=labels.csv", "--count=5", f"--classes={classes}"])
    page.goto((tmp_path / "labels.html").as_uri())
    assert page.inner_text("#content").count(MARKUP) == 2

    for key in ("2", "1", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)
    page.keyboard.type("nd 83\n")
    page.keyboard.type(f"={MARKUP}\n")
    page.reload()
    assert page.inner_text("#progress") == "5 of 5 · 3 labelled"
    page.click("#classes button:last-child")
    save(page)
    assert Path("labels.csv").read_bytes().startswith(before)
    labels = pd.read_csv("labels.csv", sep=";").label.fillna("").tolist()
    assert labels[1:] == ["kind 0", "", "kind 83", f"'={MARKUP}", f"'={MARKUP}"]

    suggest.main(["--input=t.csv", "--labels=labels.csv", "--count=1"])
    page.reload()
    assert page.inner_text("#progress") == "2 of 2 · 0 labelled"


def test_a_label_that_looks_wrong_gets_a_second_look(page, train, tmp_path):
    x, y = blobs(90)
    np.save("x.npy", x)
    labels = np.array(list("abc"))[y[:30]]
    labels[4] = "a"
    pd.DataFrame({"id": range(30), "label": labels}).to_csv("labels.csv", index=False)
    train("custom.py", data__path="x.npy", data__labels="labels.csv", blend__learners="linear")
    suggest.main(["--workdir=run", "--labels=labels.csv", "--count=0"])
    page.goto((tmp_path / "labels.html").as_uri())
    assert "labelled “a”, but looks like “b”" in page.inner_text("#note")
    page.keyboard.press("2")
    save(page)
    assert [row["label"] for row in rows(tmp_path / "labels.csv")] == list("abc" * 10)
