"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, encoded, opened, results, rows

from gsjax import UserError, predict, report
from gsjax.data.tables import delimited, reading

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
    data, (x, ids, said) = opened(tmp_path / "t.csv"), encoded(tmp_path / "t.csv")
    for words in ("'Sample ID': an identifier", "'notes': free text", "'site': constant"):
        assert words in said
    assert (data.classes, ids[0], np.sum(data.y >= 0)) == (tuple(sorted(CLASSES)), "0007", 12)
    np.testing.assert_array_equal(x[:, 1], frame["mass"].fillna(frame["mass"].median()))
    np.testing.assert_array_equal(x[:, 2], frame["mass"].isna())
    np.testing.assert_array_equal(x[:, 3], frame["colour"].astype("category").cat.codes)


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
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet": lambda frame, path: frame.replace("", None).to_parquet(path),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_gives_the_clean_result(frame, tmp_path, monkeypatch, name):
    frame.to_csv(tmp_path / "clean.csv", index=False)
    clean = opened(tmp_path / "clean.csv"), encoded(tmp_path / "clean.csv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 700)
    WAYS[name](frame, tmp_path / name)
    data, numbers = opened(tmp_path / name), encoded(tmp_path / name)
    assert (data.classes, numbers.ids) == (clean[0].classes, clean[1].ids)
    np.testing.assert_array_equal(data.y, clean[0].y)
    np.testing.assert_array_equal(numbers.x, clean[1].x)


def test_a_stray_quote_loses_no_row(frame, tmp_path):
    frame.loc[[20, 40], "site"] = '"north'
    lines = ["\t".join(map(str, row)) for row in [frame.columns, *frame.to_numpy()]]
    (tmp_path / "t.tsv").write_text("\n".join(lines))
    assert len(opened(tmp_path / "t.tsv").y) == 60
    (tmp_path / "t.csv").write_text("\n".join(lines).replace(",", "").replace("\t", ","))
    with pytest.raises(UserError, match="row 22: a stray quote"):
        opened(tmp_path / "t.csv")


def test_rows_that_lack_their_last_empty_cells_keep_their_places(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 700)
    text(lambda s: s.replace(",\n", "\n"))(frame, tmp_path / "t.csv")
    assert encoded(tmp_path / "t.csv").ids == frame["Sample ID"].tolist()


def test_one_repeated_id_costs_no_other(frame, tmp_path):
    frame.loc[30, "Sample ID"] = "0007"
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert encoded(tmp_path / "t.csv").ids == frame["Sample ID"].tolist()


def test_a_partitioned_folder_is_one_table(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "parts", partition_cols=["colour"])
    (tmp_path / "parts/_SUCCESS").touch()
    clean, parts = encoded(tmp_path / "t.csv"), encoded(tmp_path / "parts")
    np.testing.assert_array_equal(parts.x[np.argsort(parts.ids)], clean.x)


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
        (b'a,label\n1,"x\n2,y\n', "row 2: a stray quote"),
        (b"a,label\n1,x\n1,y\n", "no column to learn from"),
    ],
)
def test_bad_tables_are_named(tmp_path, content, words):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(UserError, match=words):
        encoded(tmp_path / "t.csv")


def test_a_table_past_the_limit_is_refused_before_it_is_read(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_CELLS", 100)
    monkeypatch.setattr(reading, "read_pieces", None)
    frame.to_csv(tmp_path / "t.csv")
    with pytest.raises(UserError, match="over 100 cells"):
        encoded(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("labels", "words"), [("", "no training row has a label"), ("x", "only one class, 'x'")]
)
def test_too_few_classes(train, refusal, frame, labels, words):
    frame.assign(label=labels).to_csv("t.csv", index=False)
    assert words in refusal(train, "custom.py", data__path="t.csv")


def test_train_predict_report_and_label_more(train, refusal, frame, tmp_path, monkeypatch, capsys):
    frame.to_csv("t.csv", index=False)
    fields = {
        "data__path": "t.csv",
        "train__steps": 100,
        "holdout__compare": True,
        "model__backbone": "none",
    }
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
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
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
    train("custom.py", data__unlabeled="empty", **fields)
    assert (results(folder)["labeled"], results(folder / "previous/1")["labeled"]) == (60, 12)
    assert rows(folder / "predictions.csv") == []
    report.main(["--workdir=run"])
    assert "Every item has a label" in (folder / "report.html").read_text("utf-8")
