"""Finds items that are copies of each other, so that they count once."""

import hashlib
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gsjax.data.image_files import image_keys
from gsjax.data.items import Items, blocks, take

_COARSE_SHARE = 0.1  # Rows coincide by chance once they fill this share of all possible rows.
_PROBE_ROWS = 5000


class Merged(NamedTuple):
    """What is left of a split once copies count once.

    Attributes:
        slots: Places among the labelled rows.
        groups: A number for each of those. Copies, which may have different labels, share theirs.
        unlabeled: Unlabelled rows.
    """

    slots: np.ndarray
    groups: np.ndarray
    unlabeled: np.ndarray


def row_hashes(items: Items) -> np.ndarray:
    """``(n,)`` numbers, equal for equal items, whether the items are stored sparse or dense."""
    x = items.values
    if items.kind == "images":
        return np.array([int(key[:16], 16) for key in image_keys(x)], np.uint64)
    if items.kind == "text":
        digests = (hashlib.sha256(text.encode(errors="replace")).digest()[:8] for text in x)
        return np.frombuffer(b"".join(digests), np.uint64)
    if items.beside is not None:
        return 3 * row_hashes(Items("vectors", x)) + row_hashes(Items("vectors", items.beside))
    salts = np.random.default_rng(0).integers(1, 2**63, x.shape[1], np.uint64) * 2 + 1

    def mixed(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """0 for a 0, and else bits that every bit of the value and its column has a say in."""
        bits = (values.astype(np.float64) + 0.0).view(np.uint64)
        for _ in range(2):
            bits = (bits ^ (bits >> 32)) * columns
        return bits ^ (bits >> 29)

    if not sparse.issparse(x):
        return np.concatenate([mixed(block, salts).sum(1) for block in blocks(x)])
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed(x.data, salts[x.indices]))])
    return sums[x.indptr[1:]] - sums[x.indptr[:-1]]


def merge_copies(
    items: Items, labeled: np.ndarray, labels: np.ndarray, unlabeled: np.ndarray
) -> Merged:
    """Keeps one of each set of copies, a labelled one if there is any.

    In a table with few possible rows, equal rows are different cases and not copies. There the
    counts keep their proportions, and only a factor that all of them share is removed.
    """
    rows = np.concatenate([labeled, unlabeled])
    _, firsts, groups, counts = np.unique(
        row_hashes(items)[rows], return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) == len(rows):
        return Merged(np.arange(len(labeled)), np.arange(len(labeled)), unlabeled)
    own, others = groups[: len(labeled)], groups[len(labeled) :]
    _, pair_firsts, pairs, pair_counts = np.unique(
        own * (labels.max() + 1) + labels,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    is_coarse = _is_coarse(items, rows[firsts])
    if is_coarse:
        factor = np.gcd.reduce(counts)
        quotas, pair_quotas = counts // factor, pair_counts // np.gcd.reduce([factor, *pair_counts])
    else:
        factors = np.zeros(len(counts), int)  # Labels that disagree keep their proportions too.
        np.gcd.at(factors, own[pair_firsts], pair_counts)
        quotas, pair_quotas = np.ones(len(counts), int), pair_counts // factors[own[pair_firsts]]
    slots = np.flatnonzero(_turns(pairs) < pair_quotas[pairs])
    quotas -= np.bincount(own[slots], minlength=len(counts))
    kept_groups = slots if is_coarse else np.unique(firsts[own[slots]], return_inverse=True)[1]
    return Merged(slots, kept_groups, unlabeled[_turns(others) < quotas[others]])


def _turns(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier ones are of its group."""
    order = np.argsort(groups, kind="stable")
    turns = np.empty(len(groups), int)
    turns[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turns


def _is_coarse(items: Items, distinct: np.ndarray) -> bool:
    """Whether the ``distinct`` rows fill much of all that the columns' values could make."""
    if items.kind != "vectors" or items.beside is not None or items.shape[0] > 1000:
        return False
    x = take(items.values, distinct[:: len(distinct) // _PROBE_ROWS + 1])
    possible = sum(np.log(len(np.unique(column))) for column in x.T)
    return bool(np.log(len(distinct) / _COARSE_SHARE) > possible)
