"""Rows a second in fine-tuning: farz against a stock Trainer script that pads to the maximum length.

Both tune all of MiniLM but its embeddings, with dropout, in batches of 16, on the same rows, up to 256 tokens.
"""

import time
from tempfile import TemporaryDirectory

import numpy as np
import torch
from common import MINILM, parser, table
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

from farz.components.encoders.encoder import Reader
from farz.components.encoders.torch_network import resolve
from farz.components.finetuning.batching import batches
from farz.components.finetuning.learner import Learner
from farz.data.examples import read
from farz.data.texts import Texts
from farz.recipes.settings import Tuned

ROWS, BATCH, TOKENS = 64, 16, 256


def stock(texts: Texts, y: np.ndarray) -> float:
    model = AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=int(y.max()) + 1)
    model.base_model.embeddings.requires_grad_(False)
    encoded = AutoTokenizer.from_pretrained(MINILM)(
        list(map(texts.text, range(len(y)))), padding="max_length", truncation=True, max_length=TOKENS
    )
    rows = [{key: values[row] for key, values in encoded.items()} | {"labels": int(y[row])} for row in range(len(y))]
    with TemporaryDirectory() as folder:
        options = TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            save_strategy="no",
            use_cpu=True,
            disable_tqdm=True,
        )
        return Trainer(model, options, train_dataset=rows).train().metrics["train_samples_per_second"]


def ours(texts: Texts, y: np.ndarray, arithmetic: str) -> float:
    settings, tokenizer = resolve(
        Tuned(encoder=MINILM, freeze_embeddings=True, max_tokens=TOKENS, arithmetic=arithmetic)
    )
    rows, learner = Reader(tokenizer, settings, True).read(texts), Learner(settings, np.bincount(y), ROWS // BATCH, 0)
    started = time.monotonic()
    for step, batch in enumerate(batches(np.array([len(row.ids) for row in rows]), BATCH, np.random.default_rng(0))):
        learner.step(step, [rows[at] for at in batch], y[batch], 0)
    return len(y) / (time.monotonic() - started)


if __name__ == "__main__":
    data = read(parser(__doc__).parse_args().data / "triage/train.csv").take(np.arange(ROWS))
    y = np.unique(data.labels, return_inverse=True)[1]
    rates = {"stock Trainer, fp32": stock(data.texts, y)} | {
        f"farz, {how}": ours(data.texts, y, how) for how in ("fp32", "auto")
    }
    header = [f"{torch.get_num_threads()} threads", "rows a second", "ratio"]
    table(header, ([name, f"{rate:.1f}", f"{rate / rates['stock Trainer, fp32']:.1f}"] for name, rate in rates.items()))
