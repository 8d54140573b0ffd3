"""A later row with the same id and the same text corrects the earlier one's label."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from farz.data.examples import Examples
from farz.data.texts import Texts


@dataclass(frozen=True)
class Corrected:
    examples: Examples
    """Without the later rows. The earlier one stays, since it may have more columns."""
    n_changed: int
    n_repeated: int
    """The later rows that changed nothing."""
    n_reused_ids: int
    """The labelled rows whose id an earlier row has for another text. Both rows stay."""


def apply_corrections(examples: Examples) -> Corrected:
    labels, names = list(examples.labels), list(examples.label_names)
    is_kept, n_changed, n_reused_ids = np.ones(len(examples), bool), 0, 0
    rows_by_id: defaultdict[str, list[int]] = defaultdict(list)
    for row in np.flatnonzero(examples.has_own_id).tolist():
        rows_by_id[str(examples.ids[row])].append(row)
    for rows in (rows for rows in rows_by_id.values() if len(rows) > 1):
        cases = _CasesOfOneId(examples.texts)
        for row in rows:
            if not labels[row] or (earlier := cases.find(row)) is None:
                n_reused_ids += bool(labels[row] and cases.rows_by_question)
                cases.add(row)
                continue
            n_changed += set(labels[earlier]) != set(labels[row])
            labels[earlier], names[earlier], is_kept[row] = labels[row], names[row], False
    corrected = replace(examples, labels=labels, label_names=names).where(is_kept)
    return Corrected(corrected, n_changed, int((~is_kept).sum()) - n_changed, n_reused_ids)


class _CasesOfOneId:
    def __init__(self, texts: Texts) -> None:
        self.texts, self.normalise = texts, texts.normaliser.normalise
        self.rows_by_question: dict[tuple[str, str | None], int] = {}
        """By the normalised question and answer. An answer of None stands for any."""

    def add(self, row: int) -> None:
        """Joined columns are parted by a line break, and a later file may have only the title or only the body."""
        question = self.texts.questions[row]
        for wording in filter(None, map(self.normalise, {question, *question.split("\n", 1)})):
            self.rows_by_question.setdefault((wording, None), row)
            self.rows_by_question.setdefault((wording, self.normalise(self.texts.answers[row])), row)

    def find(self, row: int) -> int | None:
        """Two doctors' answers to one question are two cases. A row without an answer matches any."""
        question, answer = self.normalise(self.texts.questions[row]), self.normalise(self.texts.answers[row])
        found = (self.rows_by_question.get((question, other)) for other in ((answer, "") if answer else (None,)))
        return next((earlier for earlier in found if earlier is not None), None)
