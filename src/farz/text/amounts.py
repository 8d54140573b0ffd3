"""Read a cell that holds an amount as people write it: `38`, `38 سنة`, `٦ شهور`, `سنة ونصف`, `20+` or `20-29`.

Saved models depend on what it returns.
"""

import re

from farz.text.folding import fold, in_normal_form
from farz.text.language import AgeWords

_TOKEN = re.compile(r"\d+(?:[.,٫]\d+)?|[^\W\d_]+")
_RANGE_MARK = re.compile(r"\d\s*(?:[-–—~]|to|[اإ]ل[ىي])\s*\d", re.IGNORECASE)
_YEAR, _MONTH, _WEEK, _DAY = 1, 1 / 12, 1 / 52, 1 / 365
_SHORT_UNITS = {
    word: years
    for words, years in {"y yr yo س an": _YEAR, "m mo mos mth mths ش": _MONTH, "w wk wks": _WEEK, "d": _DAY}.items()
    for word in words.split()
}
_HALF = {"نصف", "ونصف", "نص", "ونص"}
_UNDER = {"اقل", "تحت", "دون", "under", "less", "below"}
_OPENING_WORDS = _UNDER | {"من", "اكثر", "اكبر", "فوق", "حوالي", "over", "above", "about", "more", "than"}
_AGE_NAMES = {
    fold(name): years
    for names, years in {
        "حديث الولادة,حديثة الولادة,حديثي الولادة,مولود,مولودة,مولود جديد,newborn,neonate": 0.02,
        "رضيع,رضيعة,infant,baby": 0.5,
        "طفل,طفلة,child": 6,
        "مراهق,مراهقة,teenager": 15,
        "بالغ,بالغة,adult": 35,
        "مسن,مسنة,elderly": 72,
    }.items()
    for name in names.split(",")
}
_THOUSANDS_MARK = re.compile(r",(?=\d{3}$)")
_MOST_OTHER_WORDS = 2
"""Such as "kg" or "old". With more, the cell is a sentence."""


def parse_amount(text: str, words: AgeWords) -> float | None:
    """A length of time comes in years, and a range as its middle. None if the text is no single amount."""
    text = in_normal_form("NFKC", text).strip()
    tokens = [token if token[0].isdecimal() else fold(token) for token in _TOKEN.findall(text.replace("ـ", ""))]
    is_under = text.startswith("<") or not _UNDER.isdisjoint(tokens[:1])
    total, unit, pending, n_other_words = None, 1.0, list[float](), 0
    if " ".join(tokens) in _AGE_NAMES:
        return _AGE_NAMES[" ".join(tokens)]
    for token in tokens:
        if token[:1].isdecimal():
            pending.append(float(re.sub("[,٫]", ".", _THOUSANDS_MARK.sub("", token))))
        elif token in words.numbers:
            pending = [sum(pending) + words.numbers[token]]
        elif years := words.duals.get(token) or words.duals.get(token.removeprefix("و")):
            total, unit = (total or 0) + years, years / 2
        elif years := _unit(token, words, follows_a_number=bool(pending)):
            total, unit, pending = (total or 0) + years * (sum(pending) / len(pending) if pending else 1), years, []
        elif token in _HALF:
            total, pending = (total + unit / 2, []) if total is not None else (None, [sum(pending) + 0.5])
        elif total is None and not pending:
            if token not in _OPENING_WORDS and token not in words.cues | words.their_cues:
                return None
        elif len(token) == 1 and token.isascii():  # a code such as 1A
            return None
        else:
            n_other_words += 1
        if len(pending) > 1 + bool(_RANGE_MARK.search(text)):  # a date, or a blood pressure
            return None
    if n_other_words > _MOST_OTHER_WORDS or (total is None and not pending):
        return None
    amount = sum(pending) / len(pending) if total is None else total
    if text.startswith(("-", "−")):
        return -amount
    return amount - unit / 2 if is_under else amount


def _unit(word: str, words: AgeWords, follows_a_number: bool) -> float | None:
    """A single letter is a unit only after a number, since "M" alone is a sex."""
    short = _SHORT_UNITS.get(word) if follows_a_number else None
    return short or words.units.get(word) or words.units.get(word.removeprefix("و"))
