"""The manual's code and its short commands run as they are written, page by page."""

import csv
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from encoders import checkpoint
from helpers import rows
from PIL import Image

from gsjax import __main__ as gsjax_command
from gsjax import config, recipes
from gsjax.training import opening

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TINTS = {"rose": [1, 0.3, 0.3], "tulip": [0.3, 0.3, 1]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    lines = [line.replace("python -m gsjax.", "gsjax ") for line in lines]
    return [shlex.split(x, comments=True) for x in lines if x.startswith(("gsjax", "python model"))]


def is_long(command):
    """Whether it trains on one of the papers' data sets."""
    return command[1] == "reproduce" or re.search(r"--config=(?!configs/custom)", " ".join(command))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Two folders of tinted noise, and a tiny stand-in for the default encoder."""
    monkeypatch.chdir(tmp_path)
    checkpoint(tmp_path / "encoder")
    size = '{"do_center_crop": true, "crop_size": 28, "size": 32}'
    (tmp_path / "encoder/preprocessor_config.json").write_text(size)
    monkeypatch.setattr(opening, "DINOV2", str(tmp_path / "encoder"))
    rng = np.random.default_rng(0)
    for number in range(240):
        name = list(TINTS)[number % 2]
        folder = f"photos/{name if number < 6 else 'unlabeled'}" if number < 230 else "new_photos"
        Path(folder).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(128, 256, (32, 32, 3)) * TINTS[name]
        Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{name}{number}.jpg")


def label(path):
    """Fills in the file as its user would."""
    answers = [(row["id"], re.search("rose|tulip", row["id"])[0]) for row in rows(path)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *answers])


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@named([page for page in PAGES if not all(map(is_long, commands(page)))])
def test_the_short_commands_label_photos(photos, capsys, page):
    answers = []
    for command in commands(page):
        if command[0] == "python":
            capsys.readouterr()
            runpy.run_path(command[1])["main"](list(map(str, Path().glob(command[2]))))
            answers += csv.DictReader(capsys.readouterr().out.splitlines())
        elif not is_long(command):
            gsjax_command.main(command[1:])
        if command[1] == "suggest":
            label(Path("labels.csv"))
        if command[1] == "predict":
            answers += rows(Path("answers.csv"))
    assert answers
    assert all(row["label"] in row["id"] for row in answers)


@named([page for page in PAGES if any(map(is_long, commands(page)))])
def test_the_long_commands_name_real_configs_and_fields(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for command in filter(is_long, commands(page)):
        values = config.parse_overrides([x for x in command if x.startswith("--config.")])
        for flag in command:
            if flag.startswith("--config="):
                values = config.read_config(flag.removeprefix("--config=")) | values
        assert config.typed(values).keys() == values.keys()


@named([page for page in PAGES if blocks(page, "python")])
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A search makes many fits, each of which would compile a network.
    monkeypatch.setitem(recipes._PAIRINGS["tables", "auto"], "blend.learners", ("mixture", "trees"))
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert names["model"].score(names["X"], names["y"]) > 0.85


def test_an_unknown_subcommand_lists_the_others(capsys):
    with pytest.raises(SystemExit):
        gsjax_command.main(["fit"])
    assert "export" in capsys.readouterr().err
