"""Slow, plain float64 versions of the algorithms, which share no code with gsjax."""

import itertools

import numpy as np


def soft_impute(matrix, observed, shrinkage=None):
    """Textbook soft-impute with momentum, run until it stands still."""
    known = np.where(observed, matrix, 0).astype(np.float64)
    shrinkage = np.linalg.norm(known, 2) / 100 if shrinkage is None else shrinkage
    z = ahead = known
    age = 0
    for _ in range(20_000):
        u, sigma, vt = np.linalg.svd(ahead, full_matrices=False)
        new = np.where(observed, known, (u * np.maximum(sigma - shrinkage, 0)) @ vt)
        if np.linalg.norm(new - ahead) <= 1e-9 * min(
            np.linalg.norm(new), 1e3 * np.linalg.norm(new[~observed])
        ):
            return new
        age = 0 if np.sum((ahead - new) * (new - z)) > 0 else age + 1
        z, ahead = new, new + age / (age + 3) * (new - z)
    raise AssertionError("the reference did not converge")


def complete(features, labels, classes):
    matrix = np.hstack([features, np.eye(classes)[labels]])
    observed = np.ones(matrix.shape, bool)
    observed[labels < 0, -classes:] = False
    return soft_impute(matrix, observed)[:, -classes:]


def triplets(labels, is_anchor):
    return [
        (a, p, n)
        for a, p, n in itertools.permutations(range(len(labels)), 3)
        if is_anchor[a] and labels[a] == labels[p] != labels[n] and min(labels[a], labels[n]) >= 0
    ]


def triplet_terms(x, labels, is_anchor, margin):
    return np.array(
        [
            np.sum((x[a] - x[p]) ** 2) - np.sum((x[a] - x[n]) ** 2) + margin
            for a, p, n in triplets(labels, is_anchor)
        ]
    )


def ignore_balance(labels, window, prior, accepted_only):
    """The slides' rule, one example at a time."""
    recent, accepted = [], []
    for label in labels:
        share = np.mean(np.equal(recent, label)) if recent else 0
        accepted.append(share <= prior[label] if accepted_only else share < prior[label])
        if accepted[-1] or not accepted_only:
            recent = [*recent, label][-window:]
    return accepted
