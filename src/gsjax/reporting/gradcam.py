"""Grad-CAM (Selvaraju et al., 2017): where in an image the evidence for a class lies."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsjax.data.items import Items
from gsjax.features.backbone import Encode
from gsjax.models.inference import as_inputs
from gsjax.training.classifier import Classifier


def grad_cam(classifier: Classifier, images: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """``(n, h, w)`` maps from 0 to 1 for byte images, or ``None`` if the network has no map."""
    network, weights, step = classifier.network, classifier.variables, classifier.find_step(Encode)
    if network is None or weights is None:
        return None
    encoder = step.encoder() if step else None
    model, variables, x = network, weights, as_inputs(jnp.asarray(images))
    if encoder:
        model, variables, x = encoder.model, encoder.variables, encoder.prepare(x)
    marked = jax.eval_shape(lambda: model.apply(variables, x, mutable=["perturbations"])[1])
    if not marked.get("perturbations"):
        return None

    def evidence(shift: Any, variables: Any, x: Array) -> tuple[Array, Array]:
        outputs, seen = model.apply(variables | shift, x, mutable=["intermediates"])
        if step:
            features = Items("vectors", outputs)
            for later in classifier.steps[classifier.steps.index(step) + 1 :]:
                features = later.traced(features)
            outputs = network.apply(weights, features.values)
        # Against the mean logit, since a softmax ignores what all classes share.
        logits = outputs[1] - outputs[1].mean(1, keepdims=True)
        return logits[jnp.arange(len(labels)), labels].sum(), seen["intermediates"]["map"][0]

    shift = jax.tree.map(jnp.zeros_like, marked)
    gradients, maps = jax.jit(jax.grad(evidence, has_aux=True))(shift, variables, x)
    gradients = gradients["perturbations"]["map"]
    if encoder:  # Its patches come after any class token.
        gradients = gradients[:, -maps.shape[1] * maps.shape[2] :]
    gradients = gradients.reshape(maps.shape)
    # Each place keeps its own gradient (HiResCAM): under a dense head, their mean can cancel.
    heat = jax.nn.relu(jnp.sum(gradients * maps, 3, jnp.float32))
    if encoder:  # A transformer's last layer reads a few scattered tokens.
        heat = nn.avg_pool(jnp.sqrt(heat)[..., None], (3, 3), padding="SAME")[..., 0]
    heat = jax.image.resize(heat, images.shape[:3], "linear")
    return np.asarray(heat / (heat.max((1, 2), keepdims=True) + 1e-12))
