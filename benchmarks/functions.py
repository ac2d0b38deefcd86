"""Each array function beside its peer, on the same inputs, with a check that they agree.

python benchmarks/functions.py RUN_FOLDER ...

Each RUN_FOLDER is a finished MNIST run, whose network gives the features. The paper's has 128:
python -m gsjax.main --config=configs/mnist100.py:paper_gscnn_noreg --config.train.steps=250
"""

import sys

import fancyimpute.soft_impute
import fancyimpute.solver
import jax
import numpy as np
import torch
from measures import median_seconds
from pytorch_metric_learning import distances, losses
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_array

import gsjax
from gsjax.cli import tune_process
from gsjax.data.named import load_named
from gsjax.training.classifier import load_classifier

# fancyimpute calls scikit-learn with an argument that has since been renamed.
for module in (fancyimpute.solver, fancyimpute.soft_impute):
    module.check_array = lambda x, **_: check_array(x, ensure_all_finite=False)


def show(work, ours, peer, agreement):
    print(f"| {work} | {1e3 * ours:.1f} | {1e3 * peer:.1f} | {peer / ours:.1f}× | {agreement} |")


def fancy(matrix, observed):
    shrinkage = np.linalg.norm(np.where(observed, matrix, 0), 2) / 100
    solver = fancyimpute.SoftImpute(shrinkage, max_iters=1000, verbose=False)
    return lambda: solver.fit_transform(np.where(observed, matrix, np.nan))


def distances_to_optimum(matrix, observed, *answers):
    with jax.enable_x64():
        exact = gsjax.soft_impute(
            matrix.astype(float), observed, tolerance=1e-7, max_iterations=10**5
        )
        best = np.array(exact.matrix)[~observed]
    gaps = (np.linalg.norm(answer - best) / np.linalg.norm(best) for answer in answers)
    return "from the optimum: {:.2%} and {:.2%}".format(*gaps)


def completion(features, y, kind):
    labels = np.where(np.arange(len(y)) < 100, y, -1)
    matrix = np.hstack([features[:228], np.eye(10)[y[:228]]])
    observed = np.ones(matrix.shape, bool)
    observed[100:, -10:] = False
    peer = fancy(matrix, observed)
    slow = median_seconds(peer, repeats=5)
    ours = gsjax.complete_labels(features[:228], labels[:228], 10).scores[100:].ravel()
    agreement = distances_to_optimum(matrix, observed, ours, peer()[~observed])
    fast = median_seconds(gsjax.complete_labels, features[:228], labels[:228], 10)
    show(f"`complete_labels`, d = {features.shape[1]}, {kind}", fast, slow, agreement)
    fast = median_seconds(gsjax.complete_labels, jax.device_put(features), labels, 10)
    show("The same for 60,000 rows, against the peer's 128", fast, slow, "")


def imputation(rows, columns):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, 10)) @ rng.normal(size=(10, columns))
    matrix, observed = matrix + 0.1 * rng.normal(size=matrix.shape), rng.random(matrix.shape) < 0.3
    peer = fancy(matrix, observed)
    answers = (
        gsjax.soft_impute(matrix, observed, tolerance=0.01).matrix[~observed],
        peer()[~observed],
    )
    fast = median_seconds(lambda: gsjax.soft_impute(matrix, observed, tolerance=0.01), repeats=3)
    slow = median_seconds(peer, repeats=1)
    show(
        f"`soft_impute`, {rows}×{columns}",
        fast,
        slow,
        distances_to_optimum(matrix, observed, *answers),
    )


def triplets(size):
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(size, 128)).astype(np.float32) / 16, rng.integers(10, size=size)
    distance = distances.LpDistance(power=2, normalize_embeddings=False)
    loss = losses.TripletMarginLoss(0.5, distance=distance)

    def peer():
        value = loss(torch.tensor(x, requires_grad=True), torch.tensor(labels))
        value.backward()
        return value.item()

    ours, inputs = jax.jit(jax.value_and_grad(gsjax.triplet_loss)), (x, labels, labels >= 0)
    agreement = f"losses {ours(*inputs)[0]:.4f} and {peer():.4f}"
    show(
        f"`triplet_loss` and gradient, {size} rows",
        median_seconds(ours, *inputs),
        median_seconds(peer, repeats=3),
        agreement,
    )


def graph(images):
    x, found = (
        PCA(50, random_state=0).fit_transform(images.reshape(len(images), -1).astype("f")),
        {},
    )
    peer = NearestNeighbors(n_neighbors=10, n_jobs=-1)
    fast = median_seconds(lambda: found.update(a=gsjax.knn_graph(x, 10).indices), repeats=1)
    slow = median_seconds(lambda: found.update(b=peer.fit(x).kneighbors()[1]), repeats=1)
    recall = (found["a"][:, :, None] == found["b"][:, None]).any(2).mean()
    show("`knn_graph`, 60,000×50, k = 10", fast, slow, f"recall {recall:.3f}")


tune_process()
mnist = load_named("mnist")
print("| Work | gsjax (ms) | Peer (ms) | Ratio | gsjax and the peer |\n|---|---|---|---|---|")
for folder in sys.argv[1:]:
    features = load_classifier(folder).outputs(mnist.x).features
    completion(features, mnist.y, "as trained")
    completion(features / np.linalg.norm(features, axis=1, keepdims=True), mnist.y, "unit length")
imputation(200, 100)
imputation(1000, 200)
triplets(128)
triplets(512)
graph(mnist.x)
