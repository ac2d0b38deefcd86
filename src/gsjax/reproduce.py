"""Runs a table of one of the papers, and prints our errors beside the published ones.

python -m gsjax.reproduce --table=small
"""

import argparse
import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gsjax import cli, config
from gsjax.errors import UserError, say
from gsjax.files import read_json
from gsjax.outputs import write_json, writing
from gsjax.published import TABLES, Cell
from gsjax.recipes import Values
from gsjax.reporting.comparison import Measured, markdown, write_csv
from gsjax.settings import Settings


def _settings(cell: Cell, split: int, overrides: Values) -> Settings:
    changes = config.read_config(f"configs/{cell.config}") | cell.changes | {"seed": split}
    if changes.get("data.split", -1) >= 0:
        changes["data.split"] = split
    return config.resolve(changes, overrides=overrides)


@functools.lru_cache(maxsize=4)
def _load(name: str) -> Any:
    from gsjax.data.named import load_named

    return load_named(name)


def _measure(settings: Settings, workdir: Path) -> dict[str, Any]:
    """One run's errors. They are kept under the run's name, so every table can use them."""
    from gsjax.training import folder, identity
    from gsjax.training.fit import fit
    from gsjax.training.job import make_job
    from gsjax.training.metrics import read_metrics
    from gsjax.training.preparation import Preparation
    from gsjax.training.run import run
    from gsjax.training.scoring import Scoring

    dataset = _load(settings.data.name)
    request = identity.as_json(config.asked(settings))
    asked = identity.Identity(settings, request, identity.fingerprint(dataset, settings), "")
    if dataset.items.kind == "images":
        path = folder.default_folder(asked, dataset, workdir)
        errors = run(dataset, settings, path)
        return errors | {"target_error": read_metrics(path)[-1].get("target_error")}
    # A run on the small sets takes less time than a run folder takes to write.
    path = workdir / f"{asked.folder_name()}.json"
    if not path.exists():
        preparation = Preparation(make_job(dataset, settings), settings)
        write_json(path, Scoring(dataset, preparation).errors(fit(preparation)))
    return read_json(path)


def _check_overrides(runs: Sequence[Settings]) -> None:
    """Refuses an override that none of the runs can use."""
    from gsjax.training.unused import check_overrides, unused_overrides

    idle = [set(unused_overrides(s, _load(s.data.name))) for s in runs]
    if set.intersection(*idle):
        check_overrides(runs[0], _load(runs[0].data.name))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m gsjax.reproduce",
        description="Runs a paper's table, going on where it stopped.",
        epilog="--config.FIELD=VALUE changes every run, as in --config.train.steps=500.",
        allow_abbrev=False,
    )
    parser.add_argument("--table", required=True, choices=TABLES)
    parser.add_argument("--splits", type=int, default=10, help="runs for each cell (default: 10)")
    parser.add_argument("--rows", nargs="+", default=[""], help="only rows that start with these")
    parser.add_argument("--columns", nargs="+", default=[""], help="the same for columns")
    parser.add_argument("--workdir", type=Path, default=Path("runs/reproduce"))
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    flags, rest = _parser().parse_known_args(arguments)
    with cli.command():
        table, overrides, started = TABLES[flags.table], config.parse_overrides(rest), time.time()
        rows, columns = tuple(flags.rows), tuple(flags.columns)
        cells = [
            cell
            for cell in table.cells
            if cell.config and cell.row.startswith(rows) and cell.column.startswith(columns)
        ]
        if not cells or flags.splits < 1:
            raise UserError(f"--rows, --columns and --splits leave nothing of {flags.table} to run")
        cli.tune_process()
        flags.workdir.mkdir(parents=True, exist_ok=True)
        runs = {
            cell[:2]: [_settings(cell, split, overrides) for split in range(flags.splits)]
            for cell in cells
        }
        names, missing = dict.fromkeys(splits[0].data.name for splits in runs.values()), []
        for name in names:
            try:
                _load(name)
            except UserError as error:
                missing.append(name)
                say(f"Leaving out {name}: {error}")
        cells = [cell for cell in cells if runs[cell[:2]][0].data.name not in missing]
        if not cells:
            raise UserError(f"none of the data sets is at hand: {', '.join(missing)}")
        _check_overrides([runs[cell[:2]][0] for cell in cells])
        measured: Measured = {}
        for cell in cells:
            measured[cell[:2]] = [_measure(s, flags.workdir)[cell.metric] for s in runs[cell[:2]]]
            say(f"{cell.row}, {cell.column}: done after {time.time() - started:.0f} s.")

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
