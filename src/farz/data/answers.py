"""Tell a doctor's answer from a note on whether there is one, such as "لم يتم الرد"."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from farz.data.table import is_empty
from farz.text.folding import fold

_LONGEST_STATUS, _MOST_STATUS_WORDS = 60, 6
_MOST_STATUSES, _ROWS_PER_STATUS, _FEWEST_EQUAL_ROWS = 5, 5, 3
_STATE_WORDS = frozenset(
    fold(
        """لم تم تمت لا بدون غير قيد جاري انتظار بانتظار الانتظار مجاب مغلق مغلقة مفتوح مفتوحة معلق معلقة جديد
        no not none null nan n replied answered unanswered responded pending waiting awaiting progress review open
        closed new true false accept reject ignore"""
    ).split()
)
_STATUS_WORDS = _STATE_WORDS.union(
    fold(
        """يتم يوجد توجد بعد حتى الآن في رد الرد إجابة الإجابة جواب الجواب عليه عليها على السؤال من الطبيب المراجعة
        المعالجة يرد a yet reply answer response for doctor in under"""
    ).split()
)


def is_status(answer: str) -> bool:
    """Whether it consists of the words that such notes have."""
    return len(answer) <= _LONGEST_STATUS and _has_only_status_words(answer)


@lru_cache(maxsize=256)
def _has_only_status_words(answer: str) -> bool:
    words = fold(answer).split()
    return not words or (_STATUS_WORDS.issuperset(words) and not _STATE_WORDS.isdisjoint(words))


def holds_statuses(cells: Sequence[Any]) -> bool:
    """Whether a column only repeats a few short notes, in whatever words."""
    filled = [str(cell).strip() for cell in cells if not is_empty(cell)]
    distinct = set(filled)
    if len(distinct) > _MOST_STATUSES or any(len(text.split()) > _MOST_STATUS_WORDS for text in distinct):
        return False
    if len(distinct) == 1 and len(filled) >= _FEWEST_EQUAL_ROWS:
        return True
    return bool(filled) and (len(filled) >= _ROWS_PER_STATUS * len(distinct) or all(map(is_status, distinct)))
