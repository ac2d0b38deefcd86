"""Writes a trained model as ONNX, with all that it takes to run it without gsjax.

python -m gsjax.export --workdir=runs/b --output=model/
"""

import argparse
import importlib.util
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gsjax import cli
from gsjax.errors import UserError, say
from gsjax.outputs import check_output, writing


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="replace")


def export(model: Any, output: str | Path) -> float:
    """Writes ``model.onnx``, ``classes.json``, ``inputs.json``, ``predict.py`` and any tokenizer.

    Args:
        model: The folder of a finished run, a ``Classifier``, or a fitted estimator.
        output: The folder to write to. A file there that gsjax did not write is an error.

    Returns:
        The largest gap between the exported model's probabilities and gsjax's, on made-up items.
    """
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise UserError("export needs the extra onnx: in gsjax's folder, pip install '.[onnx]'")
    from gsjax.exporting import checking, script
    from gsjax.exporting.model import described, in_float32, onnx_model
    from gsjax.features.text import EncodeText
    from gsjax.training.classifier import load_classifier

    if isinstance(model, str | Path):
        model = load_classifier(Path(model).expanduser())
    elif hasattr(model, "fit"):
        model = model.classifier_
    classifier, folder = in_float32(model), Path(output).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; name a folder")

    files = {
        "classes.json": _json(classifier.classes),
        "inputs.json": _json(described(classifier)),
        "predict.py": Path(script.__file__).read_bytes(),
    }
    tokenizer = None
    if step := classifier.find_step(EncodeText):
        tokenizer = step.encoder().tokenizer_file()
        files["tokenizer.json"] = tokenizer.encode()
    for name in (*files, "model.onnx"):
        check_output(folder / name)
    files["model.onnx"] = onnx_model(classifier)
    gap = checking.check(classifier, files["model.onnx"], tokenizer)
    for name, contents in files.items():
        with writing(folder / name) as partial:
            partial.write_bytes(contents)
    return gap


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(
        "gsjax export", description="Writes a model as ONNX, with a script that runs it."
    )
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run folder")
    parser.add_argument("--output", type=Path, required=True, help="the folder to write to")
    flags = parser.parse_args(arguments)
    with cli.command():
        cli.tune_process()
        gap = export(flags.workdir, flags.output)
        say(f"Wrote {flags.output / 'model.onnx'}, which agrees with gsjax to {gap:.0e}.")
        say(f"Run it with: python {flags.output / 'predict.py'} FILE...")


if __name__ == "__main__":
    main()
