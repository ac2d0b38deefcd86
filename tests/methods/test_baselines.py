"""Each baseline against its paper's equations, written out row by row in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from gsjax import methods
from gsjax.methods import Outputs, Task, Views
from gsjax.settings import Adaptive, Loss

CLASSES, LABELED, UNLABELED, ROWS, STEPS = 3, 4, 12, 30, 8
WEIGHT, MOMENTUM, FAIRNESS = 1.7, 0.6, 0.3


def batches():
    """Class 0 is the surest, so that the classes' thresholds differ."""
    rng = np.random.default_rng(0)
    for step in range(STEPS):
        labeled, unlabeled, clean_labeled, clean = (
            Outputs(np.zeros((n, 1), np.float32), rng.normal(size=(n, CLASSES)) * [3, 2, 1])
            for n in (LABELED, UNLABELED) * 2
        )
        labels, rows = np.arange(LABELED) % CLASSES, rng.choice(ROWS, UNLABELED, replace=False)
        views = labeled, unlabeled, clean_labeled, clean
        yield Views(*views, None, None, labels, None, step / STEPS, rows)


def losses(method):
    state = method.init(Task(LABELED, 1, jnp.array([0.5, 0.3, 0.2]), ROWS))
    step = jax.jit(lambda state, views: method.loss(state, views, None))
    for views in batches():
        value, (state, _) = step(state, views)
        yield float(value)


def pseudo_label_loss(views, weights):
    given, made = softmax(views.labeled.logits, 1), softmax(views.unlabeled.logits, 1)
    supervised = -np.mean([np.log(p[y]) for p, y in zip(given, views.labels, strict=True)])
    rows = zip(weights, made, views.clean_unlabeled.logits.argmax(1), strict=True)
    return supervised - WEIGHT * np.mean([w * np.log(p[y]) for w, p, y in rows])


def flexmatch():
    won = [-1] * ROWS
    for views in batches():
        q, effect = softmax(views.clean_unlabeled.logits, 1), [won.count(c) for c in range(CLASSES)]
        is_warming_up = max(effect) < won.count(-1)
        beta = [e / (won.count(-1) if is_warming_up else max(effect)) for e in effect]
        thresholds = [0.8 * b / (2 - b) for b in beta]
        for row, p in zip(views.rows, q, strict=True):
            if p.max() > 0.8:
                won[row] = p.argmax()
        yield pseudo_label_loss(views, [p.max() > thresholds[p.argmax()] for p in q])


def freematch():
    tau, local, histogram = 1 / CLASSES, *np.full((2, CLASSES), 1 / CLASSES)
    for views in batches():
        q, strong = softmax(views.clean_unlabeled.logits, 1), softmax(views.unlabeled.logits, 1)
        tau = MOMENTUM * tau + (1 - MOMENTUM) * q.max(1).mean()
        local = MOMENTUM * local + (1 - MOMENTUM) * q.mean(0)
        counts = np.bincount(q.argmax(1), minlength=CLASSES)
        histogram = MOMENTUM * histogram + (1 - MOMENTUM) * counts / UNLABELED
        kept = np.array([p.max() >= tau * local[p.argmax()] / local.max() for p in q])
        counts = np.bincount(strong[kept].argmax(1), minlength=CLASSES)
        seen = counts > 0
        usual, now = local / histogram, strong[kept].sum(0)[seen] / counts[seen]
        fairness = np.sum((usual / usual.sum())[seen] * np.log(now / now.sum()))
        yield pseudo_label_loss(views, kept) + FAIRNESS * fairness


def softmatch():
    mean, variance, marginal = 1 / CLASSES, 1.0, np.full(CLASSES, 1 / CLASSES)
    for views in batches():
        q = softmax(views.clean_unlabeled.logits, 1)
        mean = MOMENTUM * mean + (1 - MOMENTUM) * q.max(1).mean()
        variance = MOMENTUM * variance + (1 - MOMENTUM) * q.max(1).var(ddof=1)
        marginal = MOMENTUM * marginal + (1 - MOMENTUM) * q.mean(0)
        aligned = [max(p / marginal) / sum(p / marginal) for p in q]
        weights = [1 if a >= mean else np.exp(-((a - mean) ** 2) / (variance / 2)) for a in aligned]
        yield pseudo_label_loss(views, weights)


def mean_teacher():
    for views in batches():
        pairs = (views.labeled, views.clean_labeled), (views.unlabeled, views.clean_unlabeled)
        gaps = np.vstack([softmax(a.logits, 1) - softmax(b.logits, 1) for a, b in pairs])
        rise = np.exp(-5 * (1 - min(views.progress / 0.5, 1)) ** 2)
        yield pseudo_label_loss(views, np.zeros(UNLABELED)) + WEIGHT * rise * np.mean(gaps**2)


@pytest.mark.parametrize(
    ("method", "reference"),
    [
        (methods.flexmatch(Loss(unlabeled_weight=WEIGHT, threshold=0.8)), flexmatch),
        (methods.freematch(Loss(unlabeled_weight=WEIGHT), Adaptive(MOMENTUM, FAIRNESS)), freematch),
        (methods.softmatch(Loss(unlabeled_weight=WEIGHT), Adaptive(MOMENTUM)), softmatch),
        (methods.mean_teacher(Loss(unlabeled_weight=WEIGHT, ramp=0.5)), mean_teacher),
    ],
)
def test_the_losses_of_a_run_are_the_papers(method, reference):
    assert list(losses(method)) == pytest.approx(list(reference()), rel=1e-4)
