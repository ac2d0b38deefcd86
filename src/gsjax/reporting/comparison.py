"""Sets candidates' errors and times side by side: as Markdown, as CSV, and as a plot."""

import csv
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from gsjax.errors import UserError
from gsjax.outputs import writing
from gsjax.reporting.markdown import aligned_table
from gsjax.reporting.plots import to_png
from gsjax.training.series import Outcome

# In the order of preference: whoever sets validation rows aside means to choose by them.
_ERRORS = {"val_error": "Validation", "test_error": "Test", "holdout": "Held-out"}


class Row(NamedTuple):
    """One candidate. Errors are in percent.

    Attributes:
        name: The variant, and its swept values.
        errors: One for each seed.
        mean: Their mean.
        deviation: Their standard deviation, if there are several.
        seconds: The median of the runs' times.
        difference: The mean, less that of the first row.
        margin: Half of the difference's 95% interval, from the seeds' pairs.
        curve: ``(points, 2)`` seconds and errors in the course of a run, averaged likewise.
    """

    name: str
    errors: list[float]
    mean: float
    deviation: float | None
    seconds: float
    difference: float
    margin: float | None
    curve: np.ndarray


def _error(outcome: Outcome, kind: str) -> float | None:
    value = outcome.results[kind]
    return value["error"] if kind == "holdout" and value else value


def _curve(outcomes: Sequence[Outcome], kind: str) -> np.ndarray:
    """The evaluations before the last step that every run has, and then the final model."""
    runs = []
    for outcome in outcomes:
        last = outcome.results["steps"]
        lines = [line for line in outcome.metrics if kind in line and line["step"] < last]
        points = {line["step"]: (line["seconds"], line[kind]) for line in lines}
        runs.append(points | {np.inf: (outcome.results["seconds"], _error(outcome, kind))})
    steps = sorted(set(runs[0]).intersection(*runs))
    values = np.array([[run[step] for step in steps] for run in runs])
    return np.stack([np.median(values[..., 0], 0), values[..., 1].mean(0)], 1)


class Comparison(NamedTuple):
    """What ``gsjax.compare.compare`` found.

    Attributes:
        rows: One for each candidate.
        seeds: The seeds, in the order of each row's errors.
        scored_on: ``Validation``, ``Test`` or ``Held-out``.
    """

    rows: list[Row]
    seeds: list[int]
    scored_on: str

    @classmethod
    def of(
        cls, names: Sequence[str], seeds: Sequence[int], outcomes: Sequence[Sequence[Outcome]]
    ) -> "Comparison":
        """Sums up each name's outcomes, by the first kind of error that all of them have."""
        every = [outcome for runs in outcomes for outcome in runs]
        kinds = [kind for kind in _ERRORS if all(_error(x, kind) is not None for x in every)]
        if not kinds:
            raise UserError("some runs have no error to compare; label two items of each class")
        errors = np.array([[_error(x, kinds[0]) for x in runs] for runs in outcomes])
        rows, count = [], len(seeds)
        for name, runs, own in zip(names, outcomes, errors, strict=True):
            deviation = margin = None
            if count > 1:
                deviation = float(own.std(ddof=1))
                margin = float(stats.t.ppf(0.975, count - 1) * stats.sem(own - errors[0]))
            seconds = statistics.median(outcome.results["seconds"] for outcome in runs)
            mean, gap = float(own.mean()), float(np.mean(own - errors[0]))
            curve = _curve(runs, kinds[0])
            rows.append(Row(name, own.tolist(), mean, deviation, seconds, gap, margin, curve))
        return cls(rows, list(seeds), _ERRORS[kinds[0]])

    def markdown(self) -> str:
        """The table, with a caption."""
        grid = [["", f"{self.scored_on} error", "Seconds", f"Against {self.rows[0].name}"]]
        for row in self.rows:
            error, gap = f"{row.mean:.2f}", f"{row.difference:+.2f}"
            if row.deviation is not None:
                error, gap = f"{error} ± {row.deviation:.2f}", f"{gap} ± {row.margin:.2f}"
            seconds = f"{row.seconds:.1f}" if row.seconds < 10 else f"{row.seconds:,.0f}"
            grid.append([row.name, error, seconds, "" if row is self.rows[0] else gap])
        caption = (
            f"Seeds: {', '.join(map(str, self.seeds))}. Errors are the final models', in percent: "
            "mean ± deviation. Differences are paired by seed, ± their 95% interval. Times are "
            "medians; runs share compiled code, encoded features and graphs."
        )
        return f"{aligned_table(grid)}\n\n{caption}\n"

    def figure(self) -> Figure:
        """Error against time. A large dot is a final model."""
        figure = Figure((7.5, 4), layout="constrained")
        axes = figure.subplots()
        for number, row in enumerate(self.rows):
            dashes = ("-", "--", ":")[number // 10 % 3]  # There are ten colours.
            (line,) = axes.plot(*row.curve.T, linestyle=dashes, label=row.name.replace("$", r"\$"))
            axes.plot(*row.curve[-1], "o", color=line.get_color())
        # The first evaluations would flatten the rest.
        worst, best = max(row.mean for row in self.rows), min(row.mean for row in self.rows)
        top = min(max(row.curve[:, 1].max() for row in self.rows), worst + 2 * best + 1)
        bottom = min(row.curve[:, 1].min() for row in self.rows)
        room = 0.06 * (top - bottom) or 1
        axes.set(xlabel="seconds", ylabel=f"{self.scored_on.lower()} error (%)")
        axes.set(xlim=(0, None), ylim=(max(bottom - room, 0), top + room))
        figure.legend(frameon=False, loc="outside right upper")
        return figure

    def save(self, folder: Path) -> None:
        """Writes ``comparison.md``, ``comparison.csv`` and ``comparison.png``."""
        with writing(folder / "comparison.md") as partial:
            partial.write_text(self.markdown(), "utf-8")
        with writing(folder / "comparison.png") as partial:
            partial.write_bytes(to_png(self.figure()))
        columns = ["mean", "deviation", "seconds", "difference", "margin"]
        with (
            writing(folder / "comparison.csv") as partial,
            partial.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(["name", *columns, *(f"seed {seed}" for seed in self.seeds)])
            for row in self.rows:
                numbers = [getattr(row, column) for column in columns] + row.errors
                writer.writerow([row.name, *("" if x is None else f"{x:.3f}" for x in numbers)])
