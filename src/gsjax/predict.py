"""Labels new items with a saved model.

python -m gsjax.predict --workdir=runs/b --input=new_photos/ --output=labels.csv
"""

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path

from gsjax import cli
from gsjax.errors import UserError, say


def predict(workdir: Path, source: Path, output: Path, features: Path | None = None) -> int:
    """Writes the CSV of predictions, and any features, piece by piece. Returns the row count."""
    from gsjax.data.sources import stream_inputs
    from gsjax.training.classifier import load_classifier
    from gsjax.training.predictions import check_outputs, features_npy, predictions_csv

    classifier, count = load_classifier(workdir), 0
    check_outputs(output, features, source)
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(predictions_csv(output, classifier.classes))
        keep = stack.enter_context(features_npy(features)) if features else None
        for ids, x in stream_inputs(source, classifier.reader):
            if len(ids):
                outputs = classifier.outputs(x)
                write(ids, classifier.probabilities(outputs.logits))
                count += len(ids)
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
    parser.add_argument("--input", type=Path, required=True, help="images, a table or an array")
    parser.add_argument("--output", type=Path, required=True, help="the CSV to write")
    parser.add_argument(
        "--features", type=Path, help="an .npy file for features, in the same order"
    )
    flags = parser.parse_args(arguments)
    with cli.command():
        cli.tune_process()
        paths = (flags.workdir, flags.input, flags.output, flags.features)
        count = predict(*(path and path.expanduser() for path in paths))
        say(f"Labelled {count:,} items in {flags.output}.")


if __name__ == "__main__":
    main()
