"""Hide contact details. Saved models depend on this: see normaliser.py before changing it."""

import re

from farz.text.characters import INVISIBLE

_DIGIT = "[0-9\u0660-\u0669\u06f0-\u06f9\uff10-\uff19]"
_PHONE = re.compile(rf"{_DIGIT}(?:[ \u00a0().\-\u2010-\u2014{INVISIBLE}]{{0,3}}{_DIGIT}){{6,}}")
_EMAIL = re.compile(rf"[\w.+%\-{INVISIBLE}]{{1,64}}@[\w\-{INVISIBLE}]{{1,64}}(?:\.[\w\-{INVISIBLE}]+)+")
_DOMAIN_END = r"\.(?:com|net|org|info|edu|gov|io|me|ly|co|be|sa|eg|ae|jo|pk)\b"
_LINK_HINT = re.compile(rf"://|\.(?<=www\.)|{_DOMAIN_END}", re.IGNORECASE)
"""Far quicker to search for than `_LINK`, and present in every text that has a link."""
_LINK = re.compile(
    rf"(?:https?://|ftp://|www\.)\S+|[a-z0-9][a-z0-9.\-]{{0,62}}{_DOMAIN_END}(?:[/.]\S+)?", re.IGNORECASE
)


def mask(text: str, keep_length: bool = False) -> str:
    """Replace e-mail addresses, links and phone numbers (seven digits or more) with a placeholder.

    With `keep_length` they become spaces instead, so that every other character keeps its position.
    """

    def hide(pattern: re.Pattern[str], placeholder: str) -> str:
        return pattern.sub((lambda match: " " * len(match[0])) if keep_length else placeholder, text)

    if "@" in text:
        text = hide(_EMAIL, "[email]")
    if _LINK_HINT.search(text):
        text = hide(_LINK, "[link]")
    return hide(_PHONE, "[phone]")
