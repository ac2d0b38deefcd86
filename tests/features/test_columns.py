"""A column means one thing: it is decided in training, stored, and replayed."""

import cProfile
import pickle
import pstats
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import auto, encoded, results, rows
from hypothesis import given
from hypothesis import strategies as st

from gsjax import UserError, predict
from gsjax.data.items import Items
from gsjax.data.tables import delimited
from gsjax.data.tables.table import from_frame
from gsjax.features.table import Columns

N = 80
Y = np.arange(N) % 2
LABELS = np.where(np.arange(N) < 20, np.array(["cat", "dog"])[Y], "")


@pytest.fixture
def read(tmp_path):
    """Saves one column of cells as a table, and reads that as training does."""

    def call(cells, name="v", sep=",", other=None, **fields):
        frame = pd.DataFrame({name: np.resize(cells, N), "label": LABELS})
        frame["other"] = np.resize(["a", "b", "c"] if other is None else other, N)
        frame.to_csv(tmp_path / "t.csv", sep=sep, index=False)
        return encoded(tmp_path / "t.csv", **fields)

    return call


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["−1.5", "2.5", "–3"], [-1.5, 2.5, -3]),
        (["(1.5)", "2.5", "3.5-"], [-1.5, 2.5, -3.5]),
        (["1 234", "987", "12\u202f000", "1'500"], [1234, 987, 12000, 1500]),
        (["1.5 kg", "20kg", "3 KG"], [1.5, 20, 3]),
        (["12%", "7.5 %", "0"], [0.12, 0.075, 0]),
        (["$1,200", "987", "$12,000.50"], [1200, 987, 12000.5]),
        (["1.200,50 €", "3,5 €"], [1200.5, 3.5]),
        (["1e3", "2.5E-1", "+4"], [1000, 0.25, 4]),
    ],
)
def test_numbers_are_read_as_people_write_them(read, cells, values):
    np.testing.assert_allclose(read(cells).x[: len(values), 0], values)


def test_another_column_shows_that_points_group_thousands(read):
    assert read(["3.933", "398"], sep=";", other=["0,5", "1,25"]).x[:2, 0].tolist() == [3933, 398]


MANY = [f"{1 + i / 40:.3f}" for i in range(N)]


@pytest.mark.parametrize(
    ("cells", "sep", "words"),
    [
        ([*MANY[:9], "2,5", *MANY[10:]], ",", "row 11, column 'v': '2,5'"),
        (["3.933", "398"], ";", "row 2, column 'v': '3.933' may be 3.933 or 3933"),
        (["<0.8" if i % 6 == 5 else f"{i / 7:.2f}" for i in range(N)], ",", "row 7.*'<0.8'"),
        ([f"{i} kg" for i in range(N - 1)] + ["3 lb"], ",", "'3 lb' is in another unit"),
        (["5k", "12k", "800"], ",", "'800' is in another unit"),
        (["01/02/2024", "03/04/2024"], ",", "row 2.*v=day_first or v=month_first"),
        (["13/02/2024"] * 5 + ["02/13/2024"], ",", "row 7.*does not have the day first"),
    ],
)
def test_an_ambiguous_cell_is_named(read, cells, sep, words):
    with pytest.raises(UserError, match=words):
        read(cells, sep=sep)


def test_the_user_settles_what_is_ambiguous(read):
    assert read(["3.933", "398"], sep=";", data__columns=("v=decimal_comma",)).x[0, 0] == 3933
    days = read(["01/02/2024", "03/02/2024"], data__columns=("V=day_first",)).x[:, 0]
    assert days[1] - days[0] == 2
    with pytest.raises(UserError, match="no column 'w'"):
        read(["1", "2"], data__columns=("w=category",))


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y"),
        *("%d %B %Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%A, %B %d, %Y"),
    ],
)
def test_dates_are_days_in_any_spelling(read, style):
    dates = pd.date_range("2023-11-02", periods=N, freq="5D")
    expected = (dates - pd.Timestamp("1970-01-01")).days
    np.testing.assert_array_equal(read(dates.strftime(style)).x[:, 0], expected)


@pytest.mark.parametrize("start", [pd.Timestamp("2024-01-01"), pd.Timedelta(0)])
def test_dates_and_durations_of_a_frame_keep_their_order(start):
    days = np.random.default_rng(0).uniform(0, 100, N) + 200 * Y
    frame = pd.DataFrame({"when": start + pd.to_timedelta(days, "D")})
    model = auto().fit(frame, LABELS)
    assert model.score(frame + pd.Timedelta(hours=5), np.array(["cat", "dog"])[Y]) == 1


