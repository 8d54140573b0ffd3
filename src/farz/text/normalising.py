"""The one normaliser behind training, prediction and explanation."""

import re
import unicodedata
from collections.abc import Iterator

INVISIBLE = "\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_MARKS = "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u08d3-\u08ff"
# These presentation forms of diacritics decompose to a space and a mark, which would cut a word.
_SPACING_MARKS = re.compile("[\ufc5e-\ufc63\ufe70-\ufe7f]+")
_DECORATION = re.compile(f"[{INVISIBLE}{_MARKS}]+")
_ACCENTS_AND_DECORATION = re.compile(f"[\u0300-\u036f{INVISIBLE}{_MARKS}]+")
_SAME_LETTER = {"ا": "ٱٲٳ", "ي": "ىیېۍ", "ه": "ةہھەۃ", "ك": "کڪ"} | {
    str(digit): chr(0x660 + digit) + chr(0x6F0 + digit) for digit in range(10)
}
# A doubled Arabic letter is folded too: otherwise stretching a word that has one would change it.
# Latin doubles stay (allopurinol), and so does the numeral iii.
_STRETCH = re.compile(r"([\u0621-\u06d3])\1+|([a-hj-z])\2{2,}|(i)i{3,}")
_NOT_WORD = re.compile(r"[^\w \n]+|_+")

_DIGIT = "[0-9\u0660-\u0669\u06f0-\u06f9\uff10-\uff19]"
_PHONE = re.compile(rf"{_DIGIT}(?:[ \u00a0().\-\u2010-\u2014{INVISIBLE}]{{0,3}}{_DIGIT}){{6,}}")
_EMAIL = re.compile(rf"[\w.+%\-{INVISIBLE}]{{1,64}}@[\w\-{INVISIBLE}]{{1,64}}(?:\.[\w\-{INVISIBLE}]+)+")
_DOMAIN_END = r"\.(?:com|net|org|info|edu|gov|io|me|ly|co|be|sa|eg|ae|jo|pk)\b"
_LINK_HINT = re.compile(rf"://|\.(?<=www\.)|{_DOMAIN_END}", re.IGNORECASE)
_LINK = re.compile(
    rf"(?:https?://|ftp://|www\.)\S+|[a-z0-9][a-z0-9.\-]{{0,62}}{_DOMAIN_END}(?:[/.]\S+)?", re.IGNORECASE
)
_PIECE = re.compile(rf"[\w\u0300-\u036f\ufe70-\ufe7f{INVISIBLE}{_MARKS}]+")


def mask(text: str, keep_length: bool = False) -> str:
    """Replace e-mail addresses, links and phone numbers (seven digits or more) with a placeholder."""

    def hide(pattern: re.Pattern[str], placeholder: str) -> str:
        return pattern.sub((lambda found: " " * len(found[0])) if keep_length else placeholder, text)

    if "@" in text:
        text = hide(_EMAIL, "[email]")
    if _LINK_HINT.search(text):
        text = hide(_LINK, "[link]")
    return hide(_PHONE, "[phone]")


def clean(text: str) -> str:
    """Mask and remove decoration but keep the spelling, which a pretrained tokenizer relies on."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", _SPACING_MARKS.sub("", mask(text))))


def fold(text: str) -> str:
    """Bring every spelling of a word to one form. Spaces and line feeds stay; punctuation becomes a space."""
    # Decomposing takes the hamza and the madda off their seats, so they go with the diacritics.
    text = unicodedata.normalize("NFKD", _SPACING_MARKS.sub("", text)).casefold()
    text = _ACCENTS_AND_DECORATION.sub("", text)
    for letter, variants in _SAME_LETTER.items():
        for variant in variants:
            text = text.replace(variant, letter)
    return _NOT_WORD.sub(" ", _STRETCH.sub(_one_letter, text))


def _one_letter(found: re.Match[str]) -> str:
    return found[0][0]


def normalise(text: str) -> str:
    """The words of a text as the n-gram members see them, joined by single spaces."""
    return " ".join(fold(mask(text)).split())


def word_spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Each word's start and end in the text as typed, and its folded form. Contact details are left out."""
    for found in _PIECE.finditer(mask(text, keep_length=True)):
        if folded := fold(found[0]).strip():
            yield found.start(), found.end(), folded
