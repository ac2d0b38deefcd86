"""GSCNN's two functions in your own pmap loop, on every local device."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.datasets import load_digits

import gsjax

x, y = load_digits(return_X_y=True)
x = (x / 16).astype(np.float32)
labels = np.where(np.arange(len(y)) < 100, y, -1)

keys = jax.random.split(jax.random.key(0))
params = [jax.random.normal(keys[0], (64, 32)) / 8, jax.random.normal(keys[1], (32, 10)) / 8]
optimizer = optax.adam(1e-2)


def network(params, x):
    features = jnp.tanh(x @ params[0])
    return features, features @ params[1]


def loss(params, x, labels):
    features, logits = network(params, x)
    completed = gsjax.complete_labels(features, labels, 10, iterations=4, axis_name="batch").labels
    triplets = gsjax.triplet_loss(features, completed, labels >= 0, axis_name="batch")
    return jax.lax.pmean(gsjax.cross_entropy(logits, labels).mean() + 0.1 * triplets, "batch")


@partial(jax.pmap, axis_name="batch", in_axes=(None, None, 0, 0), out_axes=None)
def step(params, state, x, labels):
    gradients = jax.lax.pmean(jax.grad(loss)(params, x, labels), "batch")
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, updates), state


rng, state, devices = np.random.default_rng(0), optimizer.init(params), jax.local_device_count()
for _ in range(200):
    rows = np.hstack(
        [rng.integers(100, size=(devices, 48)), rng.integers(100, len(x), (devices, 48))]
    )
    params, state = step(params, state, x[rows], labels[rows])

error = 100 * np.mean(network(params, x[100:])[1].argmax(1) != y[100:])
print(f"Error on the unlabelled digits: {error:.1f}%")
