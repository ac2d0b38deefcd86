"""How common each class is. The labels' shares are rough, and need not be the pool's at all."""

import numpy as np
from scipy.special import chdtrc, gammaln, softmax

_CONCENTRATIONS = np.geomspace(0.3, 100, 20)[:, None]
_ROUNDS = 100
# Chosen on the suite's sets as they are, and thinned to 10:1 and 30:1.
_POOL_WEIGHT = 2.0  # The pool weighs this many times the labels, for each label that a class has.
_SUSPECT, _SURE = 0.15, 1e-4  # The p-values at which labelled and unlabelled rows differ.
_EVEN = 0.15  # Counts that differ by less than this share of their mean look chosen.


def _log_chances(counts: np.ndarray) -> np.ndarray:
    """The chance of a random draw's counts, under Dirichlet priors of each concentration."""
    a, total, classes = _CONCENTRATIONS, counts.sum(), len(counts)
    orders = gammaln(total + 1) - gammaln(counts + 1).sum()
    each = (gammaln(counts + a) - gammaln(a)).sum(1)
    return orders + each + (gammaln(classes * a) - gammaln(classes * a + total))[:, 0]


def label_shares(labels: np.ndarray, classes: int) -> np.ndarray:
    """The labels' shares, drawn towards even ones as far as chance can explain their spread."""
    counts = np.bincount(labels, minlength=classes)
    shares = (counts + _CONCENTRATIONS) / (len(labels) + classes * _CONCENTRATIONS)
    return softmax(_log_chances(counts)) @ shares


def pool_shares(labels: np.ndarray, held: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The classes' shares among the unlabelled rows.

    Labels that were drawn at random tell them best. For those that were chosen, such as ten of each
    class, they are found by EM (Saerens, Latinne and Decaestecker, 2002).

    Args:
        labels: The given labels.
        held: ``(m, c)`` calibrated logits of labelled rows, by models that have not seen them.
        logits: ``(u, c)`` those of the unlabelled rows. Both are as if all classes were as common.
    """
    counts = np.bincount(labels)[np.unique(labels)]
    shares = given = label_shares(labels, logits.shape[1])
    looks_chosen = np.ptp(counts) <= _EVEN * counts.mean()
    if _p_alike(held, logits, given) > (_SUSPECT if looks_chosen else _SURE):
        return given
    weight = _POOL_WEIGHT * (counts.mean() - 1)
    likelihoods = softmax(logits.astype(np.float64), 1)
    for _ in range(_ROUNDS):
        found = shares * (1 / (likelihoods @ shares) @ likelihoods) / len(logits)
        shares = (given + weight * found) / (1 + weight)
    return shares


def counted_shares(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The same for labels that were picked by their inputs, which EM would take for a shift."""
    given = label_shares(labels, logits.shape[1])
    return (given + softmax(logits + np.log(given), 1).mean(0)) / 2


def _p_alike(held: np.ndarray, logits: np.ndarray, shares: np.ndarray) -> float:
    """The p-value of a χ² test that both have the same mean class probabilities."""
    if min(len(held), len(logits)) < 2:
        return 1.0
    ours, theirs = (softmax(x + np.log(shares), 1) for x in (held, logits))
    variances = (ours.var(0) + theirs.var(0)) / 2
    errors = np.sqrt(variances * (1 / len(ours) + 1 / len(theirs))) + 1e-6
    scores = (ours.mean(0) - theirs.mean(0)) / errors
    return float(chdtrc(len(scores) - 1, np.mean(scores**2) * (len(scores) - 1)))
