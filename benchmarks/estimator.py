"""The estimator's defaults beside scikit-learn's classifiers, on tables with few labels.

python benchmarks/estimator.py [SPLITS]
"""

import sys
import time
import warnings

import numpy as np
from measures import calibration_error
from scipy import sparse
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

import gsjax
from gsjax.data.named import load_named

warnings.simplefilter("ignore")


def tables():
    for name, each in (("digits", 5), ("wine", 3), ("breast_cancer", 5)):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True), each
    for name, each in (("g50c", 25), ("text", 25), ("uspst", 5)):
        yield name, load_named(name).x, load_named(name).y, each


def peers(x, y):
    """Each peer's predictions, on the inputs as they are and standardised."""
    for z in (x, StandardScaler(with_mean=not sparse.issparse(x)).fit_transform(x)):
        yield [
            LabelSpreading("knn", n_neighbors=10).fit(z, y).transduction_,
            SelfTrainingClassifier(LogisticRegression()).fit(z, y).predict(z),
            LogisticRegression().fit(z[y >= 0], y[y >= 0]).predict(z),
        ]


print("| Table | Labels | gsjax | LabelSpreading | SelfTraining | Logistic | ECE | First fit (s) |")
print("|---" * 8 + "|")
for name, x, truth, each in tables():
    ours, theirs, gaps, seconds = [], [], [], []
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 5):
        order, y = np.random.default_rng(seed).permutation(len(truth)), np.full(len(truth), -1)
        for label in np.unique(truth):
            y[order[truth[order] == label][:each]] = label
        start = time.perf_counter()
        model = gsjax.SemiSupervisedClassifier(random_state=seed).fit(x, y)
        seconds.append(time.perf_counter() - start)
        right = (model.transduction_ == truth)[y < 0]
        ours.append(100 - 100 * right.mean())
        gaps.append(calibration_error(model.predict_proba(x)[y < 0].max(1), right))
        theirs.append(100 * (np.array(list(peers(x, y))) != truth)[..., y < 0].mean(2))
    best = " | ".join(f"{error:.1f}" for error in np.mean(theirs, 0).min(0))
    spread = f"{np.mean(ours):.1f} ± {np.std(ours, ddof=1):.1f}"
    rest = f"{np.mean(gaps):.1f} | {seconds[0]:.1f}"
    print(f"| {name} | {np.sum(y >= 0)} | {spread} | {best} | {rest} |")
