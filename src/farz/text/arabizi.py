"""Turn Arabizi, which is Arabic typed in Latin letters and digits, back into Arabic letters.

A Latin word can be spelled back in many ways. Each spelling has a cost: for how unusual its letters are, and for how
rare the Arabic word is. The search follows only those spellings with which a known word begins.
"""

import heapq
import math
import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farz.text.language import Language
from farz.text.normaliser import Normaliser
from farz.text.remembering import Remembered
from farz.text.words import Words

_LATIN_WORD = re.compile(r"(?<![A-Za-zÀ-ÿ0-9\[])[0-9]*[A-Za-zÀ-ÿ](?:[A-Za-zÀ-ÿ0-9]|['’](?=[A-Za-z0-9]))*")
_ARABIC_WORD = re.compile("[ء-ي]+")
_FORMULA = re.compile("[A-Z].*[A-Z]|[a-z][A-Z]")
"""A word with a capital inside is an abbreviation or a formula, such as TSH or NaOH."""
_LETTER_DIGIT = re.compile(r"[a-z]{2}[2-9]|[2-9][a-z]{2}|[a-z][2-9][a-z]")
_MEASURE = re.compile(r"[0-9]+(?P<unit>[a-z]+)|[a-z]{1,3}[0-9]{2,}|[a-z][0-9]")
"""Such as 500mg, b12 and t3."""
_LOOKS_FOREIGN = re.compile(r"[pvx]|c(?!h)|(?:ine?|ol|ole|ate|ide|one|um|ix|tion|ing|itis)$")
_ATTACHED = ("", "ال", "و", "ب", "ل", "ف", "وال", "بال", "لل", "فال")
_LONGEST_WORD = 20
_MAX_STEPS = 300
"""Bounds the search for one word, so that time stays linear in a text's length."""

# Costs are in nats, as minus the log of a probability.
_COST_PER_RANK = 1.0
"""For each place by which a letter's reading comes after its likeliest one."""
_COST_OF_ATTACHING = 2.5
_COST_OF_UNWRITTEN_LETTER = 3.0
_COST_OF_DOUBLING = 2.0
_MAX_LETTER_COST = 7.0
_SURE_LETTER_COST = 3.0
_USUAL_WORD_COST = 9.0
"""A word is usual if it comes at least once in 8,000 words or so."""


@dataclass(frozen=True)
class _Reading:
    arabic: str
    letter_cost: float
    word_cost: float


