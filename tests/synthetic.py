"""Made-up consultations whose difficulty is known: each class has its own words, among common ones and noise."""

import itertools

import numpy as np
import polars as pl

from farz.text import template

_draws = np.random.default_rng(0)
VOCABULARY = ["".join(word) for word in _draws.permutation(list(itertools.permutations("بتجدرسصطعفقلمن", 4)))[:260]]
COMMON, OWN = VOCABULARY[:60], 10


def consultations(sizes, seed=0, clarity=0.6, answers=False, first_class=0):
    """`clarity` is the share of a question's words that come from its own class."""
    draws = np.random.default_rng(seed)
    others = VOCABULARY[60 : 60 + OWN * (first_class + len(sizes))]

    def text(number, share):
        pools = [VOCABULARY[60 + OWN * number :][:OWN], others, COMMON]
        chosen = draws.choice(3, 8, p=[share, (1 - share) / 2, (1 - share) / 2])
        return " ".join(pools[pool][draws.integers(len(pools[pool]))] for pool in chosen)

    classes = draws.permutation(np.repeat(np.arange(len(sizes)), sizes)) + first_class
    texts = [
        template.join(text(one, clarity), text(one, clarity)) if answers else text(one, clarity) for one in classes
    ]
    return pl.DataFrame({"text": texts, "label": [f"c{one}" for one in classes]})


def saved(path, *arguments, **options):
    consultations(*arguments, **options).write_csv(path)
    return path


def tiny_bert(path, width=32, layers=2, words=VOCABULARY):
    """A random BERT in the papers' layout: vocab.txt, pytorch_model.bin and no stated maximum length."""
    import torch
    from transformers import BertConfig, BertModel

    path.mkdir(exist_ok=True)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "-", "السؤال", "الجواب", *words]
    (path / "vocab.txt").write_text("\n".join(vocabulary), "utf-8")
    (path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    torch.manual_seed(0)
    sizes = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(vocabulary), max_position_embeddings=48, initializer_range=0.1, **sizes)
    config.save_pretrained(path)
    torch.save(BertModel(config).state_dict(), path / "pytorch_model.bin")
    return path
