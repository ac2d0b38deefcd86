"""A text tower with its own tokenizer, prefix and pooling."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import max_dim, min_dim

from gsjax.errors import UserError
from gsjax.files import read_json
from gsjax.models.inference import OnDevices
from gsjax.models.pretrained.families import FOR_TEXT
from gsjax.models.pretrained.hub import ENGLISH_DIGEST, Source
from gsjax.models.pretrained.packing import TOKENS_PER_SLOT, pack, plan_calls
from gsjax.models.pretrained.text import Packed, Pooling, TextTower
from gsjax.models.pretrained.weights import find_family, load_variables

MAX_WINDOWS = 8
"""Of a text that is longer than this many of the encoder's lengths, evenly spaced ones are read."""

_LONGEST = 512  # Attention is quadratic, so even a model that reads more gets windows.
_SIGNS_PER_TOKEN = 16  # Hardly any text has more.
_TOKENIZED_AT_ONCE = 256
_PADDING: dict[str, Any] = {
    "strategy": "BatchLongest",
    "direction": "Right",
    "pad_to_multiple_of": None,
}
_PADDING |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
_POOLINGS: dict[str, Pooling] = {
    "mean": "mean",
    "mean_tokens": "mean",
    "cls": "first",
    "cls_token": "first",
}


class Habits(NamedTuple):
    """How a model is meant to be used."""

    pooling: Pooling
    prefix: str
    length: int
    lowercase: bool


def habits_of(source: Source) -> Habits:
    """What the files of sentence-transformers say. A model without them gets a mean."""
    if source.json("config.json")["model_type"] == "siglip":
        return Habits("last", "", _LONGEST, False)
    pooling: Pooling = "mean"
    for module in source.json("modules.json"):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            pooling = _pooling(source, source.json(f"{module['path']}/config.json"))
        elif kind not in ("Transformer", "Normalize"):
            raise UserError(f"cannot run the backbone {source.name}: it has a {kind} module")
    prompts = source.json("config_sentence_transformers.json")
    prefix = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")
    is_e5 = source.digest == ENGLISH_DIGEST or re.search(r"\be5-(small|base|large)", source.name)
    if is_e5 and not prefix:  # Only its card says so.
        prefix = "query: "
    limits = source.json("sentence_bert_config.json")
    length = limits.get("max_seq_length")
    length = length or source.json("tokenizer_config.json").get("model_max_length", _LONGEST)
    return Habits(pooling, prefix, int(min(length, _LONGEST)), limits.get("do_lower_case", False))


def _pooling(source: Source, config: dict[str, Any]) -> Pooling:
    modes = [name.removeprefix("pooling_mode_") for name, is_on in config.items() if is_on is True]
    modes = [mode for mode in modes if mode != "include_prompt"]
    mode = str(config.get("pooling_mode") or " and ".join(modes))
    if mode not in _POOLINGS:
        raise UserError(f"cannot run the backbone {source.name}: it pools by {mode}")
    return _POOLINGS[mode]


def _tokenizer_parts(source: Source) -> dict[str, Any]:
    """The model's tokenizer, which neither cuts nor pads."""
    return read_json(source.path("tokenizer.json")) | {"truncation": None, "padding": None}


def _tokenizer(parts: dict[str, Any]) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(json.dumps(parts))
    # Version 1 needs this step, and transformers still holds its users below that.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _thinned(text: str, most: int) -> str:
    """Evenly spaced parts of a text that has over ``most`` signs, since few would be read."""
    if len(text) <= most:
        return text
    size = most // MAX_WINDOWS
    starts = np.linspace(0, len(text) - size, MAX_WINDOWS).astype(int)
    return " ".join(text[at : at + size] for at in starts)


