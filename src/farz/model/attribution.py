"""Share a label's probability among the words of a text.

Taking out one word at a time fails where words back each other up: none is missed, and a weak one only seems to dilute
the others. A Shapley value also asks what a word adds when others are gone. It needs only the model's output, so it
works for every kind of member alike.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array
from farz.data.texts import Texts
from farz.metrics.shapley import shapley_values
from farz.model.model import Model
from farz.model.prediction import DECIMALS
from farz.probabilities import softmax
from farz.results import Record
from farz.text import template

_MAX_CHARACTERS, _MAX_CHARACTERS_IF_HEAVY = 800_000, 60_000
"""How long all the variants of one text may be before words are taken out, without and with an encoder."""
_MIN_VARIANTS, _MAX_VARIANTS = 16, 1024
_VARIANTS_PER_PLAYER = 4
"""With fewer, neighbouring words are taken out together and share their weight."""
_SPACES = re.compile(r"[^\S\n]+")
"""Line breaks stay, since they end a denial."""
Span = tuple[int, int]


@dataclass(frozen=True)
class WordWeight(Record):
    word: str
    start: int
    end: int
    weight: float
    """The word's share of the label's probability. It is negative for a word that speaks against the label.
    A word that is repeated has its whole share at each of its places."""


def word_weights(model: Model, row: Texts, target: int, typed: str) -> list[WordWeight]:
    """Each word with its place in the row's text as `typed`, and what it adds for `target`. The largest come first."""
    sections = template.spans(typed)
    spans_by_word: defaultdict[str, list[Span]] = defaultdict(list)
    for section in sections:
        for start, end, folded in model.normaliser.word_spans(typed[section]):
            spans_by_word[folded].append((section.start + start, section.start + end))
    words = list(spans_by_word.values())
    if not words:
        return []

    max_characters = _MAX_CHARACTERS_IF_HEAVY if model.recipe.is_heavy else _MAX_CHARACTERS
    budget = int(np.clip(max_characters // len(typed), _MIN_VARIANTS, _MAX_VARIANTS))
    players = np.array_split(np.arange(len(words)), min(len(words), budget // _VARIANTS_PER_PLAYER))
    player_of_letter = np.full(len(typed), len(players))  # what is in no word always stays
    for player, group in enumerate(players):
        for start, end in (span for word in group for span in words[word]):
            player_of_letter[start:end] = player
    letters = np.frombuffer(typed.encode("utf-32-le", "replace"), np.uint32)

    def contexts(count: int) -> Mapping[str, Array]:
        return row.take(np.zeros(count, int)).context

    def probability_with(coalitions: Array) -> Array:
        variants = [np.where(np.r_[kept, True][player_of_letter], letters, ord(" ")) for kept in coalitions]
        texts = [variant.astype(np.uint32).tobytes().decode("utf-32-le") for variant in variants]
        questions, answers = ([_SPACES.sub(" ", text[section]).strip() for text in texts] for section in sections)
        output = model.output(Texts(questions, answers, contexts(len(texts))))
        return softmax(output.logits.astype(float))[:, target]

    sizes = [len(group) for group in players]
    weights = np.repeat(shapley_values(probability_with, len(players), budget) / sizes, sizes).round(DECIMALS) + 0.0
    # A word that gives the label by itself can dilute stronger ones. It is then no evidence against the label.
    against = np.argsort(weights)[: min((weights < 0).sum(), budget)]
    alone = Texts([typed[slice(*words[word][0])] for word in against], [""] * len(against), contexts(len(against)))
    weights[against[model.classify_texts(alone).predicted == target]] = 0
    weighted = [
        WordWeight(typed[start:end], start, end, weight)
        for spans, weight in zip(words, weights.tolist(), strict=True)
        for start, end in spans
    ]
    return sorted(weighted, key=lambda word: -word.weight)
