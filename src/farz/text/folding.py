"""Bring the spellings of a word to one form. Saved models depend on this: see normaliser.py before changing it."""

import re
import unicodedata
from typing import Literal

from farz.text.characters import ARABIC_MARKS, INVISIBLE

# These presentation forms of diacritics decompose to a space and a mark, which would cut a word.
_SPACING_MARKS = re.compile("[\ufc5e-\ufc63\ufe70-\ufe7f]+")
_DECORATION = re.compile(f"[{INVISIBLE}{ARABIC_MARKS}]+")
_ACCENTS_AND_DECORATION = re.compile(f"[\u0300-\u036f{INVISIBLE}{ARABIC_MARKS}]+")
_SAME_LETTER = {"ا": "ٱٲٳ", "ي": "ىیېۍ", "ه": "ةہھەۃ", "ك": "کڪ"} | {
    str(digit): chr(0x660 + digit) + chr(0x6F0 + digit) for digit in range(10)
}
# The next patterns each start with a single character, which Python finds faster than a repeat or an alternation.
# A doubled Arabic letter is folded too: otherwise stretching a word that has one would change it.
# Latin doubles stay (allopurinol), and so does the numeral iii.
_STRETCHES = [re.compile(r"([\u0621-\u06d3])\1\1*"), re.compile(r"([a-hj-z])\1\1\1*"), re.compile("iiiii*")]
_NOT_WORDS = [re.compile(r"[^\w \n][^\w \n]*"), re.compile("__*")]
_GLUED_AFTER_ARABIC = re.compile("[0-9a-z](?<=[\u0621-\u06d3].)")
_GLUED_BEFORE_ARABIC = re.compile("[0-9a-z](?=[\u0621-\u06d3])")
_PIECE = re.compile(r".{0,999}(?:\s|\Z)|.{1000}", re.DOTALL)
_LONGEST_PIECE = 1000


def in_normal_form(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Python sorts a run of diacritics in quadratic time, so a long text goes piece by piece, cut at spaces."""
    pieces = [text] if len(text) <= _LONGEST_PIECE else _PIECE.findall(text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def strip_decoration(text: str) -> str:
    """Remove diacritics and invisible characters, but keep the spelling, which a pretrained tokenizer relies on."""
    return _DECORATION.sub("", in_normal_form("NFKC", _SPACING_MARKS.sub("", text)))


def fold(text: str) -> str:
    """Bring every spelling of a word to one form. Spaces and line feeds stay; punctuation becomes a space."""
    # Decomposing takes the hamza and the madda off their seats, so they go with the diacritics.
    text = in_normal_form("NFKD", _SPACING_MARKS.sub("", text)).casefold()
    text = _ACCENTS_AND_DECORATION.sub("", text)
    for letter, variants in _SAME_LETTER.items():
        for variant in variants:
            text = text.replace(variant, letter)
    for stretch in _STRETCHES:
        text = stretch.sub(_one_letter, text)
    for not_word in _NOT_WORDS:
        text = not_word.sub(" ", text)
    return text


def fold_name(name: str) -> str:
    """`fold`, without spaces and without the Arabic article."""
    return "".join(word.removeprefix("ال") for word in fold(name).split())


def fold_and_part(text: str) -> str:
    """`fold`, with a space wherever an Arabic word is glued to digits or to a Latin one, as in "عمري25سنة"."""
    text = _GLUED_AFTER_ARABIC.sub(lambda glued: " " + glued[0], fold(text))
    return _GLUED_BEFORE_ARABIC.sub(lambda glued: glued[0] + " ", text)


def _one_letter(stretch: re.Match[str]) -> str:
    return stretch[0][0]
