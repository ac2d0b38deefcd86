"""DINOv2 (Oquab et al., 2023): a vision transformer, and the loading of its published weights."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jax import Array

from gsjax.errors import UserError, say
from gsjax.files import read_json

_FILES = ("config.json", "model.safetensors")
_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(1, 1, 1, 3)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32).reshape(1, 1, 1, 3)


def _cubic_weights(new: int, old: int) -> np.ndarray:
    """``(new, old)`` weights of the bicubic resizing that the position embeddings were made for.

    Its kernel has a = -0.75 and no antialiasing, which ``jax.image.resize`` does not offer.
    """
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-1, 3)
    t = np.abs(taps - centres)
    kernel = np.where(t <= 1, (1.25 * t - 2.25) * t * t + 1, -0.75 * (((t - 5) * t + 8) * t - 4))
    return np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1).astype(int)])


class DinoV2(nn.Module):
    """The encoder. Its parameters keep the names that they have in the published files."""

    width: int
    layers: int
    heads: int
    patch: int
    grid: int
    hidden: int
    gated: bool
    epsilon: float

    @nn.compact
    def __call__(self, images: Array) -> Array:
        """Maps ``(n, h, w, 3)`` images from 0 to 1 to the ``(n, width)`` final class tokens."""
        n, p = len(images), self.patch
        h, w = images.shape[1] // p, images.shape[2] // p
        x = ((images - _MEAN) / _DEVIATION)[:, : h * p, : w * p].reshape(n, h, p, w, p, 3)
        x = x.transpose(0, 1, 3, 5, 2, 4).reshape(n, h * w, -1)
        x = nn.Dense(self.width, name="embeddings.patch_embeddings.projection")(x)

        zeros = nn.initializers.zeros
        token = self.param("embeddings.cls_token", zeros, (1, 1, self.width))
        places = self.param(
            "embeddings.position_embeddings", zeros, (1, self.grid**2 + 1, self.width)
        )
        rows, columns = (_cubic_weights(side, self.grid).astype(np.float32) for side in (h, w))
        grid = places[0, 1:].reshape(self.grid, self.grid, -1)
        x += jnp.einsum("ia,jb,abc->ijc", rows, columns, grid).reshape(1, h * w, -1)
        x = jnp.concatenate([jnp.repeat(token + places[:, :1], n, 0), x], 1)
        for layer in range(self.layers):
            last = layer == self.layers - 1
            if last:
                self.sow("intermediates", "map", x[:, 1:].reshape(n, h, w, -1))
                x = x.at[:, 1:].set(self.perturb("map", x[:, 1:]))
            x = self._block(x, f"encoder.layer.{layer}.", 1 if last else x.shape[1])
        return nn.LayerNorm(self.epsilon, name="layernorm")(x[:, 0])

    def _block(self, x: Array, prefix: str, wanted: int) -> Array:
        """One layer, computed for the first ``wanted`` tokens only."""

        def dense(name: str, width: int, x: Array) -> Array:
            flat = nn.Dense(width, name=prefix + name)(x.reshape(-1, x.shape[-1]))
            return flat.reshape(*x.shape[:-1], width)

        def scaled(name: str, x: Array) -> Array:
            return x * self.param(prefix + name, nn.initializers.ones, (self.width,))[None, None]

        y = nn.LayerNorm(self.epsilon, name=prefix + "norm1")(x)
        q, k, v = (
            dense(f"attention.attention.{name}", self.width, z).reshape(
                *z.shape[:2], self.heads, -1
            )
            for name, z in (("query", y[:, :wanted]), ("key", y), ("value", y))
        )
        y = jax.nn.dot_product_attention(q, k, v).reshape(len(x), wanted, -1)
        y = dense("attention.output.dense", self.width, y)
        x = x[:, :wanted] + scaled("layer_scale1.lambda1", y)

        y = nn.LayerNorm(self.epsilon, name=prefix + "norm2")(x)
        if self.gated:
            gate, value = jnp.split(dense("mlp.weights_in", 2 * self.hidden, y), 2, -1)
            y = dense("mlp.weights_out", self.width, nn.silu(gate) * value)
        else:
            y = nn.gelu(dense("mlp.fc1", self.hidden, y), approximate=False)
            y = dense("mlp.fc2", self.width, y)
        return x + scaled("layer_scale2.lambda1", y)


def locate(name: str) -> Path:
    """The folder that holds a backbone's files. A hub name is downloaded once."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise UserError(f"the backbone folder {folder} has no {missing[0]}")
        return folder
    import huggingface_hub as hub

    try:
        found = [hub.try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in found):
            say(f"Downloading the pretrained encoder {name} from the Hugging Face hub, once.")
            found = [hub.hf_hub_download(name, file) for file in _FILES]
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise UserError(
            f"cannot get the backbone {name!r} ({type(error).__name__}). Set "
            f"--config.model.backbone to a local folder with {' and '.join(_FILES)}, "
            "or train from scratch with --config.model.backbone=none"
        ) from error
    return Path(str(found[-1])).parent


def load_dinov2(folder: Path) -> tuple[DinoV2, dict[str, Any]]:
    """The encoder in ``folder``, and its Flax variables."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        c, tensors = read_json(folder / _FILES[0]), load_file(folder / _FILES[1])
    except (ValueError, SafetensorError) as error:
        raise UserError(f"the backbone in {folder} is damaged: {error}") from error
    if c.get("model_type") != "dinov2":
        raise UserError(f"{folder} holds a {c.get('model_type')} model; only dinov2 is supported")
    gated = "encoder.layer.0.mlp.weights_out.weight" in tensors
    model = DinoV2(
        width=c["hidden_size"],
        layers=c["num_hidden_layers"],
        heads=c["num_attention_heads"],
        patch=c["patch_size"],
        grid=c["image_size"] // c["patch_size"],
        hidden=tensors[f"encoder.layer.0.mlp.{'weights_out' if gated else 'fc2'}.weight"].shape[1],
        gated=gated,
        epsilon=c["layer_norm_eps"],
    )
    params: dict[tuple[str, ...], np.ndarray] = {}
    for name, tensor in tensors.items():
        layer, _, leaf = name.rpartition(".")
        if leaf == "weight" and tensor.ndim > 1:
            params[layer, "kernel"] = tensor.reshape(len(tensor), -1).T
        elif leaf in ("weight", "bias"):
            params[layer, leaf.replace("weight", "scale")] = tensor
        else:
            params[name,] = tensor
    return model, {"params": jax.tree.map(jnp.float32, unflatten_dict(params))}
