"""Real vectors, by name. Each set is made on first use, and kept in benchmarks/.work.

They need Debian's dataset-fashion-mnist and wordnet-base, and three models from Hugging Face.
"""

import gzip
import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .workloads import WORK, WORKLOADS, generate

FASHION = Path(os.environ.get("KMEANS_FASHION", "/usr/share/datasets/fashion-mnist"))
WORDNET = Path(os.environ.get("KMEANS_WORDNET", "/usr/share/wordnet"))
QUERIES = 2000  # rows at the end of each set, which no fit sees


def images(count):
    files = (FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    parts = [gzip.decompress(file.read_bytes())[16:] for file in files]
    return np.frombuffer(b"".join(parts), np.uint8).reshape(-1, 784)[:count]


def patches(count, side=12):
    windows = np.lib.stride_tricks.sliding_window_view(
        images(60_000).reshape(-1, 28, 28), (side, side), axis=(1, 2)
    )
    places = np.random.default_rng(0).choice(np.prod(windows.shape[:3]), count, replace=False)
    return windows[np.unravel_index(places, windows.shape[:3])].reshape(count, -1)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def token_table(model, count):
    """Rows of a model's token embeddings, in a random order and at unit length."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as file:
        (name,) = (key for key in file.keys() if key.endswith("word_embeddings.weight"))  # noqa: SIM118
        table = file.get_tensor(name)
    return unit(table[np.random.default_rng(0).permutation(len(table))[:count]])


def sentences(count, batch=128):
    """WordNet's shortest definitions and examples of four words or more, by all-MiniLM-L6-v2."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    lines = [line for part in WORDNET.glob("data.*") for line in part.read_text().splitlines()]
    glosses = (line.partition(" | ")[2] for line in lines)
    texts = {text.strip(' "') for gloss in glosses for text in re.split(";", gloss)}
    fetch = partial(hf_hub_download, "Xenova/all-MiniLM-L6-v2")
    tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
    tokenizer.padding = None
    encode, texts = tokenizer.compile().encode, sorted(t for t in texts if len(t.split()) >= 4)
    ids = sorted((list(encode(text).ids) for text in texts), key=len)[:count]
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model, rows = onnxruntime.InferenceSession(fetch("onnx/model_quantized.onnx"), options), []
    for length in sorted(set(map(len, ids))):  # Equal lengths need no padding.
        alike = np.array([each for each in ids if len(each) == length])
        for part in np.array_split(alike, -(-len(alike) // batch)):
            feed = {"input_ids": part, "attention_mask": part * 0 + 1, "token_type_ids": part * 0}
            rows.append(model.run(None, feed)[0].mean(axis=1))
    return unit(np.random.default_rng(0).permutation(np.concatenate(rows)))


@dataclass(frozen=True)
class Vectors:
    rows: int
    k: int
    make: object  # from a count to that many rows


MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SETS = {
    "fashion": Vectors(60_000, 1000, images),
    "tokens": Vectors(125_000, 2048, partial(token_table, MULTILINGUAL)),
    "sentences": Vectors(100_000, 1024, sentences),
    "xlmr": Vectors(248_000, 8192, partial(token_table, "FacebookAI/xlm-roberta-base")),
    "patches": Vectors(2_000_000, 16_384, patches),
    "patches-tall": Vectors(500_000, 512, patches),
    "patches-small": Vectors(250_000, 2048, patches),
} | {
    name: Vectors(WORKLOADS[name].rows, WORKLOADS[name].k, partial(generate, name))
    for name in ("mid", "wide", "manyk")
}


def load(name):
    """A set's rows and its held-out queries, as float32."""
    path, count = WORK / f"vectors-{name}.npy", SETS[name].rows
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        np.save(path, SETS[name].make(count + QUERIES).astype(np.float32))
    rows = np.load(path)
    return rows[:count], rows[count:]
