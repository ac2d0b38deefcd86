"""The ``gsjax`` command. Each subcommand is also ``python -m gsjax.NAME``."""

import argparse
import importlib
import sys
from collections.abc import Sequence

_COMMANDS = {
    "suggest": "chooses what to label next",
    "train": "trains a model, as python -m gsjax.main does",
    "report": "writes a page about a finished run",
    "predict": "labels new items",
    "export": "writes a model as ONNX",
    "compare": "compares methods over several seeds",
    "reproduce": "runs a table of one of the papers",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Hands the rest of the arguments to the subcommand that the first one names."""
    from importlib.metadata import version

    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        "gsjax", description="Learns to classify from a few labels and much unlabelled data."
    )
    parser.add_argument("--version", action="version", version=version("gsjax"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in _COMMANDS.items():
        commands.add_parser(name, help=purpose, aliases=["main"] if name == "train" else [])
    name = parser.parse_args(arguments[:1]).command
    module = importlib.import_module("gsjax.main" if name == "train" else f"gsjax.{name}")
    module.main(arguments[1:])


if __name__ == "__main__":
    main()
