"""Scores on the kinds of text that MetaSwarm blames for its errors."""

import re
from collections import Counter
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.auditing.evidence import Evidence
from farz.components.encoders.encoder import Encoder
from farz.metrics import scores
from farz.model.model import Model
from farz.text.normalising import clean, fold

# A model-written list of frequent words that Standard Arabic lacks: Egyptian, Levantine, Gulf, Iraqi and Maghrebi.
_DIALECT = frozenset(
    fold(
        "مش مفيش عايز عايزة عاوز عاوزة ازاي ليه ده دا دي دلوقتي كده عشان علشان برضه لسه اوي ايش شو بدي هيك كتير ليش "
        "هاد هاي منيح هلق قديش وين وش شلون ابغى وايد مو شنو اكو ماكو كلش واش بزاف ديال كيفاش علاش برشا شوية"
    ).split()
)
_LATIN = re.compile(r"(?<![\[a-z])[a-z]{2,}", re.IGNORECASE)  # not the [phone] that masking leaves
_ARABIC = re.compile("[\u0621-\u06d3]+")
_ARABIZI = re.compile(
    r"\b(?:[37][aeiou][a-z]{2,}|[a-z]+[23579][aeiou][a-z]*|[a-z]+[aeiou][2379][a-z]*)\b", re.IGNORECASE
)
ANSWERS_CUT = "The same rows, answers cut off"
_UNKNOWN_SHARE, _TOKENS_PER_WORD = 0.25, 2.5


def _rarer_spellings(words: list[set[str]]) -> Array:
    """Whether each text spells a word in a way that most of this file does not, by hamza, ya or ta marbuta."""
    uses = Counter(word for own in words for word in own)
    ranked = [word for word, _ in uses.most_common()]
    usual: dict[str, str] = {}
    rarer = {
        word
        for word, form in zip(ranked, fold("\n".join(ranked)).split("\n"), strict=True)
        if usual.setdefault(form, word) != word
    }
    return np.array([not rarer.isdisjoint(own) for own in words])


def kinds(model: Model, evidence: Evidence) -> dict[str, Array]:
    texts = evidence.data.texts
    cleaned = [clean(f"{question} {answer}") for question, answer in zip(texts.questions, texts.answers, strict=True)]
    words, lengths = [set(_ARABIC.findall(text)) for text in cleaned], texts.word_counts
    typed = list(set().union(*words))
    markers = {word for word, form in zip(typed, fold("\n".join(typed)).split("\n"), strict=False) if form in _DIALECT}
    short, long = np.quantile(lengths, [0.25, 0.75]).astype(int)
    found = {
        "Latin script mixed in": np.array(
            [bool(own and _LATIN.search(text)) for own, text in zip(words, cleaned, strict=True)]
        ),
        "Arabizi": np.array([bool(_ARABIZI.search(text)) for text in cleaned]),
        "Dialect markers": np.array([not markers.isdisjoint(own) for own in words]),
        "Ambiguous spellings": _rarer_spellings(words),
        f"Over {_UNKNOWN_SHARE:.0%} unknown words": evidence.known_words < 1 - _UNKNOWN_SHARE,
        f"Short (up to {short} words)": lengths <= short,
        f"Long (over {long} words)": lengths > long,
        "With an answer": texts.has_answer,
        "Without an answer": ~texts.has_answer,
    }
    for encoder in [branch.representation for branch in model.branches if isinstance(branch.representation, Encoder)][
        :1
    ]:
        pieces = encoder.reader.untruncated_lengths(texts)
        found[f"Heavily split (over {_TOKENS_PER_WORD} tokens a word)"] = pieces - 2 > _TOKENS_PER_WORD * lengths
        found["Truncated"] = pieces > encoder.settings.max_tokens
    return found


def score(name: str, y: Array, chosen: Array, classes: int, others_right: Array) -> dict[str, Any]:
    if not len(y):
        return {"slice": name, "rows": 0}
    hits = int((y == chosen).sum())
    samples = np.nanmean(scores.resampled_f1(y, chosen[None], classes, 300), axis=(1, 2))
    return {
        "slice": name,
        "rows": len(y),
        "accuracy": hits / len(y),
        "accuracy_interval": scores.share_interval(hits, len(y)),
        "macro_f1": scores.macro_f1(y, chosen),
        "macro_f1_interval": scores.interval(samples),
        "accuracy_elsewhere": scores.mean(others_right),
    }


def measure(model: Model, evidence: Evidence, bare: Evidence | None) -> list[dict[str, Any]]:
    """`bare` is the same file with its answers cut off."""
    y, chosen, count = evidence.y, evidence.verdicts.chosen, len(evidence.classes)
    found = [
        score(name, y[inside], chosen[inside], count, evidence.right[~inside])
        for name, inside in kinds(model, evidence).items()
    ]
    if bare is not None:
        found.append(score(ANSWERS_CUT, bare.y, bare.verdicts.chosen, count, evidence.right))
    return found
