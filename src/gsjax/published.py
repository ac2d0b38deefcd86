"""The papers' tables: each published figure, and the config that measures ours."""

from typing import NamedTuple

from gsjax.recipes import Values


class Cell(NamedTuple):
    """One place in a table. Without a ``config`` it is quoted, and not run."""

    row: str
    column: str
    published: str
    config: str = ""
    changes: Values = {}  # noqa: RUF012
    metric: str = "test_error"


class Table(NamedTuple):
    """A title, and cells in the order of their rows."""

    title: str
    cells: list[Cell]


def _row(
    row: str,
    columns: dict[str, str],
    figures: str,
    variant: str = "",
    changes: Values | None = None,
) -> list[Cell]:
    """``columns`` maps titles to configs. In ``figures``, - is an empty cell and ? only ours."""
    return [
        Cell(
            row,
            column,
            figure.strip("?").replace("±", " ± "),
            variant and f"{name}.py:{variant}",
            changes or {},
        )
        for (column, name), figure in zip(columns.items(), figures.split(), strict=True)
        if figure != "-"
    ]


def _quoted(columns: dict[str, str], rows: dict[str, str]) -> list[Cell]:
    return [cell for row, figures in rows.items() for cell in _row(row, columns, figures)]


_IMAGES = {
    "MNIST 100": "mnist100",
    "SVHN 1000": "svhn1000",
    "NORB 1000": "norb1000",
    "CIFAR-10 4000": "cifar10_4000",
}
_GSCNN = _row("GSCNN", _IMAGES, "0.84±0.12 5.13±0.39 7.01±0.53 15.49±0.64", "paper_gscnn")
_OUR_GSCNN = _row("gscnn (ours, with augmentation)", _IMAGES, "? ? ? ?", "gscnn")
_COMPLETION = _row(
    "Matrix completion", _IMAGES, "1.98±0.03 10.06±0.08 9.11±0.11 19.91±0.23", "paper_gscnn"
)
_GSCNN_1 = [
    *(cell._replace(metric="target_error") for cell in _COMPLETION),
    *_row(
        "GSCNN, no regulariser",
        _IMAGES,
        "1.14±0.09 8.41±0.22 8.71±0.18 18.03±0.31",
        "paper_gscnn_noreg",
    ),
    *_GSCNN,
    *_row(
        "Labels only",
        _IMAGES,
        "? ? ? ?",
        "paper_gscnn",
        {"method": "supervised", "train.unlabeled_batch": 0},
    ),
    *_OUR_GSCNN,
]

_GSCNN_2 = [
    cell
    for row, name, classes, figures in (
        ("NORB", "norb1000", 5, "9.88±0.54 7.01±0.53 6.12±0.41 5.07±0.19"),
        ("CIFAR-10", "cifar10_4000", 10, "18.98±0.62 16.82±0.47 15.49±0.64 14.51±0.34"),
    )
    for each, figure in zip((100, 200, 400, 800), figures.split(), strict=True)
    for cell in _row(
        row, {f"{each} a class": name}, figure, "paper_gscnn", {"data.num_labeled": each * classes}
    )
]

_OTHER_MODELS = {
    "M1 + M2": "3.33±0.14 36.02±0.1 18.79±0.05 -",
    "VAT": "2.33 24.63 9.88 -",
    "Ladder": "1.06±0.37 - - 20.40±0.47",
    "CatGAN": "1.39±0.28 - - 19.58±0.46",
    "ADGM": "0.96±0.02 22.86 10.06±0.05 -",
    "SDGM": "1.32±0.07 16.61±0.24 9.4±0.04 -",
    "FM": "0.93±0.07 8.11±1.3 - 18.63±2.32",
    "Triple GAN": "0.91±0.58 5.77±0.17 - 16.99±0.36",
    "Π model": "- 5.43±0.25 - 16.55±0.29",
    "ALI": "- 7.42±0.65 - 17.99±1.62",
}

