"""The default head beside a logistic probe and Poisson learning, all on one backbone's features.

python benchmarks/few_photos.py --config.data.path=flowers/ --config.data.num_labeled=20

The error is on the test set if there is one, and else on the unlabelled images. Poisson learning
labels only what is in its graph, so the test images are put there too.
"""

import sys

import graphlearning as gl
import numpy as np
from measures import calibration_error
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import gsjax
from gsjax import cli, config
from gsjax.training.fit import fit
from gsjax.training.job import make_job
from gsjax.training.opening import open_data
from gsjax.training.preparation import Preparation

cli.tune_process()
dataset, base = open_data(
    config.read_config("configs/custom.py") | config.parse_overrides(sys.argv[1:])
)
errors, gaps, weights = {}, [], None
for seed in range(5):
    settings = config.replace(base, {"seed": seed})
    preparation = Preparation(make_job(dataset, settings), settings)
    labeled, labels, unlabeled, _ = preparation.job.split
    if weights is None:
        parts = [items for items in (dataset.items, dataset.test) if items]
        features = np.concatenate([preparation.encode(items).values for items in parts])
        points = normalize(features - features.mean(0))
        found, apart = gsjax.knn_graph(points, 10)
        with_self = np.c_[np.arange(len(points)), found], np.c_[np.zeros(len(points)), apart]
        weights = gl.weightmatrix.knn(None, 10, knn_data=with_self)
    if dataset.y_test is None:
        rows, truth = unlabeled, dataset.y[unlabeled]
    else:
        rows, truth = np.arange(len(dataset.y), len(features)), dataset.y_test

    fitted = fit(preparation)
    logits = fitted.encoded_outputs(dataset.items.as_vectors(features[rows])).logits
    confidence = fitted.classifier.probabilities(logits).max(1)
    gaps.append(calibration_error(confidence, logits.argmax(1) == truth))
    probe = LogisticRegression(max_iter=1000).fit(features[labeled], labels)
    for name, guess in {
        f"gsjax `{base.variant}`": logits.argmax(1),
        "Logistic probe": probe.predict(features[rows]),
        "Poisson learning": gl.ssl.poisson(weights).fit_predict(labeled, labels)[rows],
    }.items():
        errors.setdefault(name, []).append(100 * np.mean(guess != truth))

for name, values in errors.items():
    print(f"{name}: {np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}")
print(f"Calibration error: {np.mean(gaps):.1f} points")