def test_that_a_value_is_missing_is_information():
    noise = np.random.default_rng(0).normal(size=N)
    frame = pd.DataFrame({"ticked": np.where(Y, 1, np.nan), "noise": noise})
    assert (auto().fit(frame, np.where(LABELS != "", Y, -1)).transduction_ == Y).all()


def test_none_unknown_and_blank_are_categories_of_their_own(read):
    codes = read(["None", "unknown", "", "Attached", "NA", "attached "]).x[:6]
    assert len(np.unique(codes[:5, 0])) == 5
    assert codes[5, 0] == codes[3, 0]


@pytest.mark.parametrize(
    ("trained", "arrives"),
    [([True, False], [1, 0]), (["007", "012"], [7.0, 12.0]), ([1.5, 2.0], ["1,5", "2"])],
)
def test_a_value_in_another_type_is_the_same_value(trained, arrives):
    model = auto().fit(pd.DataFrame({"v": pd.Categorical(np.array(trained)[Y])}), LABELS)
    assert model.predict(pd.DataFrame({"v": arrives})).tolist() == ["cat", "dog"]


def test_codes_are_no_magnitudes_unless_the_user_says_so(read):
    assert "categories: 'Zip Code'" in read([10115, 80331, 20095], "Zip Code").said
    numbers = 100_000 + 37 * np.arange(N)
    table = read(numbers, "customer_number")
    assert "'customer_number': an identifier" in table.said
    assert table.ids[:2] == ["100000", "100037"]
    assert read(numbers, "customer_number", data__columns=("customer_number=number",)).x[1, 0] > 1e5
    assert "numbers: 'week_number'" in read([1, 2, 3, 52], "week_number").said

    frame = pd.DataFrame({"shop": np.array([3, 1, 2, 4])[np.arange(N) % 4]})
    model = auto().set_params(columns={"shop": "category"}).fit(frame, LABELS)
    assert model.description_ == ["Read as categories: 'shop'."]


def test_a_column_that_is_filled_in_with_the_labels_is_left_out(train, capsys):
    noise = np.random.default_rng(0).normal(size=(N, 3))
    frame = pd.DataFrame(noise).add_prefix("x").assign(label=LABELS, name_de=np.char.upper(LABELS))
    frame.to_csv("t.csv", index=False)
    folder = train("custom.py", data__path="t.csv")
    assert "'name_de': it is filled in only where there is a label" in capsys.readouterr().err
    assert results(folder)["holdout"]["error"] > 20


def weights_table(rows):
    """The class follows w, whose three decimals look like thousands."""
    rng = np.random.default_rng(0)
    w = (2 + 3 * Y + rng.uniform(-0.9, 0.9, N)).round(3)
    return pd.DataFrame({"id": np.arange(N), "w": w, "label": LABELS})[rows]


def predicted(path, *flags):
    predict.main(["--workdir=run", f"--input={path}", "--output=out.csv", *flags])
    return pd.read_csv("out.csv")["label"].tolist()


