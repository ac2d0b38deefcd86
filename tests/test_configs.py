"""Every shipped config and variant, on stand-ins with the real data's shapes."""

from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, preparation_of, results, rows
from scipy import io, sparse

from gsjax import UserError, config, reproduce
from gsjax.learners.network import trainer_for
from gsjax.published import TABLES
from gsjax.recipes import VARIANTS
from gsjax.training.fit import fit
from gsjax.training.opening import open_data
from gsjax.training.scoring import Scoring

CONFIGS = sorted(path.name for path in (Path(__file__).parents[1] / "configs").glob("*.py"))
IMAGES = {
    "mnist": (28, 28, 1),
    "svhn_cropped": (32, 32, 3),
    "cifar10": (32, 32, 3),
    "smallnorb": (32, 32, 2),
}
SHORT = {
    "train.steps": 30,
    "train.labeled_batch": 8,
    "train.unlabeled_batch": 4,
    "holdout.folds": 0,
}


@pytest.fixture(autouse=True)
def stand_ins(data_dir):
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    for name, shape in IMAGES.items():
        x = rng.integers(64, size=(24, *shape), dtype=np.uint8)
        x[y == 1, 8:20, 4:-4] += 190
        np.savez(data_dir / f"{name}.npz", x_train=x, y_train=y, x_test=x[:6], y_test=y[:6])
    splits = np.stack([np.arange(8) + 1 + split for split in range(10)])
    for name, form in (("g50c", np.asarray), ("text1", sparse.csc_matrix), ("uspst", np.asarray)):
        x, y = blobs(40, 256, 2)
        io.savemat(
            data_dir / f"{name}.mat",
            {"X": form(x.astype(float)), "y": 2 * y[:, None] - 1, "idxLabs": splits},
        )


def build(name, variant, **changes):
    own = {"data.name": "g50c", "data.num_labeled": 8} if name == "custom.py" else {}
    changes = config.read_config(f"configs/{name}:{variant}") | SHORT | own | changes
    if changes.get("data.num_labeled", 0) > 50:
        changes["data.num_labeled"] = 8
    return open_data(changes)


def error_of(dataset, settings):
    preparation = preparation_of(dataset, settings)
    return Scoring(dataset, preparation).errors(fit(preparation))["test_error"]


def assert_trains(built):
    """Half of the stand-in images hold a bright block, so chance is 50%."""
    assert error_of(*built) < 20


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_trains(name):
    """With a dense network, which compiles quickly; the next test has the convolutional ones."""
    variant = config.read_config(f"configs/{name}")["variant"]
    steps = 200 if name == "digits.py" else 30  # These digits are real.
    assert_trains(build(name, variant, **{"model.name": "mlp", "train.steps": steps}))


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "auto"])
def test_every_variant_trains(variant):
    is_baseline = variant.endswith(("match", "teacher"))  # They share the others' network.
    assert_trains(build("mnist100.py", variant, **{"model.name": "mlp"} if is_baseline else {}))


def test_the_photos_recipe_trains_its_own_network():
    assert_trains(build("norb1000.py", "mantcnn", **{"model.width": 2}))


@pytest.mark.parametrize("name", CONFIGS)
def test_every_pair_sets_up_or_says_why_not(name):
    for variant in VARIANTS:
        needs_images = variant.startswith("paper_") and "cnn" in variant
        if needs_images and name in ("g50c.py", "text.py", "custom.py"):
            with pytest.raises(UserError, match="needs images"):
                trainer_for(preparation_of(*build(name, variant)).prepared.problem)
        else:
            problem = preparation_of(*build(name, variant)).prepared.problem
            assert trainer_for(problem).optimizer == problem.settings.optimizer
        for budget in ("cpu", "gpu"):
            changes = config.read_config(f"configs/{name}:{variant}") | {"budget": budget}
            assert config.resolve(changes).train.unlabeled_batch % 8 == 0


@pytest.mark.parametrize(
    ("variant", "changes"),
    [
        (
            "paper_tnn",
            {"model.name": "linear", "train.labeled_batch": 1, "train.unlabeled_batch": 1},
        ),
        ("paper_mantnn", {"graph.samples": 3}),
        (
            "gscnn",
            {
                "completion.solver": "logistic",
                "model.features": 4,
                "loss.name": "contrastive_center",
            },
        ),
    ],
)
def test_options_learn(variant, changes):
    assert error_of(*build("g50c.py", variant, **changes | {"train.steps": 50})) < 10


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ({}, 30),
        ({"budget": "gpu"}, 70),
        ({"budget": "gpu", "train.steps": "5"}, 5),
        ({"train.cpu_steps": "0"}, 20_000),
    ],
)
def test_each_budget_has_its_length_unless_steps_are_given(flags, steps):
    lengths = {"recipe": "photos", "train.cpu_steps": 30, "train.gpu_steps": 70}
    assert config.resolve(lengths | flags).train.steps == steps


def test_the_gpu_budget_trains():
    assert_trains(
        build("cifar10_4000.py", "mantcnn", budget="gpu", **{"model.depth": 1, "model.width": 4})
    )


def test_standard_splits_count_from_one_and_minus_one_is_a_class(train):
    folder = train("g50c.py:paper_tnn", data__split=2, train__steps=10, prior__source="test_oracle")
    assert np.load(folder / "split.npz")["labeled"].tolist() == list(range(2, 10))
    assert {row["label"] for row in rows(folder / "predictions.csv")} == {"-1", "1"}
    assert results(folder)["oracle"]


def test_every_cell_of_every_table_has_a_valid_config():
    for cell in (cell for table in TABLES.values() for cell in table.cells if cell.config):
        changes = config.read_config(f"configs/{cell.config}") | cell.changes
        assert config.resolve(changes).variant == cell.config.partition(":")[2]


def test_reproduce_prints_saves_and_resumes(tmp_path, data_dir, capsys, monkeypatch):
    (data_dir / "text1.mat").unlink()
    flags = [
        "--table=small",
        "--splits=2",
        "--rows",
        "TNN",
        f"--workdir={tmp_path}",
        "--config.train.steps=20",
    ]
    reproduce.main(flags)
    printed = capsys.readouterr().out
    assert "0.00 ± 0.00 (6.34)" in printed
    assert "not measured (6.11)" in printed
    assert "train.steps=20" in (tmp_path / "small.md").read_text()
    assert [r["splits"] for r in rows(tmp_path / "small.csv") if r["row"] == "TNN"] == [
        "2",
        "0",
        "2",
    ]
    monkeypatch.setattr("gsjax.training.run.fit", None)
    reproduce.main(flags)
    assert capsys.readouterr().out == printed
