"""Chooses the items that are most worth labelling, and writes a page to label them on.

python -m gsjax.suggest --input=photos/ --labels=labels.csv --count=30
python -m gsjax.suggest --workdir=runs/b --labels=labels.csv --count=30
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from gsjax import cli, config
from gsjax.errors import UserError, say
from gsjax.outputs import writing
from gsjax.recipes import Values

_MOST = 2000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gsjax suggest",
        description="Adds the items most worth labelling to a file of labels, and writes a page "
        "beside it on which to label them.",
        epilog="--config.FIELD=VALUE says how the data is read, as in training.",
        allow_abbrev=False,
    )
    parser.add_argument("--input", type=Path, help="your data; it needs no label and no model")
    parser.add_argument("--workdir", type=Path, help="a finished run, whose model and data to use")
    parser.add_argument("--labels", type=Path, required=True, help="a CSV file; made if need be")
    parser.add_argument("--count", type=int, default=30, help="the rows to add (default: 30)")
    parser.add_argument(
        "--random", action="store_true", help="draws them at random, to measure the error"
    )
    parser.add_argument(
        "--classes", type=config.parse_list, default=(), help="for the page, as in rose,tulip"
    )
    return parser


def suggest(flags: argparse.Namespace, overrides: Values) -> None:
    """Adds the rows and writes the page."""
    from gsjax.data.asking import append_to, id_cells, read_labels_text
    from gsjax.reporting.labeling import labeling_page
    from gsjax.training.rounds import open_round

    path = flags.labels.expanduser()
    labels = read_labels_text(path)
    workdir = flags.workdir.expanduser() if flags.workdir else None
    if flags.input:
        overrides = overrides | {"data.path": str(flags.input)}
    round_ = open_round(workdir, path, overrides)
    rows = round_.choose(flags.count, at_random=flags.random)
    labels = labels.with_rows(id_cells(round_.ids, rows))
    offered = [name for name in flags.classes if name]
    page = labeling_page(path, labels, round_, offered)
    append_to(path, labels)
    with writing(path.with_suffix(".html")) as partial:
        partial.write_text(page, "utf-8", "replace")
    say(f"Added {len(rows)} rows to {path}. Label them there, or in {path.with_suffix('.html')}.")


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    flags, rest = _parser().parse_known_args(arguments)
    with cli.command():
        overrides = config.parse_overrides(rest)
        config.typed(overrides)
        if not (flags.input or flags.workdir):
            raise UserError("give your data as --input, or a finished run as --workdir")
        if not 0 <= flags.count <= _MOST:
            raise UserError(f"--count must be from 0 to {_MOST:,}, not {flags.count}")
        cli.tune_process()
        suggest(flags, overrides)


if __name__ == "__main__":
    main()