def test_the_decimal_mark_of_training_holds_for_every_piece_of_a_new_file(train, monkeypatch):
    table, options = weights_table(slice(None)), {"index": False, "float_format": "%.3f"}
    table.loc[0, "w"] = 0.9  # The one cell that shows the mark.
    table.to_csv("t.tsv", sep="\t", decimal=",", **options)
    train("custom.py", data__path="t.tsv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    table[2:].to_csv("new.tsv", sep="\t", decimal=",", **options)
    table[2:].to_csv("new.csv", **options)
    table[2:].to_excel("new.xlsx", index=False)
    for path in ("new.tsv", "new.csv", "new.xlsx"):
        assert predicted(path) == ["cat", "dog"] * 39, path


def test_a_workbooks_model_reads_its_csv_or_says_why_not(train, refusal):
    table = weights_table(slice(None))
    table["since"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(Y + np.arange(N) % 3, "D")
    table.to_excel("t.xlsx", index=False)
    train("custom.py", data__path="t.xlsx")
    options = {"decimal": ",", "float_format": "%.3f", "date_format": "%d.%m.%Y"}
    table.to_csv("new.csv", sep=";", index=False, **options)
    assert "new.csv, row 2, column 'w'" in refusal(predicted, "new.csv")
    assert predicted("new.csv", "--columns=w=decimal_comma,since=day_first") == ["cat", "dog"] * 40


def test_polars_frames_with_text_and_nulls_are_as_pandas():
    cells = {"x": [None if i == 30 else Y[i] + i / 500 for i in range(N)]}
    cells["word"] = [None if i % 7 == 0 else ("tom", "rex")[Y[i]] for i in range(N)]
    labels = [label or None for label in LABELS.tolist()]
    ours = auto().fit(pl.DataFrame(cells), pl.Series(labels))
    theirs = auto().fit(pd.DataFrame(cells), pd.Series(labels))
    expected = theirs.predict_proba(pd.DataFrame(cells))
    ours = pickle.loads(pickle.dumps(ours))
    np.testing.assert_array_equal(ours.predict_proba(pl.DataFrame(cells)), expected)
    np.testing.assert_array_equal(ours.predict_proba(pd.DataFrame(cells)), expected)


@given(st.integers(0, 10_000))
def test_one_table_gives_the_same_features_from_every_source(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("sources")
    frame = pd.DataFrame(
        {
            "real": (rng.normal(size=N) * 10.0 ** rng.integers(-2, 7)).round(rng.integers(1, 7)),
            "count": rng.integers(-5, 3000, N),
            "word": rng.choice(["red", "Green", "None", "a, b", 'the "x"', "é"], N),
            "flag": rng.random(N) < 0.3,
            "day": pd.Timestamp("1999-06-01") + pd.to_timedelta(rng.integers(9000, size=N), "D"),
            "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(9**8, size=N), "s"),
            "zip": rng.choice(["01067", "10115", "80331"], N),
        }
    )
    for name in rng.choice(["real", "count", "word", "day"], 2):
        frame[name] = frame[name].mask(rng.random(N) < 0.1)
    saved = frame.assign(label=LABELS)
    saved.to_csv(folder / "t.csv", index=False)
    saved.to_csv(folder / "t.tsv", index=False, sep="\t")
    saved.to_excel(folder / "t.xlsx", index=False)
    saved.to_parquet(folder / "t.parquet")
    expected = encoded(folder / "t.csv").x
    for name in ("t.tsv", "t.xlsx", "t.parquet"):
        np.testing.assert_allclose(encoded(folder / name).x, expected, rtol=1e-12, err_msg=name)
    for source in (frame, pl.from_pandas(frame)):
        table = from_frame(source, "X")
        x = Columns.of_table(table, (), np.arange(20))(Items("table", table)).values
        np.testing.assert_allclose(x, expected, rtol=1e-12)


def test_categories_take_memory_in_proportion_to_their_cells(tmp_path):
    cells = np.random.default_rng(0).choice([f"c{i}" for i in range(50)], (4000, 20))
    frame = pd.DataFrame(cells).add_prefix("x").assign(label=np.resize(LABELS, 4000))
    frame.to_csv(tmp_path / "t.csv", index=False)
    encoded(tmp_path / "t.csv")  # So that no import counts.
    tracemalloc.start()
    encoded(tmp_path / "t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * cells.size


def test_a_column_is_fitted_once_whichever_labels_are_known():
    table = from_frame(pd.DataFrame({"x": np.arange(N) / 7, "note": LABELS}), "X")
    before, after = (Columns.of_table(table, (), np.arange(known)) for known in (0, 20))
    assert after.columns[0] is before.columns[0]
    assert (before.headers(), after.headers()) == (["x", "note"], ["x"])


def test_finding_columns_takes_work_in_proportion_to_their_number(train, tmp_path):
    calls = []
    for width in (100, 600):
        x = np.random.default_rng(0).normal(size=(N, width)).round(2) + Y[:, None]
        frame = pd.DataFrame(x).add_prefix("x").assign(label=LABELS)
        frame.to_csv("t.csv", index=False)
        train("custom.py", f"run{width}", data__path="t.csv")
        frame.rename(columns=str.upper).to_csv("t.csv", index=False)
        flags = [f"--workdir=run{width}", "--input=t.csv", "--output=out.csv"]
        predict.main(flags)
        with cProfile.Profile() as profile:
            predict.main(flags)
        calls.append(pstats.Stats(profile).total_calls)
    assert len(rows(tmp_path / "out.csv")) == N
    assert calls[1] < 7 * calls[0]
