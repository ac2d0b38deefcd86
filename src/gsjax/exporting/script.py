"""Labels items with the model in this folder, and prints id, label and confidence as CSV.

python predict.py FILE...

It needs numpy and onnxruntime; for image files also pillow, and for text tokenizers.
"""

import csv
import itertools
import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

HERE = Path(__file__).parent
BATCH = 32
MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-", "missing", "unknown")


def load_tokenizer(text: str) -> Any:
    """Opens the contents of a tokenizer.json."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(text)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def thinned(text: str, files: dict[str, Any]) -> str:
    """A text, or evenly spaced parts of a very long one."""
    if len(text) <= files["most_signs"]:
        return text
    size = files["most_signs"] // files["parts"]
    starts = np.linspace(0, len(text) - size, files["parts"]).astype(int)
    return " ".join(text[at : at + size] for at in starts)


def tokenize(tokenizer: Any, texts: list[str], files: dict[str, Any]) -> dict[str, np.ndarray]:
    """The model's inputs for some texts."""
    encoded = tokenizer.encode_batch([thinned(text.strip(), files) for text in texts])
    ids, masks = [x.ids for x in encoded], [x.attention_mask for x in encoded]
    return {"input_ids": np.array(ids, np.int64), "attention_mask": np.array(masks, np.int64)}


def read_cell(text: str, about: dict[str, Any]) -> str | float:
    """A cell that is written as in training, or as an ISO date. Any other is an error."""
    kind, words = about["kind"], text.strip().lower()
    if kind == "category":
        return text
    if words in MISSING:
        return np.nan
    if kind == "duration":
        hours, minutes, seconds = map(float, [*words.split(":"), "0"][:3])
        return float(np.copysign(3600 * abs(hours) + 60 * minutes + seconds, hours))
    if kind == "date":
        if about["order"] and (parts := re.fullmatch(r"(\d\d?)\W(\d\d?)\W(\d{4})(.*)", words)):
            day, month = (1, 2) if about["order"] == "day_first" else (2, 1)
            words = f"{parts[3]}-{parts[month]:0>2}-{parts[day]:0>2}{parts[4]}"
        time = datetime.fromisoformat(words.upper())
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / 86400
    digits = {"true": "1", "false": "0"}.get(words, words).replace(about.get("unit", ""), "")
    if about.get("decimal_mark") == ",":
        digits = digits.translate(str.maketrans(".,", ",."))
    if about.get("decimal_mark"):
        digits = re.sub(r",(?=\d{3}\b)", "", digits)
    return float(digits) / (100 if words.endswith("%") else 1)


def read_table(path: Path, about: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The rows of a CSV file."""
    columns = [one for one in about["inputs"] if "column" in one]
    with path.open(encoding="utf-8-sig", newline="") as file:
        separator = max(",;\t", key=file.readline().count)
        file.seek(0)
        for number, row in enumerate(csv.DictReader(file, delimiter=separator, restval="")):
            if not any(row.values()) and len(row) > 1:
                continue
            item = {}
            for one in columns:
                try:
                    item[one["name"]] = read_cell(row[one["column"]], one)
                except ValueError as error:
                    raise ValueError(f"row {number + 2}, {one['column']!r}: {error}") from error
            if texts := [row[name].strip() for name in about["files"]["text_columns"]]:
                item["input_ids"] = "\n".join(filter(None, texts))
            yield row.get(about["files"]["id"], number), item


def read_image(path: Path, files: dict[str, Any]) -> np.ndarray:
    """An image file's bytes, at the model's size."""
    from PIL import Image, ImageOps

    size = files["size"]
    with Image.open(path) as file:
        file.draft(None, (2 * size, 2 * size))
        image = ImageOps.exif_transpose(file)
    if image.mode[0] in "IF":  # More than 8 bits.
        black, white = files["levels"]["integer" if image.mode[0] == "I" else "float"]
        greys = (np.asarray(image, np.float32) - black) * 255 / (white - black)
        image = Image.fromarray(greys.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        seen = np.asarray(image)[np.asarray(image)[..., 3] > 0, :3]
        ground = "black" if seen.size and seen.min() > 200 else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    (w, h), side = image.size, min(image.size)
    middle = (w - side) / 2, (h - side) / 2, (w + side) / 2, (h + side) / 2
    box = middle if files.get("crop") else None
    image = image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC, box, 3)
    return np.atleast_3d(image.convert("L") if files["channels"] == 1 else image)


def read(path: Path, about: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The id and the values of each item in a file."""
    kind, first = about["files"]["kind"], about["inputs"][0]
    if kind == "table":
        yield from read_table(path, about)
    elif kind == "text":
        yield path, {"input_ids": path.read_text("utf-8-sig")}
    elif kind == "images":
        yield path, {first["name"]: read_image(path, about["files"])}
    else:
        for number, row in enumerate(np.load(path, mmap_mode="r")):
            yield number, {first["name"]: row.reshape(first["shape"][1:])}


def as_text(value: object) -> str:
    """Keeps a spreadsheet from running a cell as a formula."""
    return re.sub(r"^(?!-\d+(\.\d+)?$)(?=\s*[=+\-@]|[\t\r])", "'", str(value))


def main(paths: list[str]) -> None:
    """Prints the answers."""
    about, classes = (json.loads((HERE / f"{x}.json").read_bytes()) for x in ("inputs", "classes"))
    session = onnxruntime.InferenceSession(HERE / "model.onnx")
    types = {one["name"]: one["type"] for one in about["inputs"] if one["kind"] != "tokens"}
    has_text = len(types) < len(about["inputs"])
    tokenizer = load_tokenizer((HERE / "tokenizer.json").read_text("utf-8")) if has_text else None
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "label", "confidence"])
    items = (item for path in paths for item in read(Path(path), about))
    while batch := list(itertools.islice(items, BATCH)):
        ids, rows = zip(*batch, strict=True)
        feeds = {name: np.array([row[name] for row in rows], types[name]) for name in types}
        if has_text:
            feeds |= tokenize(tokenizer, [row["input_ids"] for row in rows], about["files"])
        (probabilities,) = session.run(["probabilities"], feeds)
        for name, row in zip(ids, probabilities, strict=True):
            writer.writerow([as_text(name), as_text(classes[row.argmax()]), f"{row.max():.4f}"])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1:])
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyError as error:
        sys.exit(f"error: the table has no column {error}")
