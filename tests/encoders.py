"""Tiny random checkpoints, in the published layouts."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, HIDDEN, PATCH, GRID, HEADS = 16, 24, 14, 3, 2


TOPICS = {
    "fruit": ["fruit", "apple", "pear", "plum", "grape", "melon", "lemon"],
    "sport": ["sport", "ball", "goal", "team", "match", "race", "coach"],
    "music": ["music", "song", "drum", "piano", "choir", "band", "opera"],
}
FILLERS = ["the", "a", "of", "and", "is", "my", "photo", "query"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *FILLERS, *(w for t in TOPICS.values() for w in t)]
POSITIONS = 12


def _drawn(rng, layers, arrays):
    for name, shape in layers.items():
        arrays = arrays | {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return {
        k: (rng.normal(size=s) / np.sqrt(np.prod(s[1:]))).astype("f") for k, s in arrays.items()
    }


def _save(folder, tensors, files):
    save_file(tensors, folder / "model.safetensors")
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(contents))


def _tokenizer():
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: place for place, word in enumerate(WORDS)},
        },
    }


def bert_checkpoint(folder, tame=False, **files):
    """A ``tame`` one passes its words through, and those of one topic lie near each other."""
    rng, layers = np.random.default_rng(0), {"embeddings.LayerNorm": (WIDTH,)}
    for at in ("encoder.layer.0.", "encoder.layer.1."):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            layers[f"{at}attention.{name}"] = (WIDTH, WIDTH)
        layers[f"{at}intermediate.dense"] = (HIDDEN, WIDTH)
        layers[f"{at}output.dense"] = (WIDTH, HIDDEN)
        layers |= {f"{at}{part}output.LayerNorm": (WIDTH,) for part in ("attention.", "")}
    tables = {"word": len(WORDS), "position": POSITIONS, "token_type": 2}
    arrays = {f"embeddings.{k}_embeddings.weight": (n, WIDTH) for k, n in tables.items()}
    tensors = _drawn(rng, layers, arrays)
    if tame:
        words = tensors["embeddings.word_embeddings.weight"]
        for topic in TOPICS.values():
            words[[WORDS.index(word) for word in topic[1:]]] += words[WORDS.index(topic[0])]
        for name in tensors.keys() - {"embeddings.word_embeddings.weight"}:
            tensors[name][:] = name.endswith("LayerNorm.weight")
    config = {"model_type": "bert", "num_hidden_layers": 2, "num_attention_heads": HEADS}
    folder.mkdir(exist_ok=True)
    _save(folder, tensors, {"config.json": config, "tokenizer.json": _tokenizer()} | files)
    return tensors


def siglip_checkpoint(folder):
    def feed(at):
        return {f"{at}mlp.fc1": (HIDDEN, WIDTH), f"{at}mlp.fc2": (WIDTH, HIDDEN)}

    vision, text = "vision_model.", "text_model."
    layers = {
        f"{vision}embeddings.patch_embedding": (WIDTH, 3, 16, 16),
        f"{vision}post_layernorm": (WIDTH,),
        f"{vision}head.attention.out_proj": (WIDTH, WIDTH),
        f"{vision}head.layernorm": (WIDTH,),
        f"{text}final_layer_norm": (WIDTH,),
        f"{text}head": (WIDTH, WIDTH),
    } | feed(f"{vision}head.")
    for at in (f"{vision}encoder.layers.0.", f"{text}encoder.layers.0."):
        layers |= {f"{at}self_attn.{x}_proj": (WIDTH, WIDTH) for x in ("q", "k", "v", "out")}
        layers |= {f"{at}layer_norm{i}": (WIDTH,) for i in (1, 2)} | feed(at)
    arrays = {
        f"{vision}embeddings.position_embedding.weight": (4, WIDTH),
        f"{vision}head.probe": (1, 1, WIDTH),
        f"{vision}head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        f"{vision}head.attention.in_proj_bias": (3 * WIDTH,),
        f"{text}embeddings.position_embedding.weight": (POSITIONS, WIDTH),
        f"{text}embeddings.token_embedding.weight": (len(WORDS), WIDTH),
    }
    tower = {"num_hidden_layers": 1, "num_attention_heads": HEADS}
    files = {
        "config.json": {"model_type": "siglip", "vision_config": tower, "text_config": tower},
        "preprocessor_config.json": {"size": {"height": 32, "width": 32}},
        "tokenizer.json": _tokenizer(),
    }
    folder.mkdir(exist_ok=True)
    tensors = _drawn(np.random.default_rng(0), layers, arrays)
    _save(folder, tensors, files)
    return tensors


def sentences(count, seed=0, strays=0):
    """Texts of three words of one topic, ``strays`` of any and three fillers, and their topics."""
    rng, topics = np.random.default_rng(seed), np.resize(list(TOPICS), count)
    kinds = (([*TOPICS[t][1:]], 3) for t in topics)
    others = (FILLERS, 3), (WORDS[4 + len(FILLERS) :], strays)
    words = ([w for some, n in (kind, *others) for w in rng.choice(some, n)] for kind in kinds)
    return [" ".join(rng.permutation(own)) for own in words], topics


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
    tensors = _drawn(rng, shapes, tensors)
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
