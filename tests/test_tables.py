"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, results, rows

from gsjax import UserError, predict, report
from gsjax.data import sheets, tables
from gsjax.data.tables import load_table

CLASSES = np.array(["=1+1", "<b>bold</b>", "NA"])


@pytest.fixture
def frame():
    x, y = blobs(60, 2)
    return pd.DataFrame(
        {
            "Sample ID": [f"{i:04}" for i in range(7, 67)],
            "height": x[:, 0].astype(float).round(3),
            "mass": np.where(np.arange(60) == 5, np.nan, (x[:, 1].astype(float) * 1000).round(1)),
            "colour": np.array(["red", "green", "blue"])[y],
            "notes": [f"seen on day {i}, by the gate" for i in range(60)],
            "site": "north",
            "label": np.where(np.arange(60) < 12, CLASSES[y], ""),
        }
    )


def test_columns_are_sorted_out(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = load_table(tmp_path / "t.csv", "label")
    assert data.reader["left_out"] == {
        "Sample ID": "an identifier",
        "notes": "free text",
        "site": "constant",
    }
    assert (data.classes, data.ids[0], np.sum(data.y >= 0)) == (tuple(sorted(CLASSES)), "0007", 12)
    np.testing.assert_array_equal(data.x[:, 1], frame["mass"].fillna(frame["mass"].median()))
    np.testing.assert_array_equal(data.x[:, 2:], pd.get_dummies(frame["colour"]))


def text(change=lambda s: s, **options):
    return lambda frame, path: path.write_text(
        change(frame.to_csv(**{"index": False} | options)), "utf-8"
    )


def workbook(frame, path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About this file": ["nothing"]}).to_excel(book, sheet_name="cover")
        frame.to_excel(book, index=False, startrow=3, startcol=1)
        for (cell,) in book.sheets["Sheet1"].iter_rows(min_col=8, max_col=8):
            cell.data_type = "s"


WAYS = {
    "tabs.TSV": text(sep="\t"),
    "semicolons.csv": text(sep=";", decimal=","),
    "semicolons and points.csv": text(sep=";"),
    "quoted commas.csv": text(decimal=","),
    "bom and crlf.csv": text(lambda s: "\ufeff" + s, lineterminator="\r\n"),
    "title.csv": text(lambda s: "Survey, spring\n\n" + s),
    "empty rows.csv": text(lambda s: s.replace("\n", "\n,,,,,,\n\n", 3)),
    "capitals.csv": text(lambda s: s.replace("label", " LABEL ").replace("red", "Red ", 4)),
    "with index.csv": text(index=True),
    "gaps.csv": text(lambda s: s.replace("n/a\n", "\n"), na_rep="n/a"),
    "book.xlsx": workbook,
    "t.parquet": lambda frame, path: frame.replace("", None).to_parquet(path),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_gives_the_clean_result(frame, tmp_path, monkeypatch, name):
    frame.to_csv(tmp_path / "clean.csv", index=False)
    clean = load_table(tmp_path / "clean.csv", "label")
    monkeypatch.setattr(sheets, "_CELLS_PER_CHUNK", 100)
    WAYS[name](frame, tmp_path / name)
    data = load_table(tmp_path / name, "label")
    assert data.classes == clean.classes
    for part in ("x", "y", "ids"):
        np.testing.assert_array_equal(getattr(data, part), getattr(clean, part))


def test_thousands_and_spellings(tmp_path):
    (tmp_path / "t.csv").write_text(
        'a,label\n"1,200",Cat\n987,cat \n"$12,000.50",cat\n3,1.0\n4,1\n'
    )
    data = load_table(tmp_path / "t.csv", "label")
    assert (data.x.ravel().tolist(), data.classes) == ([1200, 987, 12000.5, 3, 4], ("1", "cat"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "has no rows"),
        (b"id,a,label\np,1,x\nq,2,y\nTotal,3,\n", "row 4: this looks like a total"),
        (b"a,kind\n1,x\n", "no column 'label'; its columns are a, kind"),
        (b"a,label\n1,x\n2,y,3\n", "row 3: more cells"),
        (b"a,label\n1.5,x\ninf,y\n", "row 3, column 'a': 'inf'"),
        (b"a,label\n" + b"1.5,x\n2,y\n" * 10 + b"1.O,y\n", "row 22, column 'a': '1.O'"),
        (b"a,a,label\n1,2,x\n3,5,y\n", "2 columns called 'a'"),
        (b"a,label\n1,caf\xe9\n", "not UTF-8"),
        (b'a,label\n1,"x\n2,y\n', "cannot be read"),
        (b"a,label\n1,x\n1,y\n", "no column to learn from"),
        (b"a,label\n1,x\n2,y\n" + b"3,-1\n" * 5, "most labels"),
    ],
)
def test_bad_tables_are_named(tmp_path, content, words):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(UserError, match=words):
        load_table(tmp_path / "t.csv", "label")


def test_size_limit(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 100)
    frame.to_csv(tmp_path / "t.csv")
    with pytest.raises(UserError, match="over 100 cells"):
        load_table(tmp_path / "t.csv", "label")


@pytest.mark.parametrize(
    ("labels", "words"), [("", "no training row has a label"), ("x", "only one class, 'x'")]
)
def test_too_few_classes(train, refusal, frame, labels, words):
    frame.assign(label=labels).to_csv("t.csv", index=False)
    assert words in refusal(train, "custom.py", data__path="t.csv")


def test_train_predict_report_and_label_more(train, refusal, frame, tmp_path, monkeypatch, capsys):
    frame.to_csv("t.csv", index=False)
    fields = {"data__path": "t.csv", "train__steps": 100, "holdout__compare": True}
    folder = train("custom.py", **fields)
    printed = capsys.readouterr()
    assert "Left out column 'notes': free text" in printed.err
    assert "95% interval" in printed.out
    assert results(folder)["test_error"] is None
    made = rows(folder / "predictions.csv")
    assert [row["label"] for row in made] == ["'=1+1", "<b>bold</b>", "NA"] * 16

    new = frame.drop(columns=["label", "notes"]).iloc[12:, ::-1].assign(extra=1)
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    (tmp_path / "t.csv").rename("moved.csv")
    monkeypatch.setattr(sheets, "_CELLS_PER_CHUNK", 50)
    flags = ["--workdir=run", "--input=new.csv", "--output=out/labels.csv", "--features=f.npy"]
    predict.main(flags)
    assert rows(tmp_path / "out/labels.csv") == made
    assert np.load("f.npy").shape[0] == 48
    new.drop(columns="mass").to_csv("new.csv", index=False)
    assert "no column 'mass'" in refusal(predict.main, flags)
    assert rows(tmp_path / "out/labels.csv") == made
    assert "gsjax did not write it" in refusal(predict.main, [*flags, "--output=moved.csv"])

    report.main(["--workdir=run"])
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;bold&lt;/b&gt;" in page
    assert "<b>bold" not in page
    assert page.count("<img") == page.count('<img src="data:image/png') == 4

    frame.assign(label=CLASSES[np.arange(60) % 3]).to_csv("t.csv", index=False)
    train("custom.py", **fields)
    assert (results(folder)["labeled"], results(folder / "previous/1")["labeled"]) == (60, 12)
    assert rows(folder / "predictions.csv") == []
    report.main(["--workdir=run"])
    assert "Every item has a label" in (folder / "report.html").read_text("utf-8")
