"""What each family of published models calls its sizes and its weights."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gsjax.errors import UserError
from gsjax.models.pretrained.transformer import ACTIVATIONS, Design

Config = Mapping[str, Any]


class Family(NamedTuple):
    """One tower of a published model.

    Attributes:
        config: The tower's part of ``config.json``.
        design: Its blocks.
        names: The published name of each of our layers and arrays.
        skipped_positions: The rows of the position table that come before a text's first token.
    """

    config: Config
    design: Design
    names: dict[str, str]
    skipped_positions: int = 0


def _family(c: Config, norm_first: bool, outer: dict[str, str], at: str, *inner: str) -> Family:
    """``inner`` are the published names of a block's layers, which start with ``at``."""
    activation = c.get("hidden_act", "gelu")
    if activation not in ACTIVATIONS:
        raise UserError(f"its activation {activation!r} is not supported")
    if c.get("position_embedding_type", "absolute") != "absolute":
        raise UserError(f"its positions are {c['position_embedding_type']!r}, not absolute")
    layers, epsilon = c["num_hidden_layers"], c.get("layer_norm_eps", 1e-12)
    design = Design(layers, c["num_attention_heads"], epsilon, activation, norm_first)
    ours = ("query", "key", "value", "output", "attention_norm", "up", "down", "feed_norm")
    ours_by_name = dict(zip(inner, (*ours, "output/gain", "down/gain"), strict=False))
    blocks = {
        f"block{layer}/{part}": f"{at}.{layer}.{name}"
        for layer in range(layers)
        for name, part in ours_by_name.items()
    }
    return Family(c, design, outer | blocks)


_EMBEDDINGS = {
    "words": "embeddings.word_embeddings.weight",
    "positions": "embeddings.position_embeddings.weight",
    "first_norm": "embeddings.LayerNorm",
}
_BERT_FEED = ("intermediate.dense", "output.dense", "output.LayerNorm")


def _bert(c: Config) -> Family:
    outer = _EMBEDDINGS | {"kinds": "embeddings.token_type_embeddings.weight"}
    attention = ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")
    inner = (f"attention.{name}" for name in attention)
    return _family(c, False, outer, "encoder.layer", *inner, *_BERT_FEED)


def _roberta(c: Config) -> Family:
    return _bert(c)._replace(skipped_positions=c.get("pad_token_id", 1) + 1)


def _mpnet(c: Config) -> Family:
    outer = _EMBEDDINGS | {"distances": "encoder.relative_attention_bias.weight"}
    inner = (f"attention.{name}" for name in ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"))
    family = _family(c, False, outer, "encoder.layer", *inner, *_BERT_FEED)
    return family._replace(skipped_positions=2)


def _distilbert(c: Config) -> Family:
    sizes = {"num_hidden_layers": c["n_layers"], "num_attention_heads": c["n_heads"]}
    c = {**c, **sizes, "hidden_act": c.get("activation", "gelu")}
    attention = (f"attention.{name}_lin" for name in ("q", "k", "v", "out"))
    rest = ("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm")
    return _family(c, False, _EMBEDDINGS, "transformer.layer", *attention, *rest)


def _dinov2(c: Config) -> Family:
    outer = {
        "patches": "embeddings.patch_embeddings.projection",
        "positions": "embeddings.position_embeddings",
        "class_token": "embeddings.cls_token",
        "final_norm": "layernorm",
    }
    attention = ("attention.query", "attention.key", "attention.value", "output.dense")
    inner = (
        *(f"attention.{name}" for name in attention),
        *("norm1", "mlp.fc1", "mlp.fc2", "norm2"),
        *("layer_scale1.lambda1", "layer_scale2.lambda1"),
    )
    return _family(c, True, outer, "encoder.layer", *inner)


_SIGLIP_USUAL = {  # Its config files leave out these values.
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
    "patch_size": 16,
    "image_size": 224,
}


def _siglip(c: Config, tower: str, outer: dict[str, str]) -> Family:
    outer = outer | {"positions": "embeddings.position_embedding.weight"}
    outer = {ours: f"{tower}_model.{name}" for ours, name in outer.items()}
    attention = (f"self_attn.{name}_proj" for name in ("q", "k", "v", "out"))
    rest = ("layer_norm1", "mlp.fc1", "mlp.fc2", "layer_norm2")
    at = f"{tower}_model.encoder.layers"
    return _family(_SIGLIP_USUAL | c.get(f"{tower}_config", {}), True, outer, at, *attention, *rest)


def _siglip_vision(c: Config) -> Family:
    outer = {"patches": "embeddings.patch_embedding", "final_norm": "post_layernorm"}
    pool = {
        "probe": "probe",
        "joined/kernel": "attention.in_proj_weight",
        "joined/bias": "attention.in_proj_bias",
        "output": "attention.out_proj",
        "feed_norm": "layernorm",
        "up": "mlp.fc1",
        "down": "mlp.fc2",
    }
    return _siglip(c, "vision", outer | {f"pool/{k}": f"head.{name}" for k, name in pool.items()})


def _siglip_text(c: Config) -> Family:
    outer = {"words": "embeddings.token_embedding.weight", "final_norm": "final_layer_norm"}
    return _siglip(c, "text", outer | {"head": "head"})


Families = dict[str, Callable[[Config], Family]]

FOR_IMAGES: Families = {"dinov2": _dinov2, "siglip": _siglip_vision}
FOR_TEXT: Families = {
    "bert": _bert,
    "distilbert": _distilbert,
    "mpnet": _mpnet,
    "roberta": _roberta,
    "xlm-roberta": _roberta,
    "siglip": _siglip_text,
}
"""By ``model_type``."""
