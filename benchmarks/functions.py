"""The rows of peers.py for the array functions."""

import functools

import fancyimpute.soft_impute
import fancyimpute.solver
import jax
import numpy as np
import torch
from measures import compare, measure, same
from pytorch_metric_learning import distances, losses
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_array

import gsjax
from gsjax import config
from gsjax.data.named import load_named
from gsjax.training.classifier import load_classifier
from gsjax.training.run import run

# fancyimpute calls scikit-learn with an argument that has since been renamed.
for module in (fancyimpute.solver, fancyimpute.soft_impute):
    module.check_array = lambda x, **_: check_array(x, ensure_all_finite=False)

PEER_TRIPLETS = losses.TripletMarginLoss(
    0.5, distance=distances.LpDistance(power=2, normalize_embeddings=False)
)


@functools.cache
def trained():
    """MNIST, and the paper's network after 250 steps on it, which is kept under runs/."""
    mnist, folder = load_named("mnist"), "runs/benchmark-features"
    values = config.read_config("configs/mnist100.py:paper_gscnn_noreg")
    run(mnist, config.resolve(values | {"train.steps": 250, "train.evaluations": 0}), folder)
    return mnist, load_classifier(folder)


def fancy(matrix, observed):
    """The missing entries by fancyimpute, with the paper's settings."""
    shrinkage = np.linalg.norm(np.where(observed, matrix, 0), 2) / 100
    solver = fancyimpute.SoftImpute(shrinkage, max_iters=1000, verbose=False)
    return solver.fit_transform(np.where(observed, matrix, np.nan))[~observed]


def with_missing_labels(features, labels):
    matrix = np.hstack([features, np.eye(10)[labels]])
    observed = np.ones(matrix.shape, bool)
    observed[labels < 0, -10:] = False
    return matrix, observed


def no_further(matrix, observed, ours, theirs):
    with jax.enable_x64():
        exact = gsjax.soft_impute(
            matrix.astype(float), observed, tolerance=1e-6, max_iterations=10**5
        )
        best = np.array(exact.matrix)[~observed]
    gaps = [np.linalg.norm(np.ravel(x) - best) / np.linalg.norm(best) for x in (ours, theirs)]
    assert gaps[0] <= gaps[1], gaps
    return "{:.2%}, {:.2%} from the optimum".format(*gaps)


def _completion(features, labels, kind):
    matrix, observed = with_missing_labels(features[:228], labels[:228])
    compare(
        f"`complete_labels`, 128 rows, {kind}",
        lambda: gsjax.complete_labels(features[:228], labels[:228], 10),
        lambda: fancy(matrix, observed),
        lambda ours, theirs: no_further(matrix, observed, ours.scores[100:], theirs),
    )
    whole = jax.device_put(features)
    compare(
        "The same, 60,000 rows against the peer's 128",
        lambda: gsjax.complete_labels(whole, labels, 10),
        lambda: fancy(matrix, observed),
        lambda *_: "",
    )


def completion():
    mnist, classifier = trained()
    features = classifier.outputs(mnist.x).features
    labels = np.where(np.arange(len(mnist.y)) < 100, mnist.y, -1)
    _completion(features / np.linalg.norm(features, axis=1, keepdims=True), labels, "unit length")
    _completion(features, labels, "raw features")


def _imputation(count, rows, columns):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(count, rows, 10)) @ rng.normal(size=(count, 10, columns))
    matrix, observed = matrix + 0.1 * rng.normal(size=matrix.shape), rng.random(matrix.shape) < 0.3
    solve = functools.partial(gsjax.soft_impute, tolerance=0.01)
    many, first = jax.jit(jax.vmap(solve)), (matrix[0], observed[0])
    compare(
        f"`soft_impute`, {rows}×{columns}" + f", {count} under `vmap`" * (count > 1),
        lambda: many(matrix, observed).matrix[0] if count > 1 else solve(*first).matrix,
        lambda: list(map(fancy, matrix, observed)),
        lambda ours, theirs: no_further(*first, np.array(ours)[~observed[0]], theirs[0]),
    )


def imputation():
    for shape in ((1, 200, 100), (1, 1000, 200), (1, 5000, 500), (64, 100, 40)):
        _imputation(*shape)


def _triplets(size):
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(size, 128)).astype(np.float32) / 16, rng.integers(10, size=size)
    ours = functools.partial(jax.jit(jax.grad(gsjax.triplet_loss)), x, labels, labels >= 0)

    def peer():
        points = torch.tensor(x, requires_grad=True)
        return torch.autograd.grad(PEER_TRIPLETS(points, torch.tensor(labels)), points)[0]

    work = f"`triplet_loss`'s gradient, {size:,} rows"
    if size <= 512:
        compare(work, ours, peer, same)
    else:  # The peer's mask alone would take 69 GB.
        m = measure(ours)
        print(f"| {work} | {1e3 * m.seconds:,.1f} | | | | {m.megabytes:.0f} | |")


def triplets():
    for size in (128, 512, 4096):
        _triplets(size)


def graph():
    x = PCA(50, random_state=0).fit_transform(load_named("mnist").x.reshape(-1, 784).astype("f"))
    compare(
        "`knn_graph`, 60,000×50, k = 10",
        lambda: gsjax.knn_graph(x, 10).indices,
        lambda: NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(x).kneighbors()[1],
        lambda a, b: f"recall {(a[:, :, None] == b[:, None]).any(2).mean():.3f}",
    )
