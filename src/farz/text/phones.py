"""Tell phone numbers from readings, counts and dates. Saved models depend on this: see normaliser.py.

Patients write a number of any country, often with no country code, and with any mark between its digits. So this goes
by the shape of the digits and by the words before them. What could be either is hidden.
"""

import re
from collections.abc import Iterator

from farz.text.characters import DIGITS, INVISIBLE, TO_ASCII_DIGITS

FEWEST_DIGITS, _FEWEST_INTERNATIONAL_DIGITS = 7, 10
WIDEST_GAP = 3
"""How many marks may stand between one digit and the next."""
_CUE_REACH = 30
"""How many characters before a number are searched for a word that says what it is."""

_MARK = rf"[ \t\u00a0\u2000-\u200a\u202f()\[\].,;/\\|~_*:·•\-\u2010-\u2015\u2212،؛٫٬ـ{INVISIBLE}]"
_RUN = re.compile(rf"[{DIGITS}](?:{_MARK}{{0,{WIDEST_GAP}}}[{DIGITS}]){{{FEWEST_DIGITS - 1},}}")
_DAY, _MONTH, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20|14)\d\d"
_DATE_MARK = r"\ ?[-/.\\]\ ?"
_FULL_DATE = rf"{_DAY}{_DATE_MARK}{_DAY}{_DATE_MARK}{_YEAR} | {_YEAR}{_DATE_MARK}{_DAY}{_DATE_MARK}{_DAY}"
_WHOLE_PHONE = r"(?P<phone>0[1-9]\d{8,9})"
_STANDS_ALONE = re.compile(
    rf"""(?<!\d)(?: {_FULL_DATE} | {_WHOLE_PHONE}
        | (?<!/) (?:{_MONTH} / {_YEAR} | {_DAY} / {_MONTH} / \d\d | \d\d? / \d\d?) (?!/)  # a shorter date, or 6/12
        | (?<!:) {_DAY} : [0-5]\d (?!:)                                                  # a time
        | (?<![.٫]) (?:0 | [1-9]\d{{0,2}}) [.٫] \d{{1,3}} (?![.٫]\d)                     # a decimal
        | (?<!,) [1-9]?\d , \d\d? (?!,\d)                                                # one with a comma
        | (?<![.,،٬]) [1-9]\d{{0,2}} (?:[.,،٬]\d{{3}})+ (?<=000)                         # 4,050,000
    )(?!\d)""",
    re.VERBOSE,
)
_STANDS_ALONE_AFTER_A_PHONE_CUE = re.compile(rf"(?<!\d)(?: {_FULL_DATE} | {_WHOLE_PHONE} )(?!\d)", re.VERBOSE)
_STRETCH = re.compile(r"\d(?:.*\d)?")
_SHORT_GROUPS_OF_A_PHONE = re.compile(
    r"""(?:20|21[2368]|222|249|25[23]|96[1-8]|97[0134]) (?:\ ?\d){8,10}  # an Arab country's code, without its plus
    | \d\d\ \d{3}\ \d{3} | [5-9]\d\d\ \d{3}\ \d{3}                       # eight digits, or nine without their zero
    | (?:\d\d?\ ){3,} \d\d?""",
    re.VERBOSE,
)
_PHONE_CUE = re.compile(
    r"رقم|جوال|موبايل|هاتف|تل[يى]?فون|واتس|وتس[ا ]?ب|اتص[ا]?ل|(?<!م)تواصل|\bو?كلم[ون]|\bنمر[ةهت]"
    r"|phone|mobile|whats|\b(?:t[eé]l|call|number|num[eé]ro)\b",
    re.IGNORECASE,
)
_READING_CUE = re.compile(
    r"(?:سكر|ضغط|صفا[ئي]ح|كري?ات|تحا?ليل|نتيج|نسب[ةه]|عدد|قراء|قياس|نبض|حرار|كسي?جين|تشبع|وزن|هرمون|فيروس|جرع"
    r"|sugar|pressure|pulse|oxygen|spo2|count|platelet|level|wbc|rbc|plt|pcr|hcg)\w*(?:\W+\w+){0,2}\W*$",
    re.IGNORECASE,
)
"""With at most two words between it and the number."""


def phone_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each phone number starts and ends."""
    for run in _RUN.finditer(text):
        before, digits = text[max(run.start() - _CUE_REACH, 0) : run.start()], run[0].translate(TO_ASCII_DIGITS)
        has_a_plus = before.rstrip(f" ({INVISIBLE}").endswith(("+", "＋"))
        is_international = has_a_plus and sum(map(str.isdigit, digits)) >= _FEWEST_INTERNATIONAL_DIGITS
        phone_cue_at = max((cue.start() for cue in _PHONE_CUE.finditer(before)), default=-1)
        is_a_reading = _READING_CUE.search(before, phone_cue_at + 1) is not None
        is_announced = is_international or (phone_cue_at >= 0 and not is_a_reading)
        for start, end in _phones_in(digits, is_announced, is_a_reading):
            yield run.start() + start, run.start() + end


def _phones_in(run: str, is_announced: bool, is_a_reading: bool) -> Iterator[tuple[int, int]]:
    """Dates, decimals and whole numbers are taken out first, and each stretch between them is judged as one."""
    position, stands_alone = 0, _STANDS_ALONE_AFTER_A_PHONE_CUE if is_announced else _STANDS_ALONE
    for alone in (*stands_alone.finditer(run), None):
        if stretch := _STRETCH.search(run, position, alone.start() if alone else len(run)):
            groups = re.findall(r"\d+", stretch[0])
            if sum(map(len, groups)) >= FEWEST_DIGITS and (is_announced or _looks_like_a_phone(groups, is_a_reading)):
                yield stretch.span()
        if alone and alone["phone"]:
            yield alone.span()
        position = alone.end() if alone else len(run)


def _looks_like_a_phone(groups: list[str], is_a_reading: bool) -> bool:
    lengths = [len(group) for group in groups]
    if any(group[0] == "0" and group.strip("0") for group in groups):
        return True
    if max(lengths) <= 3:
        is_of_that_shape = _SHORT_GROUPS_OF_A_PHONE.fullmatch(" ".join(groups)) is not None
        return is_of_that_shape and sum(lengths) > FEWEST_DIGITS and not is_a_reading
    are_counts = is_a_reading and min(lengths) > 4 and max(lengths) <= FEWEST_DIGITS
    return not (are_counts or all(map(_is_round_or_a_year, groups)))


def _is_round_or_a_year(group: str) -> bool:
    """A round number has at most four digits before its zeros, and two zeros or more."""
    return bool(re.fullmatch(_YEAR, group)) or (group.endswith("00") and len(group.rstrip("0")) <= 4)
