"""Regular expressions by which an exported model tells a category, however it is spelled.

ONNX can fold letter case only through a locale that many machines lack, so these list the forms.
"""

import collections
import functools
import re
import unicodedata

from gsjax.data.names import fold
from gsjax.features.inputs import Input

_SPACE = r"[\s\p{Z}]"
_LAST_CODE_POINT = 0xFFFF


@functools.cache
def _forms() -> dict[str, set[str]]:
    """For each folded text, the signs that become it, such as ß for ss or ² for 2."""
    forms: dict[str, set[str]] = collections.defaultdict(set)
    for sign in map(chr, range(_LAST_CODE_POINT)):
        folded = fold(sign)
        if folded and unicodedata.category(sign)[0] != "C":
            forms[folded] |= {sign, unicodedata.normalize("NFD", sign)}
    forms["-"].add("−")
    return dict(forms)


def _escaped(text: str) -> str:
    return "".join(sign if sign.isalnum() else f"\\x{{{ord(sign):x}}}" for sign in text)


def _any_form(key: str) -> str:
    """Matches the texts that fold to ``key``."""
    parts = []
    while key:
        size = max((n for n in (2, 3) if n <= len(key) and key[:n] in _forms()), default=1)
        head, key = key[:size], key[size:]
        choices = [_escaped(form) for form in sorted(_forms().get(head, [head]))]
        if size > 1:
            choices.append("".join(map(_any_form, head)))
        parts.append(f"{_SPACE}+" if head == " " else f"(?:{'|'.join(choices)})")
    return "".join(parts)


def _of_key(key: str) -> str:
    if re.fullmatch(r"-?\d+", key):
        return _any_form(key) + r"(?:[.,]00?|\.0{4,}|\.)?"
    return _any_form(key) + (r"\.?" if key else "")


def _of_meaning(meaning: str) -> str | None:
    if number := re.fullmatch(r"(-?)(\d+)(?:\.(\d+))?", meaning):
        sign, whole, fraction = number.groups()
        start = "[-−]" if sign else r"\+?"
        return f"{start}0*{whole}" + (f"[.,]{fraction}0*" if fraction else "(?:[.,]0+)?")
    if re.search(r"\d$", meaning):
        return _any_form(meaning) + r"[ tT]00:00:00(?:\.0+)?"
    return None


def category_patterns(column: Input) -> list[tuple[str, int]]:
    """Pairs of an expression of RE2 and a category's number. The last one that matches holds."""
    pairs = [(_of_meaning(meaning), code) for meaning, code in column.meanings.items()]
    pairs += [(_of_key(key), code) for key, code in column.keys.items()]
    return [
        (f"{_SPACE}*{pattern}{_SPACE}*", code) for pattern, code in pairs if pattern is not None
    ]
