"""Labels new items with a saved model.

python -m gsjax.predict --workdir=runs/b --input=new_photos/ --output=labels.csv
"""

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gsjax import cli, config
from gsjax.errors import UserError, say

if TYPE_CHECKING:
    from gsjax.data.items import Items
    from gsjax.training.classifier import Classifier


def _pieces(source: Path, classifier: "Classifier", columns: Sequence[str]) -> Iterator["Items"]:
    """New items, read as the training data was."""
    from gsjax.data import sources
    from gsjax.data.paths import table_suffix
    from gsjax.data.texts import is_text
    from gsjax.features.table import TableStep, parse_declarations

    if not source.exists():
        raise UserError(f"{source} does not exist")
    if step := classifier.find_step(TableStep):
        return sources.stream_table(source, step.headers(), parse_declarations(columns))
    if columns:
        raise UserError("--columns is for tables, and this model reads none")
    if classifier.reader["kind"] == "text":
        if not (source.is_dir() or is_text(source)):
            raise UserError(f"this model reads .txt files, and {source} is not that")
        return sources.stream_files(source, classifier.reader)
    if source.suffix.lower() in (".npz", ".npy"):
        return sources.stream_arrays(source)
    if classifier.reader["kind"] != "images":
        raise UserError(f"this model reads .npy or .npz arrays, and {source} is not that")
    if table_suffix(source):
        raise UserError(f"this model reads image files, and {source} is not that")
    return sources.stream_files(source, classifier.reader)


def predict(
    workdir: Path,
    source: Path,
    output: Path,
    features: Path | None = None,
    columns: Sequence[str] = (),
) -> int:
    """Writes the CSV of predictions, and any features, piece by piece. Returns the row count."""
    from gsjax.training.classifier import load_classifier
    from gsjax.training.predictions import check_outputs, features_npy, predictions_csv

    classifier, count = load_classifier(workdir), 0
    check_outputs(output, features, source)
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(predictions_csv(output, classifier.classes))
        keep = stack.enter_context(features_npy(features)) if features else None
        for items, outputs in classifier.stream(_pieces(source, classifier, columns)):
            ids = count + np.arange(len(items)) if items.ids is None else items.ids
            write(ids, classifier.probabilities(outputs.logits))
            count += len(items)
            if keep:
                keep(outputs.features)
        if not count:
            raise UserError(f"{source} holds nothing that can be labelled")
    return count


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(
        "python -m gsjax.predict", description="Labels new items with a saved model."
    )
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run folder")
    parser.add_argument("--input", type=Path, required=True, help="files, a table or an array")
    parser.add_argument("--output", type=Path, required=True, help="the CSV to write")
    parser.add_argument(
        "--features", type=Path, help="an .npy file for features, in the same order"
    )
    parser.add_argument(
        "--columns",
        type=config.parse_list,
        default=(),
        help="how columns of this table are written, as in price=decimal_comma,joined=day_first",
    )
    flags = parser.parse_args(arguments)
    with cli.command():
        cli.tune_process()
        features = flags.features.expanduser() if flags.features else None
        workdir, source, output = (
            p.expanduser() for p in (flags.workdir, flags.input, flags.output)
        )
        count = predict(workdir, source, output, features, flags.columns)
        say(f"Labelled {count:,} items in {flags.output}.")


if __name__ == "__main__":
    main()
