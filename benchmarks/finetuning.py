"""Rows a second in fine-tuning: farz against a stock Trainer script that pads to the maximum length.

Both tune all of MiniLM but its embeddings, with dropout, in batches of 16, on the same rows, up to 256 tokens.
"""

import time
from tempfile import TemporaryDirectory

import numpy as np
import torch
from common import MINILM, parser, table
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

from farz.components.encoders.settings import TunedSettings
from farz.components.encoders.tokenizer import Tokenizer, token_lengths
from farz.components.encoders.torch_network import tokenizer_definition
from farz.components.finetuning.batching import batches
from farz.components.finetuning.learner import Learner
from farz.data.loading import load_examples
from farz.data.targets import Labelled
from farz.data.texts import Texts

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
    settings = TunedSettings(encoder=MINILM, freeze_embeddings=True, max_tokens=TOKENS, arithmetic=arithmetic)
    rows = Tokenizer(tokenizer_definition(MINILM), settings, uses_template=True).tokenize(texts)
    learner = Learner(settings, np.bincount(y), ROWS // BATCH, 0)
    started = time.monotonic()
    for step, batch in enumerate(batches(token_lengths(rows), BATCH, np.random.default_rng(0))):
        learner.step(step, [rows[at] for at in batch], y[batch])
    return len(y) / (time.monotonic() - started)


if __name__ == "__main__":
    data = load_examples(parser(__doc__).parse_args().data / "triage/train.csv").take(np.arange(ROWS))
    y = Labelled.of(data).targets.first
    rates = {"stock Trainer, fp32": stock(data.texts, y)} | {
        f"farz, {how}": ours(data.texts, y, how) for how in ("fp32", "auto")
    }
    header = [f"{torch.get_num_threads()} threads", "rows a second", "ratio"]
    table(header, ([name, f"{rate:.1f}", f"{rate / rates['stock Trainer, fp32']:.1f}"] for name, rate in rates.items()))
