"""Keeps users' text from running as a formula in a spreadsheet, and undoes that."""

import re

_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def as_cell(value: object) -> str:
    """Text that a spreadsheet shows, and never runs."""
    text = str(value)
    return "'" + text if _FORMULA.match(text) else text


def from_cell(text: str) -> str:
    """The text that ``as_cell`` was given."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text