_SMALL = {"g50c": "g50c", "Text": "text", "Uspst": "uspst"}
_OTHER_SMALL = {
    "SVM": "8.32 18.86 23.18",
    "SVMLight-TSVM": "6.87 7.44 26.46",
    "CCCP-TSVM": "5.62 7.97 16.57",
    "∇TSVM": "5.80 5.71 17.61",
    "LapSVM": "5.4 10.4 12.7",
    "LDS": "5.4 5.1 15.8",
    "Label propagation": "17.30 11.71 21.30",
    "Graph": "8.32 10.48 16.92",
}
_SMALL_SETS = [
    *_quoted(_SMALL, _OTHER_SMALL),
    *_row("NN", _SMALL, "8.54 15.87 24.57", "paper_nn"),
    *_row("TNN", _SMALL, "6.34 6.11 16.06", "paper_tnn"),
    *_row("ManTNN", _SMALL, "5.66 5.34 11.90", "paper_mantnn"),
    *_row("mantnn (ours)", _SMALL, "? ? ?", "mantnn"),
]

_PRIORS = {"p_trn": "train", "p_knn": "knn", "p_tst (oracle)": "test_oracle"}
_BALANCING = [
    cell
    for row, variant, balance, figures in (
        ("TNN, no balancing", "paper_tnn", "none", "22.3 - - 6.5 - -"),
        ("TNN, ∇bal", "paper_tnn", "gradient", "30.4 29.3 29.4 6.5 6.5 6.5"),
        ("TNN, ignore-bal", "paper_tnn", "ignore", "19.1 16.1 12.5 6.1 6.3 6.3"),
        ("ManTNN, ignore-bal", "paper_mantnn", "ignore", "15.6 11.9 8.5 5.9 5.7 5.5"),
    )
    for (name, prior), figure in zip(
        ((name, prior) for name in ("Uspst", "g50c") for prior in _PRIORS),
        figures.split(),
        strict=True,
    )
    for cell in _row(
        row,
        {f"{name} {prior}": _SMALL[name]},
        figure,
        variant,
        {"balance.name": balance, "prior.source": _PRIORS[prior]},
    )
]

_MNIST = {"Mnist1h": "mnist100", "Mnist1k": "mnist1000", "Mnist1k+Invar": "mnist1000_invar"}
_ALL_IMAGES: Values = {"data.pool_test": True}
_MNIST_SETS = [
    *_quoted(_MNIST, {"SVM": "23.44 7.77 -", "CCCP-TSVM": "16.81 5.38 -"}),
    *_row("NN", _MNIST, "25.81 10.70 -", "paper_nn"),
    *_row("TNN", _MNIST, "18.02 6.66 5.23", "paper_tnn", _ALL_IMAGES),
    *_row("ManTNN", _MNIST, "7.30 2.88 2.43", "paper_mantnn", _ALL_IMAGES),
    *_row("CNN", _MNIST, "22.98 6.45 -", "paper_cnn"),
    *_row("TCNN", _MNIST, "13.01 3.50 -", "paper_tcnn", _ALL_IMAGES),
    *_row("ManTCNN", _MNIST, "6.65 2.15 -", "paper_mantcnn", _ALL_IMAGES),
    *_row(
        "ManTCNN, p_tst (oracle)",
        _MNIST,
        "1.96 1.87 -",
        "paper_mantcnn",
        _ALL_IMAGES | {"prior.source": "test_oracle"},
    ),
    *_row("mantcnn (ours, with augmentation)", _MNIST, "? ? -", "mantcnn"),
]

TABLES = {
    "gscnn1": Table("GSCNN, Table 1: completion and the triplet regulariser", _GSCNN_1),
    "gscnn2": Table("GSCNN, Table 2: labels per class", _GSCNN_2),
    "gscnn3": Table(
        "GSCNN, Table 3: other models", _quoted(_IMAGES, _OTHER_MODELS) + _GSCNN + _OUR_GSCNN
    ),
    "small": Table("Manifold Transduction: the small data sets", _SMALL_SETS),
    "balancing": Table("Manifold Transduction: online balancing", _BALANCING),
    "mnist": Table("Manifold Transduction: MNIST", _MNIST_SETS),
}
