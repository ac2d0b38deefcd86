"""DINOv2 in gsjax beside the reference implementation: the same features, and the time.

python benchmarks/backbone.py [NAME]
"""

import sys

import jax
import numpy as np
import torch
from measures import median_seconds
from transformers import Dinov2Model

from gsjax.cli import tune_process
from gsjax.models.dinov2 import load_dinov2, locate

tune_process()
name = sys.argv[1] if len(sys.argv) > 1 else "facebook/dinov2-small"
model, variables = load_dinov2(locate(name))
ours, theirs = jax.jit(model.apply), Dinov2Model.from_pretrained(name).eval()
torch.set_grad_enabled(False)

print("| Images | Largest difference | gsjax (ms) | PyTorch (ms) |\n|---|---|---|---|")
for count, height, width in ((17, 112, 112), (4, 224, 224), (2, 100, 300), (1, 518, 518)):
    x = np.random.default_rng(0).random((count, height, width, 3), np.float32)
    pixels = torch.tensor((x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    pixels = pixels.permute(0, 3, 1, 2)
    gap = np.abs(ours(variables, x) - theirs(pixels).pooler_output.numpy()).max()
    times = median_seconds(ours, variables, x, repeats=3), median_seconds(theirs, pixels, repeats=3)
    print(
        f"| {count} of {height}×{width} | {gap:.0e} | {1e3 * times[0]:.0f} | {1e3 * times[1]:.0f} |"
    )
