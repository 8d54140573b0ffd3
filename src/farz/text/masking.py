"""Hide contact details. Saved models depend on this: see normaliser.py before changing it."""

import re
import sys
from string import ascii_letters

import numpy as np

from farz.arrays import Array
from farz.text.characters import DIGITS, INVISIBLE
from farz.text.markup import unescaped, without_tags
from farz.text.phones import FEWEST_DIGITS, WIDEST_GAP, phone_spans

_SEVEN_DIGITS = re.compile(rf"[{DIGITS}](?:[ \u00a0().\-\u2010-\u2014{INVISIBLE}]{{0,3}}[{DIGITS}]){{6,}}")
_EMAIL = re.compile(rf"[\w.+%\-{INVISIBLE}]{{1,64}}@[\w\-{INVISIBLE}]{{1,64}}(?:\.[\w\-{INVISIBLE}]+)+")
_SPACED_EMAIL = re.compile(
    r"[a-z0-9._+%\-]{1,64}\s{0,2}@\s{0,2}[a-z][a-z0-9.\-]{0,62}?(?:\s?\.\s?(?:com|net|org|edu|gov|info)|\.[a-z]{2})\b"
    r"(?:\.[a-z]{2}\b)?",
    re.IGNORECASE,
)
_DOMAIN_END = r"\.(?:com|net|org|info|edu|gov|io|me|ly|co|be|sa|eg|ae|jo|pk)\b"
_LINK_HINT = re.compile(rf"://|\.(?<=www\.)|{_DOMAIN_END}", re.IGNORECASE)
"""Far quicker to search for than `_LINK`, and present in every text that has a link."""
_LINK = re.compile(
    rf"(?:https?://|ftp://|www\.)\S+|[a-z0-9][a-z0-9.\-]{{0,62}}{_DOMAIN_END}(?:[/.]\S+)?", re.IGNORECASE
)

_DIGIT, _MARKUP, _JOINER, _LATIN = 1, 2, 3, 4
_HINT_OF_CODE = np.zeros(sys.maxunicode + 1, np.uint8)
_HINT_OF_CODE[list(map(ord, DIGITS))] = _DIGIT
_HINT_OF_CODE[list(map(ord, "@<&\\_"))] = _MARKUP
_HINT_OF_CODE[list(map(ord, ".:"))] = _JOINER
_HINT_OF_CODE[list(map(ord, ascii_letters + "İıſ\u212a"))] = _LATIN  # with those that match one in any case


def may_need_masking(codes: Array, offsets: Array) -> Array:
    """For each text `codes[offsets[i]:offsets[i + 1]]`. Where this is false, no version's masking changes it.

    Most texts have no markup, no dot or colon beside a Latin letter as in a link, and no digits that could be a phone.
    """
    hints = _HINT_OF_CODE.take(codes)
    is_latin = hints == _LATIN
    is_beside_latin = np.roll(is_latin, 1) | np.roll(is_latin, -1)
    digits = np.flatnonzero(hints == _DIGIT)
    firsts, lasts = digits[: 1 - FEWEST_DIGITS], digits[FEWEST_DIGITS - 1 :]
    is_a_hint = (hints == _MARKUP) | ((hints == _JOINER) & is_beside_latin)
    is_a_hint[firsts[lasts - firsts <= (FEWEST_DIGITS - 1) * (1 + WIDEST_GAP)]] = True
    return np.diff(np.searchsorted(np.flatnonzero(is_a_hint), offsets)) > 0


def mask(text: str, keep_length: bool = False) -> str:
    """Replace e-mail addresses, links and phone numbers with a placeholder. Readings, counts and dates stay.

    With `keep_length` they become spaces instead, so that every other character keeps its position.
    """
    text = unescaped(text, keep_length)  # or else "050&nbsp;123&nbsp;4567" would pass
    if "@" in text:
        text = _hide(_SPACED_EMAIL, "[email]", _hide(_EMAIL, "[email]", text, keep_length), keep_length)
    if ("." in text or "://" in text) and _LINK_HINT.search(text):
        text = _hide(_LINK, "[link]", text, keep_length)
    pieces, position = [], 0
    for start, end in phone_spans(text):
        pieces += [text[position:start], " " * (end - start) if keep_length else "[phone]"]
        position = end
    return "".join(pieces) + text[position:]


def mask_without_tags(text: str, keep_length: bool = False) -> str:
    return mask(without_tags(text, keep_length), keep_length)


def mask_version_1(text: str, keep_length: bool = False) -> str:
    """How the models of format 1 read a text. It takes any seven digits for a phone number."""
    if "@" in text:
        text = _hide(_EMAIL, "[email]", text, keep_length)
    if _LINK_HINT.search(text):
        text = _hide(_LINK, "[link]", text, keep_length)
    return _hide(_SEVEN_DIGITS, "[phone]", text, keep_length)


def _hide(pattern: re.Pattern[str], placeholder: str, text: str, keep_length: bool) -> str:
    return pattern.sub((lambda match: " " * len(match[0])) if keep_length else placeholder, text)