def _spans(length: Any, room: int, numbers: Any) -> tuple[Any, Any, Any]:
    """How many windows a text of this length has, their size, and where some of them start."""
    count = ((length + room - 1) // room).clip(1, MAX_WINDOWS)
    size = ((length + count - 1) // count).clip(max=room)
    return count, size, numbers * (length - size) // (count - 1).clip(min=1)


def text_digest(source: Source) -> str:
    """Identifies all that a model's features depend on. An unsupported one is refused."""
    find_family(source, FOR_TEXT, "text")
    habits, vocabulary = habits_of(source), source.digest_of("tokenizer.json")
    return hashlib.sha256(f"{tuple(habits)}{vocabulary}{source.digest}".encode()).hexdigest()


class TextEncoder:
    """Maps texts to vectors of length 1 and of the dimension ``width``."""

    def __init__(self, source: Source, rounded: bool) -> None:
        """Loads the model, whose products may be ``rounded`` to bfloat16."""
        family = find_family(source, FOR_TEXT, "text")
        self._source, self._tokenizer = source, _tokenizer(_tokenizer_parts(source))
        variables = load_variables(source, family, rounded)
        params = variables["params"]
        positions, self.width = params["positions"].shape
        if "head" in params:
            self.width = len(params["head"]["bias"])
        habits = habits_of(source)
        self._habits = habits._replace(length=min(habits.length, positions))

        bare, marked = (next(self._encode(["a"], marks)) for marks in (False, True))
        start = next(i for i in range(len(marked)) if marked[i : i + len(bare)] == bare)
        self._opening, self._closing = marked[:start], marked[start + len(bare) :]
        self._model = model = TextTower(family.design, self._habits.pooling)

        def forward(variables: Any, packed: Packed) -> Any:
            return model.apply(variables, packed, packed.tokens.shape[1] // TOKENS_PER_SLOT)

        self._forward = OnDevices(jax.jit(forward), variables)

    @property
    def most_signs(self) -> int:
        """Of a longer text, only evenly spaced parts of this length in all are tokenized."""
        return MAX_WINDOWS * self._habits.length * _SIGNS_PER_TOKEN

    def _encode(self, texts: Sequence[str], marks: bool) -> Iterator[list[int]]:
        for start in range(0, len(texts), _TOKENIZED_AT_ONCE):
            some = texts[start : start + _TOKENIZED_AT_ONCE]
            yield from (x.ids for x in self._tokenizer.encode_batch(some, add_special_tokens=marks))

    def windows(self, texts: Sequence[str]) -> Iterator[list[list[int]]]:
        """For each text, the tokens of the parts that are encoded; one part if it fits."""
        habits = self._habits
        room = habits.length - len(self._opening) - len(self._closing)
        # A lone surrogate, as Python makes of broken bytes, would stop the tokenizer.
        texts = [
            _thinned(text, self.most_signs).encode(errors="replace").decode() for text in texts
        ]
        texts = [habits.prefix + (text.lower() if habits.lowercase else text) for text in texts]
        for ids in self._encode(texts, marks=False):
            starts, size = [0], len(ids)
            if size > room:
                count, size, starts = _spans(np.array(size), room, np.arange(MAX_WINDOWS))
                starts = starts[:count]
            parts = [self._opening + ids[at : at + size] + self._closing for at in starts]
            if habits.pooling == "last":  # SigLIP was trained on texts that fill every place.
                parts = [part + part[-1:] * (habits.length - len(part)) for part in parts]
            yield parts

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """``(n, d)`` features. A long text gets the mean of its parts'."""
        parts = list(self.windows(texts))
        windows = [window for own in parts for window in own]
        features = np.zeros((len(texts), self.width), np.float32)
        owners = np.repeat(np.arange(len(texts)), [len(own) for own in parts])
        np.add.at(features, owners, self._of_windows(windows))
        return features / np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-12)

    def _of_windows(self, windows: list[list[int]]) -> np.ndarray:
        calls = list(plan_calls([len(window) for window in windows]))
        features = np.zeros((len(windows), self.width), np.float32)
        outputs = self._forward.map(pack(windows, rows, shape) for rows, shape in calls)
        for (rows, _), output in zip(calls, outputs, strict=True):
            for places, row in zip(rows, output, strict=False):
                features[places] = row[: len(places)]
        return features

    def tokenizer_file(self) -> str:
        """A ``tokenizer.json`` that adds the prefix and pads, and so feeds ``traced``."""
        parts = _tokenizer_parts(self._source)
        steps: list[Any] = [{"type": "Strip", "strip_left": True, "strip_right": True}]
        if self._habits.lowercase:
            steps.append({"type": "Lowercase"})
        if self._habits.prefix:
            steps.append({"type": "Prepend", "prepend": self._habits.prefix})
        if parts["normalizer"]:
            steps.append(parts["normalizer"])
        normalizer = {"type": "Sequence", "normalizers": steps}
        return json.dumps(parts | {"normalizer": normalizer, "padding": _PADDING})

    def traced(self, ids: Array, mask: Array) -> Array:
        """``(n, d)`` features in JAX for ``(n, t)`` tokens of any length; zeros for no text."""
        (n, t), habits, opening = ids.shape, self._habits, len(self._opening)
        marks = opening + len(self._closing)
        room = habits.length - marks
        most = min_dim(max_dim((t + room - 1 - marks) // room, 1), MAX_WINDOWS)
        width = habits.length if habits.pooling == "last" else min_dim(t, habits.length)
        numbers, places = jnp.arange(most)[None, :, None], jnp.arange(width)[None, None]
        length = mask.sum(1)[:, None, None] - marks
        count, size, starts = _spans(length, room, numbers)

        # A window is the opening, a run of the text's tokens, and the closing, which then repeats.
        skipped = jnp.where(places < opening + size, starts, length - size)
        sources = jnp.minimum(places + (places >= opening) * skipped, length + marks - 1)
        tokens = jnp.take_along_axis(ids, sources.reshape(n, -1), 1, mode="promise_in_bounds")
        is_read = (places < size + marks) | (habits.pooling == "last")
        parts = tokens.reshape(sources.shape), places, jnp.where(is_read, 0, -1)
        packed = Packed(*(x.reshape(-1, width) for x in jnp.broadcast_arrays(*parts)))
        windows: Any = self._model.apply(self._forward.variables, packed, 1)
        is_used = (numbers < count) & (length > 0)
        features = jnp.sum(is_used * windows.reshape(n, most, -1), 1)
        return features / jnp.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-12)
