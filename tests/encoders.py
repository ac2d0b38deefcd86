"""A tiny random DINOv2 checkpoint, in the published layout."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, HIDDEN, PATCH, GRID, HEADS = 16, 24, 14, 3, 2


def checkpoint(folder, gated=False, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {
        "embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH, PATCH),
        "layernorm": (WIDTH,),
    }
    tensors = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, GRID**2 + 1, WIDTH),
    }
    mlp = ("weights_in", "weights_out") if gated else ("fc1", "fc2")
    for at in ("encoder.layer.0.", "encoder.layer.1."):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            shapes[f"{at}attention.{name}"] = (WIDTH, WIDTH)
        shapes |= {
            f"{at}mlp.{mlp[0]}": (HIDDEN * (1 + gated), WIDTH),
            f"{at}mlp.{mlp[1]}": (WIDTH, HIDDEN),
        }
        shapes |= {f"{at}norm{i}": (WIDTH,) for i in (1, 2)}
        tensors |= {f"{at}layer_scale{i}.lambda1": (WIDTH,) for i in (1, 2)}
    for name, shape in shapes.items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    tensors = {
        k: (rng.normal(size=s) / np.sqrt(np.prod(s[1:]))).astype("f") for k, s in tensors.items()
    }
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    sizes = {
        "hidden_size": WIDTH,
        "patch_size": PATCH,
        "image_size": PATCH * GRID,
        "num_hidden_layers": 2,
    }
    about = {"model_type": "dinov2", "num_attention_heads": HEADS, "layer_norm_eps": 1e-6}
    (folder / "config.json").write_text(json.dumps(sizes | about))
    return tensors
