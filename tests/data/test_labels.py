"""One rule for labels, in the command and in the estimator."""

import numpy as np
import pandas as pd
import pytest
from helpers import auto, blobs, opened, rows
from sklearn.metrics import accuracy_score

from gsjax import UserError

X, Y = blobs(60, 2, 2, spread=0.1)
NAMES = np.array(["cat", "dog"], object)[Y]
KNOWN = np.arange(60) < 12


@pytest.fixture
def both(tmp_path):
    """The classes that a table file and the estimator find in the same labels."""

    def call(labels, unlabeled=None):
        pd.DataFrame(X).add_prefix("x").assign(label=labels).to_csv(tmp_path / "t.csv", index=False)
        fields, model = {}, auto()
        if unlabeled:
            fields, model = {"data__unlabeled": unlabeled}, model.set_params(unlabeled=unlabeled)
        classes = opened(tmp_path / "t.csv", **fields).classes
        assert classes == tuple(map(str, model.fit(X, labels).classes_))
        return classes

    return call


@pytest.mark.parametrize("mark", ["#N/A", "unlabeled", "Unlabelled", "-", "<NA>", "?", "-1", " "])
def test_plain_marks_are_unlabelled(both, mark):
    assert both(np.where(KNOWN, NAMES, mark)) == ("cat", "dog")


def test_minus_one_among_numbers_is_unlabelled(both):
    assert both(np.where(KNOWN, Y, -1)) == ("0", "1")


@pytest.mark.parametrize("mark", ["None", "NA", "unknown"])
def test_a_word_that_may_be_a_class_is_named_until_it_is_declared(both, mark):
    labels = np.where(KNOWN, NAMES, mark)
    with pytest.raises(UserError, match=f"48 rows have the label '{mark}'.*data.unlabeled={mark}"):
        both(labels)
    assert both(labels, (mark,)) == ("cat", "dog")
    assert set(both(labels, ("empty",))) == {mark, "cat", "dog"}


@pytest.mark.parametrize("pair", [("NA", "EU"), ("unknown", "known"), ("-1", "1"), ("-", "+")])
def test_beside_blanks_such_words_are_classes(both, pair):
    assert set(both(np.where(KNOWN, np.array(pair, object)[Y], ""))) == set(pair)


def test_letter_case_and_spaces_make_no_class(both):
    labels = np.where(KNOWN, NAMES, "")
    labels[:2] = "Cat", "dog "
    assert both(labels) == ("cat", "dog")


def test_nan_in_a_list_is_unlabelled():
    labels = pd.Series(np.where(KNOWN, NAMES, np.nan)).tolist()
    assert auto().fit(X, labels).transduction_.tolist() == NAMES.tolist()


def test_minus_one_in_unsigned_labels_is_named():
    with pytest.raises(UserError, match=r"unsigned.*255"):
        auto().fit(X, np.where(KNOWN, Y, -1).astype(np.uint8))


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (pd.Series(Y == 1, dtype="boolean").where(KNOWN), bool),
        (pd.Series(Y, dtype="Int64").where(KNOWN), int),
        (np.where(KNOWN, Y, None).tolist(), int),
    ],
)
def test_predictions_have_the_labels_own_type(labels, dtype):
    predicted = auto().fit(X, labels).predict(X)
    assert predicted.dtype == dtype
    assert accuracy_score(Y.astype(dtype), predicted) == 1


@pytest.fixture
def unlabelled(train):
    """A table without labels, and a way to train on it with the lines of a labels file."""
    pd.DataFrame(X).add_prefix("x").assign(id=[f"{i:03}" for i in range(60)]).to_csv(
        "t.csv", index=False
    )

    def call(*lines):
        pd.Series(["ID,Label", *lines]).to_csv("l.csv", index=False, header=False, sep="\t")
        return train("custom.py", data__path="t.csv", data__labels="l.csv")

    return call


def test_a_labels_file_labels_a_table_by_its_ids(unlabelled):
    folder = unlabelled("000,cat", "1,dog", "002,Cat", "002,cat", "003,dog", "004,")
    made = rows(folder / "predictions.csv")
    assert [row["label"] for row in made] == NAMES[4:].tolist()
    assert made[0]["id"] == "004"


@pytest.mark.parametrize(
    ("line", "words"),
    [("099,cat", "no item has the id '099'"), ("000,dog", "'000' has two labels")],
)
def test_a_labels_files_mistakes_are_named(unlabelled, refusal, line, words):
    assert words in refusal(unlabelled, "000,cat", "001,dog", line)


def test_a_labels_file_labels_an_array_by_its_rows(tmp_path):
    np.save(tmp_path / "vectors.npy", X)
    (tmp_path / "l.csv").write_text("id,label\n3,b\n0,a\n")
    data = opened(tmp_path / "vectors.npy", data__labels=str(tmp_path / "l.csv"))
    assert data.y[:5].tolist() == [0, -1, -1, 1, -1]
