"""Finds the header among a file's first rows, which may hold a title or notes."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gsjax.data.names import fold

WITHIN = 50


class Header(NamedTuple):
    """A row that may be the header.

    Attributes:
        score: How many wanted columns it names, and then how many cells it fills.
        place: The number of rows above it.
        names: Its cells.
    """

    score: tuple[int, int]
    place: int
    names: tuple[str, ...]


def find_header(rows: Iterable[Sequence[object]], wanted: Collection[str]) -> Header:
    """The first row that names the most ``wanted`` columns, or else that is as wide as any."""
    keys = {fold(name) for name in wanted}
    top = [
        tuple("" if cell is None else str(cell).strip() for cell in row)
        for row in itertools.islice(rows, WITHIN)
    ]
    widest = max((sum(map(bool, names)) for names in top), default=0)
    best = Header((0, 0), 0, ())
    for place, names in enumerate(top):
        filled = sum(map(bool, names))
        # A header may lack a few names, such as that of an index; a title lacks most.
        width = min(filled, 2) + (filled > 1 and filled >= 0.75 * widest)
        score = len(keys & set(map(fold, names))), width
        if score > best.score:
            best = Header(score, place, names)
    return best
