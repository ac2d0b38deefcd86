"""FixMatch in PyTorch alone, with the network, augmentation, threshold and optimiser of gsjax's.

python benchmarks/torch_fixmatch.py MNIST_NPZ SPLIT_NPZ STEPS

SPLIT_NPZ is the split.npz of a gsjax run. It prints the test error.
"""

import gc
import math
import sys

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

WIDTH, LABELED, UNLABELED = 32, 16, 112
RATE, MOMENTUM, MILD = 0.03, 0.8, 0.3  # Tuned for runs of a few hundred steps.
SIDE = torch.arange(28) - 13.5
SPREAD = F.normalize(torch.exp(-2 * (torch.linspace(0, 3, 28)[:, None] - torch.arange(4)) ** 2))


def network():
    def block(a, b, padding, *pool):
        conv = nn.Conv2d(a, b, 3, padding=padding, bias=False)
        nn.init.kaiming_uniform_(conv.weight)
        return conv, *pool, nn.BatchNorm2d(b, momentum=0.05), nn.ReLU(True)

    return nn.Sequential(
        nn.PixelUnshuffle(2),
        *block(4, WIDTH, 1, nn.MaxPool2d(2)),
        *block(WIDTH, 2 * WIDTH, 1),
        *block(2 * WIDTH, 2 * WIDTH, 1, nn.MaxPool2d(2, ceil_mode=True)),
        *block(2 * WIDTH, 3 * WIDTH, 0),
        nn.Flatten(),
        nn.Linear(12 * WIDTH, 64, bias=False),
        nn.BatchNorm1d(64, momentum=0.05),
        nn.ReLU(),
        nn.Linear(64, 10),
    ).to(memory_format=torch.channels_last)


def augment(images):
    draw = 2 * torch.rand(11, len(images), 1, 1) - 1
    gentle, y, x = draw[0] < 2 * MILD - 1, SIDE[:, None], SIDE[None]
    u = draw * torch.where(gentle, 0.25, 1)
    field = SPREAD @ (2 * torch.rand(2, len(images), 4, 4) - 1) @ SPREAD.T
    moves = 28 * (0.1 * u[5:7] + 0.07 * field * torch.where(gentle, 0.25, 1))
    cos, sin = torch.cos(math.radians(10) * u[1]), torch.sin(math.radians(10) * u[1])
    across, along = x * torch.exp(0.25 * u[2]) + 0.35 * u[3] * y, y * torch.exp(0.25 * u[4])
    grid = torch.stack([sin * along + cos * across, cos * along - sin * across]) + moves
    images = F.grid_sample(images, grid.movedim(0, 3) / 13.5, "bilinear", "border", True)[:, 0]
    edged = F.pad(u[7].sign() * images, (1, 1, 1, 1), "replicate")
    around = [edged[:, i : i + 28, j : j + 28] for i, j in ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2))]
    images = images.lerp(u[7].sign() * torch.stack(around).amax(0), u[7].maximum(-u[7] / 2))
    half = torch.where(gentle, 0, 0.3 * (draw[8] + 3) / 8)
    inside = ((y / 28 - draw[9] / 2).abs() < half) & ((x / 28 - draw[10] / 2).abs() < half)
    return torch.where(inside, images.mean((1, 2), True), images)[:, None]


def muon(weight, momentum, rate):
    """PyTorch's own takes no convolutions, and multiplies in bfloat16, which is slow on a CPU."""
    momentum.lerp_(weight.grad, 1 - MOMENTUM)
    x = weight.grad.lerp(momentum, MOMENTUM).flatten(1)
    x = x / (x.norm() + 1e-8)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    weight.mul_(1 - rate * 0.05).sub_(x.view(weight.shape), alpha=rate * 0.2 * max(x.shape) ** 0.5)


torch.manual_seed(0)
data, split, steps = np.load(sys.argv[1]), np.load(sys.argv[2]), int(sys.argv[3])
images, tests = (torch.tensor(data[x]).permute(0, 3, 1, 2) for x in ("x_train", "x_test"))
labeled, labels, pool = (torch.tensor(split[x]).long() for x in ("labeled", "labels", "unlabeled"))
model = network()
averaged = torch.optim.swa_utils.AveragedModel(model).module
groups = [[p for p in model.parameters() if p.ndim == ndim] for ndim in (1, 2)]
momenta = {p: torch.zeros_like(p) for p in model.parameters() if p.ndim == 4}
optimizer = torch.optim.AdamW(
    [{"params": group, "weight_decay": 0.05 * decay} for decay, group in enumerate(groups)],
    betas=(MOMENTUM, 0.999),
    fused=True,
)
for step in range(steps):
    done, slots = (step + 0.5) / steps, torch.randperm(len(labels))[:LABELED]
    x = images[torch.cat([labeled[slots], pool[torch.randint(len(pool), (UNLABELED,))]])] / 255
    with torch.no_grad():
        confidence, targets = averaged(x)[LABELED:].softmax(1).max(1)
    losses = F.cross_entropy(
        model(augment(x)), torch.cat([labels[slots], targets]), reduction="none"
    )
    unlabeled = (losses[LABELED:] * (confidence >= 0.8)).mean()
    model.zero_grad()
    (losses[:LABELED].mean() + min(done / 0.1, 1) * 2 * unlabeled).backward()
    rate = RATE * min(done / 0.05, 1) * (1 + math.cos(math.pi * done)) / 2
    for group in optimizer.param_groups:
        group["lr"] = rate
    optimizer.step()
    with torch.no_grad():
        for weight, momentum in momenta.items():
            muon(weight, momentum, rate)
        for old, new in zip(averaged.parameters(), model.parameters(), strict=True):
            old.lerp_(new, 1 / (1 + min(0.01 * steps, step / 10)))
with torch.no_grad():
    guesses = torch.cat([averaged.eval()(x / 255).argmax(1) for x in tests.split(250)])
print(100 * np.mean(guesses.numpy() != data["y_test"]))
gc.freeze()  # As gsjax does, for a quick exit.
