"""When two names, or two values that people typed, are the same."""

import math
import re
import unicodedata


def fold(name: object) -> str:
    """A name as it is compared: without regard to letter case, spacing or the form of accents."""
    text = unicodedata.normalize("NFKC", str(name)).replace("\0", "")
    return " ".join(text.split()).casefold()


def tidy(value: object) -> str:
    """A value as it is shown: without outer spaces, or the zeros of a whole float."""
    text = unicodedata.normalize("NFC", str(value)).replace("\0", "").strip()
    return re.sub(r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0{4,}$", r"\1\2", text)


def value_key(value: object) -> str:
    """A category as it is compared. Beyond ``fold``, a closing full stop makes no difference."""
    key = fold(tidy(value)).replace("−", "-")
    return key.removesuffix(".") or key


def is_missing(value: object) -> bool:
    """Whether a value is ``None``, or a gap of NumPy or pandas. No string is."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "NaN", "NaT", "<NA>")


def as_number(text: str) -> float:
    """A number as a program writes it; NaN for any other text."""
    try:
        return float(text) if text.isascii() and "_" not in text else math.nan
    except ValueError:
        return math.nan
