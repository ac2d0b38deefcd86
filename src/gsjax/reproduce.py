"""Runs a table of one of the papers, and prints our errors beside the published ones.

python -m gsjax.reproduce --table=small
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gsjax import cli, config, workers
from gsjax.errors import UserError, say
from gsjax.outputs import writing
from gsjax.published import TABLES, Cell
from gsjax.recipes import Values
from gsjax.reporting.paper_tables import Measured, markdown, write_csv

if TYPE_CHECKING:
    from gsjax.training.series import Candidate, Outcome


def _at_hand(cells: Sequence[Cell], overrides: Values) -> dict[int, "Candidate"]:
    """The candidates of the cells whose data can be had, by the cell's place."""
    from gsjax.data.named import load_named
    from gsjax.training.series import Candidate, without_idle_overrides

    candidates = {}
    for place, cell in enumerate(cells):
        changes = config.read_config(f"configs/{cell.config}") | cell.changes
        candidates[place] = Candidate(f"{cell.row}, {cell.column}", changes, overrides)
    names = {place: (x.changes | overrides)["data.name"] for place, x in candidates.items()}
    for name in dict.fromkeys(names.values()):
        try:
            load_named(name)
        except UserError as error:
            say(f"Leaving out {name}: {error}")
            candidates = {place: x for place, x in candidates.items() if names[place] != name}
    if not candidates:
        raise UserError(f"none of the data sets is at hand: {', '.join(sorted({*names.values()}))}")
    usable = without_idle_overrides(list(candidates.values()), 0)
    return dict(zip(candidates, usable, strict=True))


def _figure(cell: Cell, outcome: "Outcome") -> float:
    return (outcome.metrics[-1] if cell.metric == "target_error" else outcome.results)[cell.metric]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gsjax reproduce",
        description="Runs a paper's table, going on where it stopped.",
        epilog="--config.FIELD=VALUE changes every run, as in --config.train.steps=500.",
        allow_abbrev=False,
    )
    parser.add_argument("--table", required=True, choices=TABLES)
    parser.add_argument("--splits", type=int, default=10, help="runs for each cell (default: 10)")
    parser.add_argument("--rows", nargs="+", default=[""], help="only rows that start with these")
    parser.add_argument("--columns", nargs="+", default=[""], help="the same for columns")
    parser.add_argument("--workdir", type=Path, default=Path("runs/reproduce"))
    workers.add_helper_flag(parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    arguments = sys.argv[1:] if arguments is None else arguments
    flags, rest = _parser().parse_known_args(arguments)
    with cli.command():
        table, overrides = TABLES[flags.table], config.parse_overrides(rest)
        rows, columns = tuple(flags.rows), tuple(flags.columns)
        cells = [
            cell
            for cell in table.cells
            if cell.config and cell.row.startswith(rows) and cell.column.startswith(columns)
        ]
        if not cells or flags.splits < 1:
            raise UserError(f"--rows, --columns and --splits leave nothing of {flags.table} to run")
        cli.tune_process()
        workers.share_out("gsjax.reproduce", arguments, flags.workdir)

        from gsjax.training.series import help_out, run_all

        candidates = _at_hand(cells, overrides)
        series = list(candidates.values()), range(flags.splits), flags.workdir
        if flags.helper:
            help_out(*series)
            return
        measured: Measured = {}
        for place, outcomes in zip(candidates, run_all(*series), strict=True):
            measured[cells[place][:2]] = [_figure(cells[place], outcome) for outcome in outcomes]

        changed = ", ".join(f"{name}={value}" for name, value in overrides.items())
        text = markdown(
            table, measured, f"Splits: {flags.splits}." + f" Changed: {changed}." * bool(changed)
        )
        with writing(flags.workdir / f"{flags.table}.md") as partial:
            partial.write_text(text, "utf-8")
        write_csv(flags.workdir / f"{flags.table}.csv", table, measured)
        print(text)


if __name__ == "__main__":
    main()
