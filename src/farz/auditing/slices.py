"""Scores on the kinds of text that MetaSwarm blames for its errors."""

import re
from collections import Counter

import numpy as np

from farz.arrays import Array
from farz.auditing.results import ScoredSlice, Slice
from farz.auditing.scoring import AuditedRows
from farz.components.capabilities import SupportsTokenCounts
from farz.components.representations.ngrams import KNOWN_WORDS
from farz.metrics.intervals import macro_f1_interval, share_interval
from farz.metrics.scores import macro_f1, mean_or_none
from farz.model.model import Model
from farz.text.folding import fold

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
TRUNCATED = "Truncated"
_UNKNOWN_SHARE, _TOKENS_PER_WORD = 0.25, 2.5
"""From here on, a text counts as full of unknown words, or as heavily split."""


def score_slices(model: Model, audited: AuditedRows, bare: AuditedRows | None) -> list[Slice]:
    """`bare` is the same file with its answers cut off."""
    y, predicted = audited.y, audited.predicted
    slices = [
        _score(name, y[inside], predicted[inside], audited.correct[~inside])
        for name, inside in _kinds_of_text(model, audited).items()
    ]
    if bare is not None:
        slices.append(_score(ANSWERS_CUT, bare.y, bare.predicted, audited.correct))
    return slices


def _score(name: str, y: Array, predicted: Array, correct_elsewhere: Array) -> Slice:
    if not len(y):
        return Slice(name, 0)
    hits = int((y == predicted).sum())
    return ScoredSlice(
        name,
        len(y),
        accuracy=hits / len(y),
        accuracy_interval=share_interval(hits, len(y)),
        macro_f1=macro_f1(y, predicted),
        macro_f1_interval=macro_f1_interval(y, predicted[None]),
        accuracy_elsewhere=mean_or_none(correct_elsewhere),
    )


def _kinds_of_text(model: Model, audited: AuditedRows) -> dict[str, Array]:
    """For each slice, whether each row is in it."""
    texts = audited.examples.texts
    pairs = zip(texts.questions, texts.answers, strict=True)
    cleaned = [texts.normaliser.clean(f"{question} {answer}") for question, answer in pairs]
    arabic_words = [set(_ARABIC.findall(text)) for text in cleaned]
    uses = Counter(word for words in arabic_words for word in words)
    commonest_first = [word for word, _ in uses.most_common()]
    folded = dict(zip(commonest_first, fold("\n".join(commonest_first)).split("\n"), strict=False))

    def has_any(wanted: set[str]) -> Array:
        return np.array([not wanted.isdisjoint(words) for words in arabic_words])

    has_latin = np.array([bool(_LATIN.search(text)) for text in cleaned])
    kinds = {
        "Latin script mixed in": has_latin & has_any(set(uses)),
        "Arabizi": np.array([bool(_ARABIZI.search(text)) for text in cleaned]),
        "Dialect markers": has_any({word for word, form in folded.items() if form in _DIALECT}),
        "Ambiguous spellings": has_any(_rarer_spellings(folded)),
    }
    if KNOWN_WORDS.name in audited.out_of_scope:
        kinds[f"Over {_UNKNOWN_SHARE:.0%} unknown words"] = audited.out_of_scope[KNOWN_WORDS.name] < 1 - _UNKNOWN_SHARE
    lengths = texts.word_counts
    short, long = np.quantile(lengths, [0.25, 0.75]).astype(int)
    kinds |= {
        f"Short (up to {short} words)": lengths <= short,
        f"Long (over {long} words)": lengths > long,
        "With an answer": texts.has_answer,
        "Without an answer": ~texts.has_answer,
    }
    if tokenised := next(model.ensemble.representations_with(SupportsTokenCounts), None):
        n_tokens, is_truncated = tokenised.token_counts(texts)
        kinds[f"Heavily split (over {_TOKENS_PER_WORD} tokens a word)"] = n_tokens > _TOKENS_PER_WORD * lengths
        kinds[TRUNCATED] = is_truncated
    return kinds


def _rarer_spellings(folded: dict[str, str]) -> set[str]:
    """The words that the file mostly spells otherwise. `folded` lists the commonest words first."""
    usual_spelling: dict[str, str] = {}
    return {word for word, form in folded.items() if usual_spelling.setdefault(form, word) != word}
