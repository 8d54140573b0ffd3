"""The parts of an audit that look inside the model: word saliency, attention and the map of its vectors."""

import warnings
from typing import Any

import numpy as np

from farz.arrays import Array
from farz.auditing.evidence import Evidence
from farz.components.encoders.encoder import Encoder
from farz.components.heads.neighbours import fair_share
from farz.data.texts import Texts
from farz.model.explanation import memory_of, saliency
from farz.model.model import Model
from farz.text.normalising import mask

_MAP_POINTS, _FEWEST_POINTS = 2500, 10
_EXAMPLE_WORDS = 90


def quote(texts: Texts, row: int, most: int = 300) -> str:
    """A consultation on one line, with its contact details masked."""
    text = " ".join(mask(" | الجواب: ".join(filter(None, [texts.questions[row], texts.answers[row]]))).split())
    return text if len(text) <= most else text[:most].rsplit(" ", 1)[0] + " …"


def _marked(text: str, spans: list[tuple[int, int, float]]) -> list[tuple[str, float]]:
    """The text in pieces, each with a weight from -1 to 1."""
    top = max((abs(weight) for _, _, weight in spans), default=0) or 1
    pieces, done = [], 0
    for start, end, weight in sorted(spans):
        pieces += [(text[done:start], 0.0), (text[start:end], round(weight / top, 2))]
        done = end
    return [piece for piece in [*pieces, (text[done:], 0.0)] if piece[0]]


def _words(model: Model, text: str, chosen: int | None = None) -> dict[str, Any]:
    """Saliency towards a class: by default, the model's own choice."""
    chosen = int(model.assess(Texts.parse([text])).chosen[0]) if chosen is None else chosen
    spans = [(word["start"], word["end"], word["weight"]) for word in saliency(model, text, chosen)]
    return {"predicted": model.classes.title(chosen), "pieces": _marked(text, spans)}


def _attention(model: Model, texts: Texts) -> list[tuple[str, float]] | None:
    for branch in model.branches:
        if isinstance(encoder := branch.representation, Encoder) and hasattr(encoder.network, "attention"):
            (given,) = encoder.reader.inputs(texts)
            parts = [given] if isinstance(given, str) else list(given)
            encoded, pieces = encoder.reader.tokenizer.encode_batch([given])[0], []
            weights = encoder.network.attention(encoder.reader.read(texts)[0])
            for number, part in enumerate(parts):
                tokens = [
                    (end, weight)
                    for (_, end), weight, own in zip(encoded.offsets, weights, encoded.sequence_ids, strict=True)
                    if own == number
                ]
                start = 0
                for word in part.split():  # a word gets the attention of all its tokens
                    start = part.index(word, start) + len(word)
                    pieces.append(
                        (word + " ", float(sum(weight for end, weight in tokens if start - len(word) < end <= start)))
                    )
            top = max(weight for _, weight in pieces) or 1
            return [(word, round(weight / top, 2)) for word, weight in pieces]
    return None


def words_behind(model: Model, evidence: Evidence, other: Model | None) -> list[dict[str, Any]]:
    """Saliency for the three surest mistakes and for a right answer in each of the three smallest classes."""
    texts, sizes = evidence.data.texts, np.bincount(evidence.y)
    order = np.lexsort((-evidence.verdicts.confidence, texts.word_counts > _EXAMPLE_WORDS))
    wrong, right = order[~evidence.right[order]], order[evidence.right[order]]
    firsts = right[np.unique(evidence.y[right], return_index=True)[1]]
    found = []
    for row in [*wrong[:3], *firsts[np.argsort(sizes[evidence.y[firsts]], kind="stable")][:3]]:
        one = Texts([mask(texts.questions[row])[:2000]], [mask(texts.answers[row])[:2000]])
        found.append(
            {
                "id": evidence.data.ids[row],
                "label": evidence.classes.title(evidence.y[row]),
                "scored_as": evidence.classes.title(evidence.verdicts.chosen[row]),
                "saliency": _words(model, one.text(0), int(evidence.verdicts.chosen[row])),
                "other_saliency": other and _words(other, one.text(0)),
                "attention": _attention(model, one),
            }
        )
    return found


def vector_map(model: Model, evidence: Evidence) -> tuple[Array, Array] | None:
    """A sample of the rows that spares the small classes, and their places in two dimensions."""
    if len(evidence.y) < _FEWEST_POINTS:
        return None
    shuffled = np.random.default_rng(0).permutation(len(evidence.y))
    rows = shuffled[fair_share(evidence.y[shuffled], _MAP_POINTS)]
    encoders = [branch.representation for branch in model.branches if isinstance(branch.representation, Encoder)]
    texts = evidence.data.texts.take(rows)
    if encoders:
        vectors = encoders[0].vectors(texts).projected
        similarity = vectors @ vectors.T
    else:
        from sklearn.metrics.pairwise import cosine_similarity

        similarity = cosine_similarity(memory_of(model)[0].vectors(texts).matrix())
    with warnings.catch_warnings(action="ignore"):
        from umap import UMAP

        layout = UMAP(n_neighbors=min(15, len(rows) - 1), metric="precomputed", random_state=0, init="random")
        return rows, layout.fit_transform(np.maximum(1 - similarity, 0))
