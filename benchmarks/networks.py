"""The rows of peers.py for networks, beside PyTorch in channels-last layout."""

import functools
import itertools

import jax
import numpy as np
import torch
from functions import PEER_TRIPLETS, fancy, trained, with_missing_labels
from measures import compare, same, training_parts
from torch import nn
from torch.nn import functional as F

import gsjax
from gsjax import config
from gsjax.engine import loop
from gsjax.models import AXIS


class PaperCNN(nn.Module):
    """The paper's network, with the weights of a gsjax one."""

    def __init__(self, params):
        super().__init__()
        layers = [
            (nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.MaxPool2d(2))
            for a, b in itertools.pairwise((1, 64, 128, 128))
        ]
        self.body = nn.Sequential(*(x for layer in layers for x in (*layer, nn.ReLU(True))))
        self.dense = nn.Sequential(nn.Linear(1152, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU())
        self.head = nn.Linear(128, 10)
        # In this order the kernels, and each normalisation's scale and bias, are PyTorch's.
        ours = [x for i in range(3) for x in (f"Conv3x3_{i}", f"BatchNorm_{i}")]
        ours += ["Dense_0", "BatchNorm_3", "Dense_1"]
        leaves = [params[x][y] for x in ours for y in sorted(params[x], reverse=True)]
        for parameter, leaf in zip(self.parameters(), leaves, strict=True):
            parameter.data = torch.tensor(leaf.transpose(3, 2, 0, 1) if leaf.ndim == 4 else leaf.T)
        self.to(memory_format=torch.channels_last)

    def forward(self, x):
        features = self.dense(self.body(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1))
        return features, self.head(features)


def cnn():
    mnist, classifier = trained()
    variables, x, y = classifier.variables, mnist.x[:128] / np.float32(255), mnist.y[:128]
    peer = PaperCNN(variables["params"])

    def loss(params, x):
        outputs, _ = classifier.network.apply(variables | {"params": params}, x, True, mutable=True)
        return gsjax.cross_entropy(outputs[1], y).mean()

    def theirs():
        value = F.cross_entropy(peer(torch.tensor(x))[1], torch.tensor(y).long())
        return torch.autograd.grad(value, list(peer.parameters()))[0].permute(2, 3, 1, 0)

    ours = jax.jit(jax.vmap(jax.grad(loss), (None, 0), 0, AXIS))
    compare(
        "The paper's CNN, gradient on 128 images",
        functools.partial(ours, *jax.device_put((variables["params"], x[None]))),
        theirs,
        lambda a, b: same(a["Conv3x3_0"]["kernel"][0], b, 1e-2),
    )


def _step(normalize):
    mnist, classifier = trained()
    values = config.read_config("configs/mnist100.py:paper_gscnn")
    values |= {"train.labeled_batch": 100, "train.unlabeled_batch": 128, "triplet.margin": 0.5}
    values |= {"optimizer.schedule": "constant"}  # As the peer's.
    settings = config.resolve(values | {"completion.normalize": normalize})
    trainer, state, data = training_parts(mnist, settings)
    params = classifier.variables["params"]
    steps = loop.train(trainer, state._replace(params=params), data, settings)
    peer = PaperCNN(params)
    sampler, count = loop.Sampler(data, settings, 1), itertools.count()
    optimizer = torch.optim.Adam(peer.parameters(), 1e-3, eps=1e-3, fused=True)

    def theirs():
        batch, _ = sampler.batches(range(step := next(count), step + 1))
        features, logits = peer(torch.tensor(np.r_[batch.labeled[0], batch.unlabeled[0]]) / 255)
        features = F.normalize(features) if normalize else features
        given = np.r_[batch.labels[0], np.full(128, -1)]
        filled = fancy(*with_missing_labels(features.detach().numpy(), given)).reshape(128, 10)
        labels = torch.tensor(np.r_[given[:100], filled.argmax(1)])
        linked = labels[:100, None] == labels
        positive = linked & ~torch.eye(100, 228, dtype=torch.bool)
        triplets = torch.where(positive[:, :, None] & ~linked[:, None])
        loss = F.cross_entropy(logits[:100], labels[:100])
        loss += 0.1 * PEER_TRIPLETS(features, indices_tuple=triplets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    compare(
        f"GSCNN step, 100 + 128 images, {'unit length' if normalize else 'raw features'}",
        lambda: next(steps).info.metrics["loss"],
        theirs,
        lambda a, b: f"first losses {a[0]:.3f}, {b:.3f}",
    )


def step():
    _step(True)
    _step(False)
