"""Text as an input, on a tiny encoder in which the words of one topic lie near each other."""

import pickle

import numpy as np
import pandas as pd
import pytest
from encoders import TOPICS, bert_checkpoint, sentences
from helpers import auto, prepared_file, results, rows

from gsjax import predict, report
from gsjax.errors import UserError
from gsjax.features.language import default_backbone
from gsjax.models.pretrained import hub

WITHOUT_NETWORK = {"blend.learners": ("mixture", "linear", "names")}


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    bert_checkpoint(folder, tame=True)
    return str(folder)


def few(topics, count=9):
    return np.where(np.arange(len(topics)) < count, topics, "")


def test_a_table_of_text_trains_predicts_and_reports(train, backbone, tmp_path, capsys):
    texts, topics = sentences(60)
    texts[30], texts[31] = "", "=1+1 <script>alert(1)</script> pear ball song"
    ids = [f"t{number:02}" for number in range(60)]
    pd.DataFrame({"id": ids, "body": texts, "label": few(topics)}).to_csv("t.csv", index=False)
    fields = {"model__backbone": backbone, "blend__learners": "mixture,linear"}
    run = train("custom.py", data__path="t.csv", **fields)
    assert "Read as text: 'body'" in capsys.readouterr().err
    made = rows(run / "predictions.csv")
    assert np.mean([row["label"] for row in made] == topics[9:]) > 0.9
    assert float(made[30 - 9]["confidence"]) < 0.6

    predict.main(["--workdir=run", "--input=t.csv", "--output=out.csv"])
    assert [row["label"] for row in rows(tmp_path / "out.csv")][9:] == [
        row["label"] for row in made
    ]
    report.main(["--workdir=run"])
    page = (run / "report.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page


def test_a_folder_of_texts_has_the_layout_of_photos(train, refusal, backbone, tmp_path):
    texts, topics = sentences(45)
    for number, (text, topic) in enumerate(zip(texts, topics, strict=True)):
        folder = topic if number < 9 else "unlabeled" if number < 39 else f"test/{topic}"
        path = tmp_path / "notes" / folder / f"{topic}{number}.TXT"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8-sig")
    fields = {"data__path": "notes", "model__backbone": backbone, "blend__learners": "mixture"}
    assert results(train("custom.py", **fields))["test_error"] == 0
    flags = ["--workdir=run", "--input=notes/unlabeled", "--output=out.csv"]
    predict.main(flags)
    assert [row["label"] in row["id"] for row in rows(tmp_path / "out.csv")] == [True] * 30
    (tmp_path / "notes/unlabeled/old.txt").write_text("café", "latin-1")
    assert "old.txt is not UTF-8" in refusal(predict.main, flags)


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_the_estimator_takes_strings(backbone, form):
    texts, topics = sentences(60)
    model = auto(backbone=backbone, overrides=WITHOUT_NETWORK).fit(form(texts), few(topics))
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(form(["my plum", "the goal"])).tolist() == ["fruit", "sport"]
    np.testing.assert_array_equal(*model.predict_proba([None, " "]))
    with pytest.raises(UserError, match="a list of texts"):
        model.predict("my plum")


def test_without_a_backbone_the_estimator_leaves_text_out():
    texts, topics = sentences(60)
    for alone in (texts, pd.DataFrame({"body": texts})):
        with pytest.raises(UserError, match="backbone="):
            auto().fit(alone, few(topics))
    frame = pd.DataFrame({"body": texts, "size": np.arange(60) % 3 + np.linspace(0, 0.1, 60)})
    with pytest.warns(UserWarning, match="Left out column 'body'"):
        model = auto(overrides={"blend.learners": ("linear",)}).fit(frame, few(topics))
    assert model.score(frame[["size"]], topics) == 1


@pytest.mark.parametrize("telling", ["text", "column"])
def test_beside_columns_the_part_that_tells_the_classes_gets_the_say(backbone, telling):
    (texts, topics), rng = sentences(150), np.random.default_rng(0)
    x = rng.normal(size=(150, 1)) + 0.5 * rng.normal(size=(150, 12))
    if telling == "column":
        texts, x = rng.permutation(texts), x[:, :2] / 5 + np.arange(150)[:, None] % 3
    frame = pd.DataFrame(x).add_prefix("x").assign(body=texts)
    learners = ("linear", "text_mixture", "column_linear", "column_trees")
    model = auto(backbone=backbone, overrides={"blend.learners": learners})
    assert model.fit(frame, few(topics, 30)).score(frame, topics) > 0.93
    assert next(iter(model.learners_)).startswith(telling)


def test_names_and_descriptions_help_and_meaningless_ones_cost_nothing(backbone):
    texts, topics = sentences(300, strays=3)

    def probabilities(names, **parameters):
        overrides = {"blend.learners": ("linear", "names")} | parameters.pop("overrides", {})
        given = [names[topic] if topic else "" for topic in few(topics, 9)]
        model = auto(backbone=backbone, overrides=overrides, **parameters).fit(texts, given)
        columns = [list(model.classes_).index(names[topic]) for topic in topics]
        return model.predict_proba(texts)[np.arange(300), columns]

    plain = {topic: topic for topic in TOPICS}
    coded = {"fruit": "type_a", "music": "type_b", "sport": "type_c"}
    swapped = {"fruit": "music", "music": "sport", "sport": "fruit"}
    without, named = (
        probabilities(plain, overrides={"data.class_names": False}),
        probabilities(plain),
    )
    assert named.mean() > without.mean() + 0.03
    np.testing.assert_allclose(probabilities(coded), without, atol=1e-6)
    assert probabilities(swapped).mean() == pytest.approx(without.mean(), abs=0.02)
    words = {code: topic for topic, code in coded.items()}
    np.testing.assert_allclose(probabilities(coded, descriptions=words), named, atol=1e-6)


def test_descriptions_come_from_a_table(tmp_path):
    texts, topics = sentences(30)
    pd.DataFrame({"body": texts, "label": few(topics)}).to_csv(tmp_path / "t.csv", index=False)
    (path := tmp_path / "d.csv").write_text("Label;Description\nSPORT;a team, a ball\n")
    dataset, _ = prepared_file(tmp_path / "t.csv", data__descriptions=str(path))
    assert dataset.descriptions == ("", "", "a team, a ball")
    path.write_text("label,description\nsprot,a team\n")
    with pytest.raises(UserError, match="describes 'sprot'"):
        prepared_file(tmp_path / "t.csv", data__descriptions=str(path))


@pytest.mark.parametrize(
    ("values", "is_text"),
    [
        ([f"Bank of Town {i % 30}" for i in range(300)], False),
        ([f"I {word} with what was said" for word in ("agree", "disagree")] * 150, False),
        ([f"order {i} has not arrived" for i in range(300)], True),
        ([f"我的订单{chr(0x4E00 + i)}还没有到" for i in range(300)], True),
    ],
)
def test_short_repeated_values_stay_categories(tmp_path, values, is_text):
    frame = pd.DataFrame(
        {"x": np.sin(np.arange(300)), "note": values, "label": ["a", "b", ""] * 100}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert bool(prepared_file(tmp_path / "t.csv")[1].model.backbone) == is_text


def test_the_default_backbone_follows_the_language():
    english = ["My card has not arrived yet", "How do I reset the password?"] * 20
    assert default_backbone([*english, ""]) == hub.ENGLISH
    for foreign in (
        "Meine Karte funktioniert nicht",
        "No puedo entrar a mi cuenta",
        "我的卡还没有到",
    ):
        assert default_backbone([*english, *[foreign] * 4]) == hub.MULTILINGUAL


def test_offline_the_command_says_how_to_supply_the_encoder(train, refusal, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.list_repo_files", offline)
    texts = [f"My order {number} has not arrived" for number in range(30)]
    pd.DataFrame({"body": texts, "label": ["a", "b", ""] * 10}).to_csv("t.csv", index=False)
    message = refusal(train, "custom.py", data__path="t.csv")
    assert hub.ENGLISH in message
    assert "a local folder" in message
