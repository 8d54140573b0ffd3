"""Why a text got its label: its words, each member's vote and the nearest training cases."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from farz.arrays import Array, find, log_softmax
from farz.components.encoders.encoder import Encoder
from farz.components.heads.neighbours import Memory
from farz.data.examples import Dataset, read
from farz.data.texts import Texts
from farz.model.model import Model, Reading
from farz.text import template
from farz.text.normalising import mask, word_spans

_MOST_CHARACTERS = {False: 400_000, True: 60_000}
"""How much text one explanation may score in all, without and with an encoder."""


@dataclass(frozen=True)
class CaseTexts:
    """The training file, joined to a model's cases by content and so unaffected by the order of its rows."""

    texts: Texts
    keys: Array

    @classmethod
    def of(cls, model: Model, data: Dataset) -> "CaseTexts":
        return cls(data.texts, model.usable_part(data.texts).keys)

    def lookup(self, keys: Array) -> list[str | None]:
        return [mask(self.texts.text(row)) if row >= 0 else None for row in find(keys, self.keys).tolist()]


def explain(model: Model, text: str, cases: Any = None, similar: int = 5) -> dict[str, Any]:
    """With `cases`, the training file or frame, similar cases come with their text."""
    if cases is not None and not isinstance(cases, CaseTexts):
        cases = CaseTexts.of(model, read(cases, labelled=False))
    texts = Texts.parse([text])
    reading = model.read(texts)
    verdicts = model.decide(reading)
    chosen = int(verdicts.chosen[0])
    explanation = model.predictions(reading, verdicts, [0])[0].to_dict()
    if chosen < 0:
        return explanation | {"words": [], "members": [], "cases": []}
    return explanation | {
        "words": saliency(model, text, chosen),
        "members": _votes(model, reading, chosen),
        "cases": _similar(model, texts, cases, similar),
    }


def saliency(model: Model, text: str, target: int) -> list[dict[str, Any]]:
    """Each word with its place in the text as typed, and how far the log odds of `target` fall without it.

    Taking a word out and asking the whole model again works for every kind of member alike.
    """
    parts = template.spans(text)
    found: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for part in parts:
        for start, end, folded in word_spans(text[part]):
            found[folded].append((part.start + start, part.start + end))
    # In a text too long to try each word, neighbouring words are taken out together and share the weight.
    tries = max(8, _MOST_CHARACTERS[bool(model.recipe.encoders)] // max(len(text), 1))
    spans = list(found.values())
    groups = np.array_split(np.arange(len(spans)), max(1, min(len(spans), tries)))
    variants = [text]
    for group in groups:
        letters = list(text)
        for start, end in (span for word in group for span in spans[word]):
            letters[start:end] = " " * (end - start)
        variants.append("".join(letters))
    questions, answers = ([" ".join(variant[part].split()) for variant in variants] for part in parts)
    logits = log_softmax(model.read(Texts(questions, answers)).logits.astype(float))
    odds = logits[:, target] - np.logaddexp.reduce(np.delete(logits, target, axis=1), axis=1)
    words = [
        {"word": text[start:end], "start": start, "end": end, "weight": round(float(fall) / len(group), 4)}
        for group, fall in zip(groups, odds[0] - odds[1:], strict=True)
        for word in group
        for start, end in spans[word]
    ]
    return sorted(words, key=lambda word: -word["weight"])


def _votes(model: Model, reading: Reading, chosen: int) -> list[dict[str, Any]]:
    votes = []
    for name in model.recipe.voters:
        own = reading.scores[name][0]
        best = int(own.argmax()) if np.ptp(own) else None
        votes.append(
            {
                "member": name,
                "label": None if best is None else model.classes.labels[best],
                "name": None if best is None else model.classes.names[best],
                "agrees": best == chosen,
            }
        )
    return votes


def memory_of(model: Model) -> tuple[Any, Memory]:
    """The representation and the head that stand for the model's retrieval: an encoder's, where it has one."""
    memories = [
        (branch.representation, head)
        for branch in model.branches
        for head in branch.heads.values()
        if isinstance(head, Memory)
    ]
    return max(memories, key=lambda pair: isinstance(pair[0], Encoder))


def _similar(model: Model, texts: Texts, cases: CaseTexts | None, count: int) -> list[dict[str, Any]]:
    representation, memory = memory_of(model)
    numbers, similarity = memory.nearest(representation.vectors(model.usable_part(texts)), count)
    quoted = cases.lookup(model.cases.keys[numbers]) if cases else [None] * len(numbers)
    return [
        {
            "id": model.cases.ids[number],
            "label": model.classes.labels[model.cases.y[number]],
            "name": model.classes.names[model.cases.y[number]],
            "similarity": round(float(close), 4),
        }
        | ({"text": text} if cases else {})
        for number, close, text in zip(numbers.tolist(), similarity, quoted, strict=True)
        if close > 0
    ]
