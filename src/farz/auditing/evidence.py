"""A model's verdicts on a labelled file, never on rows that it learned from."""

from dataclasses import dataclass, replace

import numpy as np

from farz.arrays import Array, find
from farz.data.examples import Dataset
from farz.data.labels import Classes
from farz.errors import DataError
from farz.evaluation.evaluate import labelled_rows
from farz.model.calibration import Verdicts
from farz.model.model import Model
from farz.model.parts import ANSWERED


@dataclass(frozen=True)
class Evidence:
    data: Dataset
    """The rows that could be scored."""
    rows: Array
    """Their positions among the file's labelled rows."""
    classes: Classes
    y: Array
    verdicts: Verdicts
    without_retrieval: Array
    known_words: Array
    coverage: dict[str, int]

    @property
    def right(self) -> Array:
        return self.verdicts.chosen == self.y


def gather(model: Model, whole: Dataset, question_only: bool) -> Evidence:
    """Training rows get the scores that they had while held out, and are left out if they never were."""
    data, classes, y = labelled_rows(model, whole)
    full = model.usable_part(data.texts)
    texts, count = full.without_answers() if question_only else full, len(model.classes)
    case = np.where(
        full.has_question, find(full.question_keys, model.cases.question_keys), find(full.keys, model.cases.keys)
    )
    learned = case >= 0
    keys = np.where(
        learned & ~texts.has_answer & ~np.isin(full.keys, model.cases.keys),
        model.cases.keys[case] if learned.any() else 0,
        full.keys,
    )
    pieces, plain, known = [], np.full(len(y), -1), np.zeros(len(y))
    for view, held in model.held_out.items():
        at = find(keys, held.keys)
        rows = np.flatnonzero(learned & (at >= 0) & (texts.has_answer == (view == ANSWERED)))
        own = held.take(at[rows])
        logits = np.pad(own.logits, [(0, 0), (0, count - own.logits.shape[1])], constant_values=-50)
        pieces.append((rows, model.views[view].calibration.decide(logits, own.signals, model.sizes, model.policy)))
        plain[rows], known[rows] = own.without_retrieval, own.signals[:, 0]
    held_out = sum(len(rows) for rows, _ in pieces)
    unseen = np.flatnonzero(~learned & (texts.word_counts > 0))
    for places, batch in texts.take(unseen).batches():
        rows, reading = unseen[places], model.read(batch)
        pieces.append((rows, model.decide(reading)))
        plain[rows], known[rows] = model.decide(model.without_retrieval(reading)).chosen, reading.signals[:, 0]
    verdicts = model.ruled(Verdicts.gather(pieces, len(y), count), texts)
    rows = np.flatnonzero(verdicts.chosen >= 0)
    if not len(rows):
        raise DataError(
            f"The model learned from every row of {data.source} and held none out. Audit a file that it has not seen."
        )
    coverage = {
        "file_rows": len(whole),
        "held_out": held_out,
        "unseen": len(unseen),
        "left_out": len(whole) - len(rows),
    }
    scored = replace(data, texts=texts).take(rows)
    return Evidence(scored, rows, classes, y[rows], verdicts.take(rows), plain[rows], known[rows], coverage)
