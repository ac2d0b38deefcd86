"""Items a second of pretrained encoders, beside PyTorch and ONNX Runtime, and their agreement.

python benchmarks/encoders.py MODEL [MODEL ...] [--texts FILE.csv ...]

A model is a hub name or a folder. The peers get batches of 32 texts sorted by their number of
tokens, or of 4 images. Agreement is the least cosine with PyTorch's float32 features.
"""

import argparse
import copy
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer

from gsjax import cli
from gsjax.hardware import multiplies_bfloat16
from gsjax.models.pretrained.families import FOR_IMAGES
from gsjax.models.pretrained.hub import Source
from gsjax.models.pretrained.image_encoder import ImageEncoder
from gsjax.models.pretrained.text_encoder import TextEncoder, habits_of

ROUNDS = 3


class Pooled(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, mask=None):
        if mask is None:
            return self.model(pixel_values=x.to(self.model.dtype)).pooler_output.float()
        tokens = self.model(input_ids=x, attention_mask=mask).last_hidden_state.float()
        return (tokens * mask[..., None]).sum(1)


def runners(model, example):
    """Functions from a batch's arrays to its features, by the peer's name."""
    exact = Pooled(model).eval()
    rounded = copy.deepcopy(exact).to(torch.bfloat16)
    names = ["x", "mask"][: len(example)]
    free = {name: {0: "n", 1: "t"} for name in names} if len(names) > 1 else None
    with tempfile.TemporaryDirectory() as folder:
        path, tensors = Path(folder, "model.onnx"), tuple(map(torch.tensor, example))
        torch.onnx.export(exact, tensors, path, input_names=names, dynamic_axes=free, dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def in_torch(module):
        return torch.inference_mode()(lambda batch: module(*map(torch.tensor, batch)).numpy())

    return {
        "PyTorch float32": in_torch(exact),
        "PyTorch bfloat16": in_torch(rounded),
        "ONNX Runtime": lambda batch: session.run(None, dict(zip(names, batch, strict=True)))[0],
    }


def on_texts(source, texts):
    tokenizer, prefix = AutoTokenizer.from_pretrained(source.name), habits_of(source).prefix

    def batches():
        ids = tokenizer([prefix + text for text in texts])["input_ids"]
        order = np.argsort([len(one) for one in ids])
        for places in np.split(order, range(32, len(order), 32)):
            padded = tokenizer.pad({"input_ids": [ids[i] for i in places]}, return_tensors="np")
            yield places, (padded["input_ids"], padded["attention_mask"])

    ours = TextEncoder(source, multiplies_bfloat16())
    return lambda: ours(texts), batches, AutoModel.from_pretrained(source.name)


def on_images(source, images):
    ours = ImageEncoder(source, 224, 0, multiplies_bfloat16())

    def batches():
        for places in np.split(np.arange(len(images)), len(images) // 4):
            x = (images[places] / np.float32(255) - ours.model.mean) / ours.model.deviation
            yield places, (np.ascontiguousarray(x.transpose(0, 3, 1, 2), np.float32),)

    model = AutoModel.from_pretrained(source.name)
    return lambda: ours(images), batches, getattr(model, "vision_model", model)


def race(title, ours, batches, model):
    def whole(runner):
        places, parts = zip(*((at, runner(batch)) for at, batch in batches()), strict=True)
        return np.concatenate(parts)[np.argsort(np.concatenate(places))]

    peers = runners(model, next(batches())[1])
    calls = {"gsjax": ours} | {name: lambda run=run: whole(run) for name, run in peers.items()}
    features, seconds = {"gsjax": ours()}, {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            if seconds[name] and seconds[name][0] > 3 * seconds["gsjax"][0]:
                continue  # Without the instructions, bfloat16 is far behind.
            start = time.perf_counter()
            features[name] = call()
            seconds[name].append(time.perf_counter() - start)
    rates = {name: len(features[name]) / np.median(times) for name, times in seconds.items()}
    ratio = rates["gsjax"] / max(rates[name] for name in peers)
    cosines = (normalize(features["gsjax"]) * normalize(features["PyTorch float32"])).sum(1)
    cells = " | ".join(f"{rate:.1f}" for rate in rates.values())
    print(f"| {title} | {cells} | {ratio:.2f}× | {cosines.min():.5f} |", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="+")
    parser.add_argument("--texts", type=Path, nargs="+", default=[], help="with a column `text`")
    flags = parser.parse_args()
    cli.tune_process()
    print(
        "| Encoder | gsjax | PyTorch float32 | PyTorch bfloat16 | ONNX Runtime | Ratio | Cosine |"
    )
    print("|---" * 7 + "|")
    for source in map(Source.named, flags.models):
        title = source.name.rpartition("/")[2]
        if source.json("config.json")["model_type"] in FOR_IMAGES:
            images = np.random.default_rng(0).integers(256, size=(16, 224, 224, 3), dtype=np.uint8)
            race(title, *on_images(source, images))
            continue
        for path in flags.texts:
            texts = pd.read_csv(path)["text"].str[:500]
            texts = texts[texts.str.len().cumsum() < 40_000].tolist()
            race(f"{title}, {path.name.split('.')[0]}", *on_texts(source, texts))


if __name__ == "__main__":
    main()