@dataclass(frozen=True)
class Transliterator:
    language: Language
    normaliser: Normaliser
    arabic_words: list[str]
    """Folded and sorted."""
    counts: list[int]
    foreign_words: frozenset[str]
    """Words that are known to be English or French, such as the names of drugs."""

    @classmethod
    def of(
        cls, wordings: list[str], questions: list[str], drugs: list[str], language: Language, normaliser: Normaliser
    ) -> "Transliterator":
        """It knows the words of the wordings, and of the questions that are not themselves in Arabizi."""
        words = Words.of(wordings + [text for text in questions if _ARABIC_WORD.search(text)], normaliser)
        counts = dict(zip(words.distinct, np.bincount(words.ids).tolist(), strict=True))
        # A drug's name in Latin letters must find no Arabic word to turn into.
        known = counts.keys() - normaliser.fold("\n".join(drugs)).split("\n")
        arabic_words = sorted(word for word in known if word.isalpha() and not word.isascii())
        foreign_words = language.foreign_words.union(language.units, (word for word in counts if word.isascii()))
        return cls(language, normaliser, arabic_words, [counts[word] for word in arabic_words], foreign_words)

    def may_be_arabizi(self, folded_word: str) -> bool:
        """A text without such a word need not be searched."""
        return folded_word.isascii() and not folded_word.isdigit() and folded_word not in self.foreign_words

    def to_arabic(self, text: str) -> str:
        """The text with its Arabizi words in Arabic letters. A text that has any also comes back masked."""
        masked = self.normaliser.mask(text)
        typed, n_arabic_words = _LATIN_WORD.findall(masked), len(_ARABIC_WORD.findall(masked))
        lower_case = [word for word in typed if not _FORMULA.search(word)]
        has_caps_lock = len(lower_case) < len(typed) / 2 and not n_arabic_words
        folded = {
            word: "'".join(self.normaliser.fold(word).split()) for word in (typed if has_caps_lock else lower_case)
        }
        arabic = self._spelled_back(set(folded.values()), is_mostly_latin=len(typed) > n_arabic_words)
        if not arabic:
            return text

        def replacement(word: str, following: str) -> str:
            # Before a foreign word, a word of both languages is foreign too: the "la" of "la fièvre" is no "no".
            if following and following not in arabic and self._is_foreign(word) and self._is_foreign(following):
                return ""
            return arabic.get(word, "")

        plain = [folded.get(word, "") for word in typed]
        replacements = map(replacement, plain, [*plain[1:], ""])
        return _LATIN_WORD.sub(lambda word: next(replacements) or word[0], masked)

    def _spelled_back(self, words: set[str], is_mostly_latin: bool) -> dict[str, str]:
        """The Arabic for those of one text's Latin words that are Arabizi."""
        sure = {word for word in words if self._is_surely_arabizi(word, is_mostly_latin)}
        n_foreign, has_digit_letters = sum(map(self._is_foreign, words)), any(map(_LETTER_DIGIT.search, sure))
        if not sure or (len(sure) < n_foreign and not has_digit_letters):
            return {}
        # Among enough Arabizi, a doubtful word is Arabizi too.
        has_enough = len(sure) > max(n_foreign, 1) or (has_digit_letters and is_mostly_latin)
        spelled = {word: self._arabic(word, word in sure) for word in (words if has_enough else sure)}
        return {word: arabic for word, arabic in spelled.items() if arabic}

    def _is_foreign(self, word: str) -> bool:
        measure = _MEASURE.fullmatch(word)
        if measure and (measure["unit"] is None or measure["unit"] in self.language.units):
            return True
        return not self.foreign_words.isdisjoint((word, word.removesuffix("s"), word.rpartition("'")[2]))

    def _is_surely_arabizi(self, word: str, is_mostly_latin: bool) -> bool:
        """A Latin word among Arabic ones is usually a drug or a term, so there it must read as a usual word."""
        if self._is_foreign(word) or len(word) < 3:
            return False
        looks_foreign, reading = _LOOKS_FOREIGN.search(word), self._reading(word)
        is_usual = reading is not None and reading.word_cost <= _USUAL_WORD_COST
        if _LETTER_DIGIT.search(word):
            return is_usual or (not looks_foreign and not word[-1].isdigit())
        if looks_foreign or reading is None or reading.letter_cost > _SURE_LETTER_COST:
            return False
        return is_usual or is_mostly_latin

    def _arabic(self, word: str, is_sure: bool) -> str | None:
        """None where the word is to stay as it is."""
        reading = self._reading(word)
        if word in self.language.arabizi_words:
            return self.language.arabizi_words[word]
        if self._is_foreign(word):
            return None
        if not is_sure and _LOOKS_FOREIGN.search(word):
            return reading.arabic if reading and reading.word_cost <= _USUAL_WORD_COST and len(word) <= 6 else None
        return reading.arabic if reading else self._likeliest_letters(word)

    @cached_property
    def _readings(self) -> Remembered[_Reading | None]:
        return Remembered(self._search)

    def _reading(self, word: str) -> _Reading | None:
        return self._readings[word] if len(word) <= _LONGEST_WORD else None

    @cached_property
    def _log_total(self) -> float:
        return math.log(sum(self.counts))

    def _search(self, word: str) -> _Reading | None:
        """Best first. A state is the cost so far, the Latin letters used, what is attached, and the word's start."""
        options = [self._options(word, position) for position in range(len(word))]
        frontier, seen = [(0.0, 0, "", "")], set[tuple[int, str, str]]()
        best, best_cost = None, math.inf
        while frontier and len(seen) < _MAX_STEPS:
            cost, position, attached, start = heapq.heappop(frontier)
            if (position, attached, start) in seen:
                continue
            seen.add((position, attached, start))
            if position == len(word):
                place = bisect_left(self.arabic_words, start)
                if self.arabic_words[place : place + 1] == [start]:
                    word_cost = self._log_total - math.log(self.counts[place]) + _COST_OF_ATTACHING * bool(attached)
                    if cost + word_cost < best_cost:
                        best, best_cost = _Reading(attached + start, cost, word_cost), cost + word_cost
                continue
            if start and not attached and start in _ATTACHED and position < len(word) - 2:
                heapq.heappush(frontier, (cost, position, start, ""))
            for n_letters, letters, letter_cost in options[position]:
                is_doubled = len(letters) == 1 and start.endswith(letters)  # folding makes one letter of the two
                longer = start if is_doubled else start + letters
                letter_cost += _COST_OF_DOUBLING * (is_doubled and word[position] != word[position - 1])
                if cost + letter_cost <= _MAX_LETTER_COST and self._begins_a_word(longer):
                    heapq.heappush(frontier, (cost + letter_cost, position + n_letters, attached, longer))
        return best

    def _begins_a_word(self, start: str) -> bool:
        place = bisect_left(self.arabic_words, start)
        return place < len(self.arabic_words) and self.arabic_words[place].startswith(start)

    def _options(self, word: str, position: int) -> list[tuple[int, str, float]]:
        """For the Latin letters at a position: how many they are, the Arabic that they may stand for, and its cost."""
        options = []
        for n_letters in (2, 1):
            latin = word[position : position + n_letters]
            readings = self.language.arabizi_letters.get(latin, []) if len(latin) == n_letters else []
            if latin[0] in "aeiou" and position == 0:  # a vowel that starts a word is carried by an alif
                carried = ["ا" + reading.strip("ا") for reading in ("", *readings) if reading not in ("ه", "ع")]
                readings = [*dict.fromkeys(carried), "ع"] if n_letters == 1 or len(carried) > 1 else []
            elif latin[0] in "aeiou" and position + n_letters == len(word):  # and one that ends it is written
                readings = sorted(readings, key=lambda reading: reading == "")
            elif latin[0] in "aeiou":  # some letters sound like an a or an e only at a word's end
                readings = [reading for reading in readings if reading != "ه" and (latin, reading) != ("a", "ي")]
            splits_a_pair = n_letters == 1 and word[position : position + 2] in self.language.arabizi_letters
            extra = _COST_PER_RANK * (splits_a_pair and position + 1 < len(word))
            options += [
                (n_letters, arabic, extra + _COST_PER_RANK * min(rank, 2)) for rank, arabic in enumerate(readings)
            ]
        if position and word[position] not in "aeiou" and word[position - 1] not in "aeiou":
            options += [
                (n, vowel + arabic, cost + _COST_OF_UNWRITTEN_LETTER) for n, arabic, cost in options for vowel in "اي"
            ]
        return options

    def _likeliest_letters(self, word: str) -> str:
        """For a word that is not known. Its consonants, at least, come out right."""
        letters, position = [], 0
        while position < len(word):
            n_letters, arabic, _ = min(self._options(word, position), key=lambda option: option[2], default=(1, "", 0))
            letters.append(arabic)
            position += n_letters
        return "".join(letters)
