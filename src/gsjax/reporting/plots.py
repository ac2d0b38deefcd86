"""The report's figures. Class names are drawn as they are, never as formulas."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

_NAMED = 30  # With more classes than this, axes and legends give no names.
_ERRORS = {"test_error": "test", "val_error": "validation", "target_error": "targets"}
_LOSSES = {
    "supervised_loss": "given labels",
    "unlabeled_loss": "targets",
    "triplet_loss": "triplets",
}


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _short(classes: Sequence[str]) -> list[str]:
    cut = (name if len(name) <= 20 else name[:19] + "…" for name in classes)
    return [name.replace("$", r"\$") for name in cut]


def to_png(figure: Figure) -> bytes:
    """The figure as a PNG file."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The page's own table spells every name.
        figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def curves(metrics: list[dict[str, Any]]) -> Figure:
    """Losses, errors and the share of accepted targets against the step."""
    panels = {
        "Loss": _LOSSES,
        "Error (%)": _ERRORS,
        "Share of targets": {"accepted_share": "accepted"},
    }
    logged = {name for record in metrics for name in record}
    panels = {title: lines for title, lines in panels.items() if logged & lines.keys()}
    figure = _figure(3.3 * len(panels), 2.9)
    for axes, (title, lines) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for name in (name for name in lines if name in logged):
            points = np.array([(r["step"], r[name]) for r in metrics if name in r])
            axes.plot(*points.T, marker="." if len(points) < 15 else "", label=lines[name])
        # The first steps' errors would flatten the rest, so that axis is logarithmic above 1%.
        if lines is _ERRORS:
            axes.set_yscale("symlog", linthresh=1)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set(title=title, xlabel="step", ylim=(0, None))
        axes.legend(frameon=False)
    return figure


def confusion(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    """True classes down, predicted ones across, shaded by their share of the row."""
    side = float(np.clip(2.5 + 0.35 * len(classes), 4, 9))
    figure, shares = _figure(side, side), counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= _NAMED:
        axes.set_xticks(range(len(classes)), _short(classes), rotation=45, ha="right")
        axes.set_yticks(range(len(classes)), _short(classes))
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, counts[row, column], ha="center", va="center", color=color, size=8
            )
    return figure


def class_shares(labeled: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> Figure:
    """Each class's share of the given labels, and of the predictions."""
    figure, places = _figure(7, 3), np.arange(len(classes))
    axes = figure.subplots()
    for offset, counts, name in ((-0.2, labeled, "given labels"), (0.2, predicted, "predictions")):
        axes.bar(places + offset, 100 * counts / max(counts.sum(), 1), 0.4, label=name)
    axes.set_ylabel("share (%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(classes) <= _NAMED:
        axes.set_xticks(places, _short(classes), rotation=45, ha="right")
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def feature_map(
    features: np.ndarray, labels: np.ndarray, given: np.ndarray, classes: Sequence[str]
) -> Figure:
    """A t-SNE map coloured by class, with the labelled points as stars."""
    from sklearn.manifold import TSNE

    perplexity = min(30.0, (len(features) - 1) / 3)
    start = "pca" if min(features.shape) > 2 and features.std(0).any() else "random"
    points = TSNE(
        perplexity=perplexity, init=start, max_iter=500, angle=0.8, random_state=0
    ).fit_transform(features)
    c = len(classes)
    palette = matplotlib.colormaps["tab10" if c <= 10 else "tab20" if c <= 20 else "turbo"]
    colors = palette(np.arange(c) if c <= 20 else np.linspace(0, 1, c))
    figure = _figure(7.5, 5.5)
    axes = figure.subplots()
    x, y = points.T
    axes.scatter(x[~given], y[~given], s=7, c=colors[labels[~given]], alpha=0.6, linewidths=0)
    axes.scatter(
        x[given],
        y[given],
        s=90,
        c=colors[labels[given]],
        marker="*",
        edgecolors="black",
        linewidths=0.6,
    )
    axes.set_axis_off()
    if c <= _NAMED:
        handles = [axes.scatter([], [], color=color) for color in colors]
        figure.legend(handles, _short(classes), frameon=False, loc="outside right center")
    return figure


def picture(image: np.ndarray, heat: np.ndarray | None = None) -> bytes:
    """A byte image as a PNG file, under a heat map if one is given. Odd channels show the first."""
    rgb = image if image.shape[2] == 3 else np.repeat(image[..., :1], 3, 2)
    if heat is not None:
        colors = matplotlib.colormaps["turbo"](heat, bytes=True)[..., :3]
        rgb = (rgb // 2 + colors // 2).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "PNG")
    return file.getvalue()
