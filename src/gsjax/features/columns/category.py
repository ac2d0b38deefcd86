"""A column of categories. An empty cell is a category, and so are "None" and "unknown"."""

import collections
import dataclasses
import functools
import re
from decimal import Decimal
from typing import Self

import numpy as np

from gsjax.data.items import Variable
from gsjax.data.names import value_key
from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import Column, Habits
from gsjax.features.columns.text import WORDY, mean_words
from gsjax.features.inputs import Input

MAX_CATEGORIES = 50
_FEW, _MANY = 10, 20
_SENTENCE = 5  # Words
_OTHERS = 0.2  # The share of phrases that may be none of the categories.
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclasses.dataclass(frozen=True)
class Category(Column):
    """The commonest values, as ``value_key`` gives them. Any other is none of them."""

    name = "category"
    declared_as = ("category",)

    categories: list[str]

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """Takes values that repeat, unless they are sentences."""
        texts, filled = cells.distinct.texts.to_pylist(), len(cells)
        counts: collections.Counter[str] = collections.Counter()
        if "" in texts:
            filled -= cells.distinct.counts[texts.index("")]
        # Spellings can merge only so many values, and reading them all would be slow.
        if not declared and len(texts) > max(1000, filled / 2):
            return None
        for text, count in zip(texts, cells.distinct.counts, strict=True):
            counts[value_key(text)] += count
        common = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_CATEGORIES]
        distinct, words = len(counts.keys() - {""}), mean_words(cells)
        hardly_repeats = distinct > filled / 2 and (distinct > _FEW or words >= _SENTENCE)
        others = sum(counts[key] for key in counts.keys() - {"", *common})
        are_phrases = words >= WORDY and others > _OTHERS * filled
        are_sentences = words >= _SENTENCE and distinct > _MANY
        if not declared and (hardly_repeats or are_phrases or are_sentences):
            return None
        return cls(cells.name, sorted(common))

    def variables(self) -> list[Variable]:
        """The category's number, if there are two or more."""
        return [Variable(self.header, len(self.categories))] if len(self.categories) > 1 else []

    @functools.cached_property
    def _codes(self) -> dict[str, int]:
        """The number for each key, and for each meaning that only one category has."""
        meanings = collections.Counter(map(_meaning, self.categories))
        codes = {_meaning(key): code for code, key in enumerate(self.categories)}
        codes = {meaning: code for meaning, code in codes.items() if meanings[meaning] == 1}
        return codes | {key: code for code, key in enumerate(self.categories)}

    def read(self, cells: Cells) -> list[np.ndarray]:
        """The categories' numbers, and -1 for any other value."""
        texts, places = cells.distinct
        keys = map(value_key, texts.to_pylist())
        codes = [self._codes.get(key, self._codes.get(_meaning(key), -1)) for key in keys]
        return [np.array(codes, int)[places]]

    def input(self) -> Input:
        """Strings."""
        meanings = {key: code for key, code in self._codes.items() if _meaning(key) == key}
        keys = {word: self._codes[key] for word, key in _TRUTH.items() if key in self._codes}
        return Input(
            self.header, self.name, {"values": self.categories}, keys | self._codes, meanings
        )

    def describe(self) -> str:
        """The kind."""
        return "categories"


def _meaning(key: str) -> str:
    """A value in a form that does not depend on its type: "007" and 7, or True and 1, are one."""
    key = _TRUTH.get(key, key)
    if re.fullmatch(r"[-+]?[0-9]+([.,][0-9]+)?(e[-+]?[0-9]{1,2})?", key):
        return f"{Decimal(key.replace(',', '.')).normalize():f}"
    return re.sub(r"[ t]00:00:00(\.0+)?$", "", key)
