"""The parts of an audit that look inside the model: word saliency, attention and the map of its vectors."""

import warnings

import numpy as np

from farz.arrays import Array, balanced_sample
from farz.auditing.results import MarkedText, Saliency, WordsBehind
from farz.auditing.scoring import AuditedRows
from farz.components.base import Trait
from farz.components.capabilities import SupportsAttention
from farz.data.texts import Texts
from farz.model.attribution import word_weights
from farz.model.explanation import case_memory
from farz.model.model import Model
from farz.text.masking import mask

_MAP_POINTS, _MIN_MAP_POINTS = 2500, 10
"""More points would blur the map and slow the page. UMAP cannot lay out fewer."""
_MAP_NEIGHBOURS = 15
"""UMAP's default."""
_SHORT_EXAMPLE_WORDS, _EXAMPLE_CHARACTERS = 90, 2000
"""Short texts are preferred as examples, and a long one is cut, so that it can be read at a glance."""
_EXAMPLES_OF_EACH_KIND = 3
_FAINTEST_MARK = 0.1
"""A word with less than this share of the largest weight is not marked, since sampling could have set its sign."""


def quote(texts: Texts, row: int, max_length: int | None = 300) -> str:
    """A row's text on one line, with its contact details masked."""
    text = " ".join(mask(" | الجواب: ".join(filter(None, [texts.questions[row], texts.answers[row]]))).split())
    return text if max_length is None or len(text) <= max_length else text[:max_length].rsplit(" ", 1)[0] + " …"


def words_behind(model: Model, audited: AuditedRows, other: Model | None) -> list[WordsBehind]:
    """Saliency for the surest mistakes, and for a right decision in each of the smallest classes."""
    texts, y, title = audited.examples.texts, audited.y, audited.classes.title
    order = np.lexsort((-audited.decisions.confidence, texts.word_counts > _SHORT_EXAMPLE_WORDS))
    mistakes, successes = order[~audited.correct[order]], order[audited.correct[order]]
    one_per_class = successes[np.unique(y[successes], return_index=True)[1]]
    smallest_first = one_per_class[np.argsort(np.bincount(y)[y[one_per_class]], kind="stable")]
    examples = []
    for row in [*mistakes[:_EXAMPLES_OF_EACH_KIND], *smallest_first[:_EXAMPLES_OF_EACH_KIND]]:
        question, answer = (mask(text)[:_EXAMPLE_CHARACTERS] for text in (texts.questions[row], texts.answers[row]))
        shown = Texts([question], [answer], texts.take(np.array([row])).context)
        examples.append(
            WordsBehind(
                id=audited.examples.ids[row],
                label=title(y[row]),
                scored_as=title(audited.predicted[row]),
                saliency=_saliency(model, shown, int(audited.decisions.predicted[row])),
                other_saliency=_saliency(other, shown, other.classify_texts(shown).predicted[0]) if other else None,
                attention=_attention(model, model.inputs(shown)),
            )
        )
    return examples


def _saliency(model: Model, row: Texts, target: int) -> Saliency:
    text = row.text(0)
    words = sorted(word_weights(model, row, target, text), key=lambda word: word.start)
    largest = max((abs(word.weight) for word in words), default=0) or 1
    pieces, done = [], 0
    for word in words:
        share = round(word.weight / largest, 2)
        pieces += [(text[done : word.start], 0.0), (word.word, share if abs(share) >= _FAINTEST_MARK else 0.0)]
        done = word.end
    pieces.append((text[done:], 0.0))
    return Saliency(model.classes.title(target), [piece for piece in pieces if piece[0]])


def _attention(model: Model, row: Texts) -> MarkedText | None:
    for representation in model.ensemble.representations_with(SupportsAttention):
        if words := representation.attention(row):
            largest = max(weight for _, weight in words) or 1
            return [(word + " ", round(weight / largest, 2)) for word, weight in words]
    return None


def vector_map(model: Model, audited: AuditedRows) -> tuple[Array, Array] | None:
    """A sample of the rows that spares the small classes, and their places in two dimensions."""
    from sklearn.metrics.pairwise import cosine_similarity

    if len(audited.y) < _MIN_MAP_POINTS:
        return None
    shuffled = np.random.default_rng(0).permutation(len(audited.y))
    rows = shuffled[balanced_sample(audited.y[shuffled], _MAP_POINTS)]
    dense = [branch for branch in model.ensemble.branches if Trait.DENSE in model.recipe.traits(branch.name)]
    representation = dense[0].representation if dense else case_memory(model)[0]
    vectors = representation.transform(model.prepared(audited.examples.texts.take(rows)))
    distances = np.maximum(1 - cosine_similarity(vectors.active_matrix()), 0)
    with warnings.catch_warnings(action="ignore"):
        from umap import UMAP

        n_neighbours = min(_MAP_NEIGHBOURS, len(rows) - 1)
        layout = UMAP(n_neighbors=n_neighbours, metric="precomputed", random_state=0, init="random")
        return rows, layout.fit_transform(distances)
