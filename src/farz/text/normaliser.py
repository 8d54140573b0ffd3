"""The numbered versions of the normaliser, which masks a text and folds its spelling.

A model knows words and finds its cases by hashes of normalised text, and it keeps no text to hash again. So a model
records the version that it was trained with, and reads every later text with that same version. This is what lets
`remove` find a row however masking has changed since.

A released version must never change, and the tests hold its output. To improve masking or folding, leave the old
function in place, write a new one, and add a version below. New models take the highest. Many texts at once are masked
only where `masking.may_need_masking` holds, so that must cover whatever the new version masks.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from farz.text.characters import ARABIC_MARKS, INVISIBLE
from farz.text.folding import fold, fold_and_part, strip_decoration
from farz.text.masking import mask_version_1, mask_without_tags

_TYPED_WORD = re.compile(rf"[\w\u0300-\u036f\ufe70-\ufe7f{INVISIBLE}{ARABIC_MARKS}]+")


@dataclass(frozen=True)
class Normaliser:
    version: int
    mask: Callable[..., str]
    fold: Callable[[str], str]
    strip_decoration: Callable[[str], str]

    def normalise(self, text: str) -> str:
        """The words of a text as the n-gram members see them, joined by single spaces."""
        return " ".join(self.fold(self.mask(text)).split())

    def clean(self, text: str) -> str:
        """A text as an encoder sees it: masked and without decoration, but spelled as it was typed."""
        return self.strip_decoration(self.mask(text))

    def word_spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each word's start and end in the text as typed, and its folded form. Contact details are left out."""
        for word in _TYPED_WORD.finditer(self.mask(text, keep_length=True)):
            if folded := self.fold(word[0]).strip():
                yield word.start(), word.end(), folded


VERSIONS = {
    1: Normaliser(1, mask_version_1, fold, strip_decoration),
    2: Normaliser(2, mask_without_tags, fold_and_part, strip_decoration),
}


def latest() -> Normaliser:
    return VERSIONS[max(VERSIONS)]


def normalise(text: str) -> str:
    """Normalise with the latest version. This is for text that is never compared with a model's hashes."""
    return latest().normalise(text)
