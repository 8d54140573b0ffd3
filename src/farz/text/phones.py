"""Tell phone numbers from readings, counts and dates. Saved models depend on this: see normaliser.py.

Patients write a number of any country, often with no country code, and with any mark between its digits. So this goes
by the shape of the digits and by the words before them. What could be either is hidden.
"""

import re
from collections.abc import Iterator

from farz.text.characters import DIGITS, INVISIBLE

_FEWEST_DIGITS = 7
_LONGEST_COUNT = 8
"""No reading or count has more digits than this."""
_CUE_REACH = 30
"""How many characters before a number are searched for a word that says what it is."""

_MARK = rf"[ \t\u00a0\u2000-\u200a\u202f()\[\].,/\\_*:\-\u2010-\u2015\u2212،٫٬ـ{INVISIBLE}]"
_RUN = re.compile(rf"[{DIGITS}](?:{_MARK}{{0,3}}[{DIGITS}]){{{_FEWEST_DIGITS - 1},}}")
_TO_ASCII = {zero + digit: str(digit) for zero in (0x660, 0x6F0, 0xFF10) for digit in range(10)}
_DAY, _MONTH, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20|14)\d\d"
_DATE_MARK = r"\ ?[-/.\\]\ ?"
_STANDS_ALONE = re.compile(
    rf"""(?<!\d)(?:
        {_DAY}{_DATE_MARK}{_DAY}{_DATE_MARK}{_YEAR} | {_YEAR}{_DATE_MARK}{_DAY}{_DATE_MARK}{_DAY}  # a date
        | (?<![/\d]) {_MONTH} / {_YEAR} | (?<!/) {_DAY} / {_MONTH} / \d\d (?!/)                    # a shorter one
        | (?<!:) {_DAY} : [0-5]\d (?!:)                                                            # a time
        | (?<![.٫]) (?:0 | [1-9]\d{{0,2}}) [.٫] \d{{1,3}} (?![.٫]\d)                               # a decimal
        | (?<![.,،٬]) [1-9]\d{{0,2}} (?:[.,،٬]\d{{3}})+ (?<=00)                                    # 4,050,000
        | (?P<phone>0[1-9]\d{{8,9}})                                                               # a whole number
    )(?!\d)""",
    re.VERBOSE,
)
_STRETCH = re.compile(r"\d(?:.*\d)?")
_SHORT_GROUPS_OF_A_PHONE = re.compile(
    r"""(?:20|21[2368]|222|249|25[23]|96[1-8]|97[0134]) (?:\ ?\d){8,10}  # an Arab country's code, without its plus
    | \d\d\ \d{3}\ \d{3} | [5-7]\d\d\ \d{3}\ \d{3}                       # eight digits, or nine without their zero
    | (?:\d\d?\ ){3,} \d\d?""",
    re.VERBOSE,
)
_CUE = re.compile(
    r"(?P<phone>رقم|جوال|موبايل|هاتف|تل[يى]?فون|وا?تس|اتصل|تواصل|نمر[ةهت]|phone|t[eé]l\b|mobile|whats|call|num[bé])"
    r"|سكر|ضغط|صفا[ئي]ح|كري?ات|تحا?ليل|نتيج|نسب[ةه]|عدد|قراء|قياس|نبض|حرار|وزن|هرمون|فيروس|جرع"
    r"|sugar|pressure|count|platelet|level|wbc|rbc|plt|pcr|hcg",
    re.IGNORECASE,
)
"""A word for a phone, or else one for a reading."""


def phone_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each phone number starts and ends."""
    for run in _RUN.finditer(text):
        before = text[max(run.start() - _CUE_REACH, 0) : run.start()]
        has_plus = before.rstrip(f" ({INVISIBLE}").endswith(("+", "＋"))
        cue = "phone" if has_plus else _last_cue(before)
        for start, end in [(0, len(run[0]))] if has_plus else _phones_in(run[0].translate(_TO_ASCII), cue):
            yield run.start() + start, run.start() + end


def _last_cue(before: str) -> str | None:
    cues = list(_CUE.finditer(before))
    if not cues:
        return None
    return "phone" if cues[-1]["phone"] else "reading"


def _phones_in(run: str, cue: str | None) -> Iterator[tuple[int, int]]:
    """Dates, decimals and whole numbers are taken out first, and each stretch between them is judged as one."""
    position = 0
    for alone in (*_STANDS_ALONE.finditer(run), None):
        stretch = _STRETCH.search(run, position, alone.start() if alone else len(run))
        if stretch and _is_a_phone(re.findall(r"\d+", stretch[0]), cue):
            yield stretch.span()
        if alone and alone["phone"]:
            yield alone.span()
        position = alone.end() if alone else len(run)


def _is_a_phone(groups: list[str], cue: str | None) -> bool:
    n_digits = sum(map(len, groups))
    if n_digits < _FEWEST_DIGITS:
        return False
    has_a_leading_zero = any(group[0] == "0" and group.strip("0") for group in groups)
    if cue == "phone" or has_a_leading_zero or max(map(len, groups)) > _LONGEST_COUNT:
        return True
    if cue == "reading" and (len(groups) > 1 or n_digits == _FEWEST_DIGITS) and max(map(len, groups)) < _LONGEST_COUNT:
        return False
    if long_groups := [group for group in groups if len(group) > 3]:
        return not all(map(_is_round_or_a_year, long_groups))
    return n_digits > _FEWEST_DIGITS and _SHORT_GROUPS_OF_A_PHONE.fullmatch(" ".join(groups)) is not None


def _is_round_or_a_year(group: str) -> bool:
    return group.endswith("00" if len(group) < _FEWEST_DIGITS else "000") or re.fullmatch(_YEAR, group) is not None
