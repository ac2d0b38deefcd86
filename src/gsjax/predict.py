"""Labels new items with a saved model.

python -m gsjax.predict --workdir=runs/b --input=new_photos/ --output=answers.csv
"""

import argparse
import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gsjax import cli, config
from gsjax.errors import UserError, say

if TYPE_CHECKING:
    from gsjax.data.items import Items
    from gsjax.models.inference import Outputs
    from gsjax.training.classifier import Classifier

_ENTRIES_EACH = 1024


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


def _read_ahead(pieces: Iterator["Items"]) -> Iterator["Items"]:
    """The pieces, each read in another thread while the one before it is labelled."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = reader.submit(next, pieces, None)
            yield piece


def _own_items(workdir: Path) -> "Items":
    """The run's items that have no label, after its steps."""
    from gsjax.training.rounds import open_round

    round_ = open_round(workdir, None, {})
    rows = np.flatnonzero(~round_.has_label)
    if not len(rows):
        raise UserError("every item of this run has a label; name new ones with --input")
    return dataclasses.replace(round_.features(rows), ids=round_.ids[rows])


def predict(
    workdir: Path,
    source: Path | None,
    output: Path,
    features: Path | None = None,
    columns: Sequence[str] = (),
    precision: float | None = None,
    probabilities: bool = False,
) -> int:
    """Writes the CSV of predictions, and any features, piece by piece. Returns the row count."""
    from gsjax.training.classifier import load_classifier
    from gsjax.training.predictions import Extras, check_outputs, features_npy, predictions_csv

    classifier, count, accepted = load_classifier(workdir), 0, 0
    check_outputs(output, features, source or workdir)
    threshold = None if precision is None else classifier.threshold(precision)
    pieces: Iterable[tuple[Items, Outputs]]
    if source:
        pieces = classifier.stream(_read_ahead(_pieces(source, classifier, columns)))
    else:
        own = _own_items(workdir).pieces(_ENTRIES_EACH)
        pieces = ((some, classifier.outputs_after(len(classifier.steps), some)) for some in own)
    with contextlib.ExitStack() as stack:
        extras = Extras(threshold, probabilities)
        write = stack.enter_context(predictions_csv(output, classifier.classes, extras))
        keep = stack.enter_context(features_npy(features)) if features else None
        for items, outputs in pieces:
            ids = count + np.arange(len(items)) if items.ids is None else items.ids
            chances = classifier.probabilities(outputs.logits)
            write(ids, chances)
            count += len(items)
            accepted += int(np.sum(chances.max(1) >= (threshold or 0)))
            if keep:
                keep(outputs.features)
        if not count:
            raise UserError(f"{source} holds nothing that can be labelled")
    if precision is not None:
        say(_acceptance(precision, accepted, count))
    return count


def _acceptance(precision: float, accepted: int, count: int) -> str:
    if not accepted:
        return (
            f"The labels cannot promise a precision of {100 * precision:g}%, so nothing is "
            "accepted. More random labels may allow it: see suggest --random."
        )
    return (
        f"Accepted {accepted:,} items ({accepted / count:.0%}) at a precision of "
        f"{100 * precision:g}%. The other {count - accepted:,} are for review."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(
        "gsjax predict", description="Labels new items with a saved model."
    )
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run folder")
    parser.add_argument(
        "--input",
        type=Path,
        help="files, a table or an array (default: the run's unlabelled items)",
    )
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
    parser.add_argument(
        "--precision", type=float, help="such as 0.95; adds a column that says what is accepted"
    )
    parser.add_argument("--probabilities", action="store_true", help="adds one for each class")
    flags = parser.parse_args(arguments)
    with cli.command():
        cli.tune_process()
        paths = (flags.workdir, flags.input, flags.output, flags.features)
        workdir, source, output, features = (path and path.expanduser() for path in paths)
        count = predict(
            workdir, source, output, features, flags.columns, flags.precision, flags.probabilities
        )
        say(f"Labelled {count:,} items in {flags.output}.")


if __name__ == "__main__":
    main()
