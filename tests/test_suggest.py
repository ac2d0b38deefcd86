"""The labelling loop through its commands, and through the estimator."""

import numpy as np
import pandas as pd
import pytest
from helpers import auto, blobs, hide, letter, opened, results, rows, save_image

from gsjax import predict, report, suggest
from gsjax.errors import UserError

LINEAR = {"blend__learners": "linear"}


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Six blobs without a label column. It gives each id's class."""
    monkeypatch.chdir(tmp_path)
    x, y = blobs(300, classes=6)
    ids = [f"{number:04}" for number in range(300)]
    pd.DataFrame(x).add_prefix("x").assign(id=ids).to_csv("t.csv", index=False)
    return dict(zip(ids, np.array(list("abcdef"))[y], strict=True))


def ask(count, *flags):
    suggest.main([*(flags or ["--input=t.csv"]), "--labels=labels.csv", f"--count={count}"])


def answer(truth):
    """Fills the file in as a spreadsheet would save it."""
    ids = pd.read_csv("labels.csv", dtype=str)["id"]
    lines = [f"{int(name)};{truth[f'{int(name):04}']}\r\n" for name in ids.str.split(";").str[0]]
    with open("labels.csv", "w", encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        file.writelines(["id;label\r\n", *lines])


def test_the_loop_goes_from_no_label_to_accepted_answers(table, train, tmp_path, monkeypatch):
    ask(6)
    assert {table[row["id"]] for row in rows(tmp_path / "labels.csv")} == set("abcdef")
    ask(30)
    ask(60, "--input=t.csv", "--random")
    asked = rows(tmp_path / "labels.csv")
    assert len({row["id"] for row in asked}) == len(asked) == 96
    assert {row["label"] for row in asked} == {""}
    answer(table)
    run = train("custom.py", data__path="t.csv", data__labels="labels.csv", **LINEAR)
    assert results(run)["holdout"]["random_labels"] >= 60

    before = (tmp_path / "labels.csv").read_bytes()
    monkeypatch.chdir(run)
    suggest.main(["--workdir=.", "--labels=../labels.csv", "--count=5"])
    added = (tmp_path / "labels.csv").read_bytes().removeprefix(before).decode().split(";\r\n")
    assert len(set(added[:-1]) - {row["id"] for row in asked}) == len(added) - 1 == 5

    predict.main(["--workdir=.", "--output=../out.csv", "--precision=0.9", "--probabilities"])
    made = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert made.iloc[:, :3].equals(pd.read_csv("predictions.csv", dtype={"id": str}))
    assert list(made.columns[3:5]) == ["accepted", "p(a)"]
    np.testing.assert_allclose(made.iloc[:, 4:].max(axis=1), made.confidence)
    accepted = made[made.accepted == "yes"]
    assert len(accepted) > 50
    assert (accepted.label == accepted.id.map(table)).mean() >= 0.9
    predict.main(["--workdir=.", "--output=../out.csv", "--precision=0.99999"])
    assert {row["accepted"] for row in rows(tmp_path / "out.csv")} == {"no"}
    report.main(["--workdir=."])
    assert "Precision (90% interval)" in (run / "report.html").read_text("utf-8")


def test_copies_are_never_asked_for_and_too_many_is_an_error(tmp_path, monkeypatch, refusal):
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        save_image(tmp_path / f"flat/{number}.png", letter(number % 2, number % 6))
    ask(4, "--input=flat")
    before = (tmp_path / "labels.csv").read_bytes()
    assert "only 2 different items" in refusal(ask, 3, "--input=flat")
    assert (tmp_path / "labels.csv").read_bytes() == before
    ask(2, "--input=flat", "--random")
    kinds = {int(row["id"].removesuffix(".png")) % 6 for row in rows(tmp_path / "labels.csv")}
    assert kinds == set(range(6))


def test_a_file_keeps_its_title_columns_and_last_line(table, tmp_path):
    before = 'Round one\n\nnote\tLabel\tID\n"two\nlines"\ta\t0000'
    (tmp_path / "labels.csv").write_text(before)
    ask(2)
    added = (tmp_path / "labels.csv").read_text().removeprefix(before).splitlines()[1:]
    assert [line.split("\t")[:2] for line in added] == [["", ""]] * 2


def test_ids_survive_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = ["7", "007", "008", "=1+1", "1234567890123456", "1-2", "3E5", "MAR1"]
    pd.DataFrame({"id": ids, "x": np.arange(8) ** 1.5}).to_csv("t.csv", index=False)
    ask(8)
    cells = {row["id"] for row in rows(tmp_path / "labels.csv")}
    assert cells == {"7", "008", *(f"'{name}" for name in ids if name not in ("7", "008"))}
    saved = [f"{cell.lstrip('0')},{cell.strip(chr(39))}!" for cell in cells]
    (tmp_path / "labels.csv").write_text("\n".join(["id,label", *saved]).replace(",=", ",'="))
    dataset = opened("t.csv", data__labels="labels.csv")
    assert [dataset.classes[y] for y in dataset.y] == [f"{name}!" for name in ids]


def test_a_file_that_holds_no_labels_is_left_alone(table, refusal, tmp_path):
    before = (tmp_path / "t.csv").read_bytes()
    flags = ["--input=t.csv", "--labels=t.csv"]
    assert "needs the columns id and label" in refusal(suggest.main, flags)
    assert (tmp_path / "t.csv").read_bytes() == before


def test_a_class_without_labels_is_reported_unsure_and_asked_for(table, train, tmp_path, capsys):
    given = [(name, label) for name, label in list(table.items())[:36] if label != "f"]
    pd.DataFrame(given, columns=["id", "label"]).to_csv("labels.csv", index=False)
    run = train("custom.py", data__path="t.csv", data__labels="labels.csv", **LINEAR)
    assert "No label is near 50 items in a group" in capsys.readouterr().out
    made = pd.read_csv(run / "predictions.csv", dtype={"id": str})
    is_new = made.id.map(table) == "f"
    assert made.confidence[is_new].max() < 0.65
    assert made.confidence[~is_new].median() > 0.9
    ask(1, "--workdir=run")
    assert table[rows(tmp_path / "labels.csv")[-1]["id"]] == "f"
    report.main(["--workdir=run"])
    assert "Items that no label is near" in (run / "report.html").read_text("utf-8")


def test_the_estimator_suggests_before_and_after_a_fit():
    x, y = blobs(400, classes=4, spread=0.8)
    model = auto(overrides={"blend.learners": ("linear",)})
    assert set(y[model.suggest(x, count=8)]) == {0, 1, 2, 3}
    assert not hasattr(model, "n_features_in_")
    picks = model.fit(x, hide(y, 40)).suggest(x, count=10, asked=range(40, 100))
    assert len(set(picks)) == 10
    assert picks.min() >= 100
    confidence = model.predict_proba(x).max(1)
    assert confidence[picks].mean() < np.quantile(confidence, 0.2)
    with pytest.raises(UserError, match="between 0 and 1"):
        model.accept(x, 95)
