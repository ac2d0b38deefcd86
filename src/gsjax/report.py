"""Writes one self-contained page about a finished run.

python -m gsjax.report --workdir=runs/b
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from gsjax import cli
from gsjax.errors import say
from gsjax.outputs import writing


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(
        "gsjax report", description="Writes report.html in the folder of a finished run."
    )
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run folder")
    folder = parser.parse_args(arguments).workdir.expanduser()
    with cli.command():
        cli.tune_process()
        from gsjax.reporting.page import render

        page = render(folder)
        with writing(folder / "report.html") as partial:
            partial.write_text(page, "utf-8", "replace")
        say(f"Wrote {folder / 'report.html'}")


if __name__ == "__main__":
    main()
