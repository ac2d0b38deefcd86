"""Lays texts end to end in rows of a few widths, so that hardly any work goes to padding."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from gsjax.hardware import at_once
from gsjax.models.pretrained.text import Packed

TOKENS_PER_SLOT = 4
"""A row holds at most one text for every so many of its tokens."""

_TOKENS_PER_CALL = 512
# Narrow rows make attention cheap, but only short texts fill them well.
_NARROW, _WIDE, _SHORT = 64, 128, 24

Rows = list[list[int]]
"""The places of the texts in each row."""


def plan_calls(lengths: Sequence[int]) -> Iterator[tuple[Rows, tuple[int, int]]]:
    """For texts with these numbers of tokens, each call's rows and its shape."""
    sizes = np.array(lengths, int).clip(min=TOKENS_PER_SLOT)
    least = _NARROW if sizes.sum() <= _SHORT * len(sizes) else _WIDE
    widths = 2 ** np.ceil(np.log2(sizes.clip(min=least))).astype(int)
    for width in np.unique(widths).tolist():
        places = np.flatnonzero(widths == width)
        rows, count = _fill_rows(places, sizes[places], width), at_once(_TOKENS_PER_CALL) // width
        for start in range(0, len(rows), count):
            yield rows[start : start + count], (count, width)


def _fill_rows(places: np.ndarray, sizes: np.ndarray, width: int) -> Rows:
    """Each row starts with the longest text left, and then looks two texts ahead."""
    waiting = collections.defaultdict(list)
    for place, size in zip(places.tolist(), sizes.tolist(), strict=True):
        waiting[size].append(place)
    left, rows = np.array([0, *sorted(waiting)]), []
    while len(left) > 1:
        row, room, size = [], width, left[-1]
        while size:
            row.append(waiting[size].pop())
            room -= size
            if not waiting[size]:
                left = left[left != size]
            fitting = left[left <= room][::-1]
            then = left[np.searchsorted(left, room - fitting, "right") - 1]
            size = fitting[np.argmax(fitting + then)]
        rows.append(row)
    return rows


def pack(texts: list[list[int]], rows: Rows, shape: tuple[int, int]) -> Packed:
    """The arrays of one call, given all texts' tokens."""
    tokens, positions = np.zeros((2, *shape), np.int32)
    slots = np.full(shape, -1, np.int32)
    for row, places in enumerate(rows):
        start = 0
        for slot, place in enumerate(places):
            ids = texts[place]
            part = row, slice(start, start + len(ids))
            tokens[part], positions[part], slots[part] = ids, range(len(ids)), slot
            start += len(ids)
    return Packed(tokens, positions, slots)
