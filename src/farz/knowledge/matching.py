"""Find the concepts that texts mention.

A wording matches where all its words come close together in one clause, in any order and with whatever prefixes and
suffixes Arabic attaches to them. Work on strings is done once for each distinct word, and the rest on arrays.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, compress

import numpy as np

from farz.arrays import Array, offsets_of, ranges, scramble
from farz.lazy import cached_property
from farz.text.language import Grammar
from farz.text.remembering import Remembered
from farz.text.words import Words

NO_WORD = -1
MAX_WORDS = 5
"""A longer wording is a sentence, which would hardly ever come again word for word."""
_SLACK = 2
"""How many other words, fillers included, may stand among a wording's own."""
_SHORTEST_STEM = 3
"""Taking a letter off a shorter word mostly leaves another word."""


@dataclass(frozen=True)
class Matches:
    """One entry for each match, in the order of the texts."""

    concepts: Array
    positions: Array
    """Matches by `MAX_WORDS`: where the words are in `Words.ids`. A short wording repeats a position to fill up."""
    n_words: Array

    def __len__(self) -> int:
        return len(self.concepts)

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(
            np.r_[self.concepts, other.concepts],
            np.vstack([self.positions, other.positions]),
            np.r_[self.n_words, other.n_words],
        )

    def where(self, keep: Array) -> "Matches":
        return Matches(self.concepts[keep], self.positions[keep], self.n_words[keep])

    @cached_property
    def starts(self) -> Array:
        return reduce(np.minimum, self.positions.T)

    @cached_property
    def ends(self) -> Array:
        return reduce(np.maximum, self.positions.T) + 1

    def longest(self) -> "Matches":
        """Without those whose every word also belongs to a longer match."""
        longest_at = np.zeros(self.ends.max(initial=0), int)
        np.maximum.at(longest_at, self.positions, self.n_words[:, None])
        return self.where((longest_at[self.positions] == self.n_words[:, None]).any(axis=1))


def clause_numbers(words: Words, grammar: Grammar) -> Array:
    """For each entry of `words.ids`, a number that it shares with the rest of its clause."""
    is_turn = words.is_among(grammar.turns)
    return np.cumsum(words.after_break | is_turn | words.starts_a_text)


@dataclass(frozen=True)
class ConceptMatcher:
    grammar: Grammar
    stems: list[str]
    """The words of the wordings, without their articles."""
    wordings: Array
    """Wordings by `MAX_WORDS`: their stems by number, the rarest first, and then `NO_WORD`. They are sorted."""
    concepts: Array
    """Each wording's concept."""

    @classmethod
    def of(cls, wordings: Iterable[tuple[Sequence[str], int]], grammar: Grammar) -> "ConceptMatcher":
        """From each wording's folded words, without their articles, and the number of its concept."""
        entries = set()
        for words, concept in wordings:
            content_words = [word for word in words if word not in grammar.fillers]
            # In a wording as short as "vitamin A", a word that is elsewhere a filler is what tells it apart.
            stems = frozenset(content_words if len(set(content_words)) > 1 else words)
            if 0 < len(stems) <= MAX_WORDS and max(map(len, stems)) > 1:
                entries.add((stems, concept))
        counts = Counter(stem for stems, _ in entries for stem in stems)
        rarest_first = sorted(counts, key=lambda stem: (counts[stem], stem))
        numbers = {stem: number for number, stem in enumerate(rarest_first)}
        rows = sorted(
            [*sorted(numbers[stem] for stem in stems), *[NO_WORD] * (MAX_WORDS - len(stems)), concept]
            for stems, concept in entries
        )
        table = np.array(rows, np.int32).reshape(-1, MAX_WORDS + 1)
        return cls(grammar, rarest_first, table[:, :-1].copy(), table[:, -1].copy())

    @cached_property
    def _stem_numbers(self) -> dict[str, int]:
        return {stem: number for number, stem in enumerate(self.stems)}

    @cached_property
    def _first_wording_of_stem(self) -> Array:
        return np.searchsorted(self.wordings[:, 0], np.arange(len(self.stems) + 1))

    @cached_property
    def _n_words(self) -> Array:
        return (self.wordings != NO_WORD).sum(axis=1)

    @cached_property
    def _further_signatures(self) -> Array:
        """For each wording, those of its stems after the first."""
        further = self.wordings[:, 1:]
        return np.bitwise_or.reduce(_signatures(further) * (further != NO_WORD), axis=1)

    @cached_property
    def _stems_by_word(self) -> Remembered[list[int]]:
        return Remembered(self._stems_of)

    @cached_property
    def starts_with_and(self) -> Callable[[str], bool]:
        """Whether a word's first letter is the conjunction, and not its own as in وجع."""
        return Remembered(self._starts_with_and).__getitem__

    def _starts_with_and(self, word: str) -> bool:
        if word[0] != "و":
            return False
        if word == "و" or word[1:] in self.grammar.after_and or word[1:] in self.grammar.fillers:
            return True
        first_letters = {self.stems[stem][0] for stem in self._stems_by_word[word]}
        return first_letters != {"و"}

    def _stems_of(self, word: str) -> list[int]:
        """The stems that a text's word may be a form of."""
        grammar, known = self.grammar, self._stem_numbers
        if word.isascii():
            return [known[form] for form in {word, word.removesuffix("s") if len(word) > 4 else word} if form in known]
        if word[0] == "و" and word[1:] in grammar.after_and:
            return [known[form] for form in (word, word[1:]) if form in known]
        if word in grammar.everyday_words:
            return []
        bare = next((word[n:] for n in (4, 3, 2) if word[:n] in grammar.articles and len(word) >= n + 2), word)
        forms = [word, bare]
        if bare != word:
            forms.append("ل" + bare)  # folding makes one letter of the article's last and the stem's first
        elif word not in known or (grammar.is_generous and (word[0] == "و" or len(word) > _SHORTEST_STEM + 1)):
            forms += [word[n:] for n in (1, 2) if word[:n] in grammar.prefixes and len(word) >= n + _SHORTEST_STEM]
            if verb := self._without_particle(word):
                forms += [verb, "ا" + verb]  # the particle takes the place of the first person's letter
        for form in forms[1:]:
            for n in (1, 2, 3):
                stem, suffix = form[:-n], form[-n:]
                is_a_stem = len(stem) >= _SHORTEST_STEM or stem in grammar.short_stems
                if (
                    suffix in grammar.suffixes
                    and is_a_stem
                    and (form not in known or suffix == "ي" or grammar.is_generous)
                ):
                    forms.append(stem)
                    # A feminine ending turns into a t before a suffix, and drops before the plural's.
                    if stem.endswith("ت"):
                        forms.append(stem[:-1] + "ه")
                    elif suffix == "ات":
                        forms.append(stem + "ه")
        return [known[form] for form in dict.fromkeys(forms) if form in known]

    def _without_particle(self, word: str) -> str:
        """A dialect's verb without its mark of the future or the present, such as the first letter of هيموت."""
        word = word.removeprefix("و")
        return word[1:] if word[:1] in self.grammar.verb_particles and len(word) > _SHORTEST_STEM + 1 else ""

    def matches(self, words: Words, where: Array | None = None) -> Matches:
        """`where` limits the search to some whole clauses, with an entry for each of `words.ids`."""
        searched = np.arange(len(words.ids)) if where is None else np.flatnonzero(where)
        is_used = np.zeros(len(words.hashes), bool)
        is_used[words.ids[searched]] = True
        ids = (np.cumsum(is_used) - 1)[words.ids[searched]]
        stems_by_word = list(map(self._stems_by_word.__getitem__, compress(words.distinct, is_used.tolist())))
        n_stems = np.fromiter(map(len, stems_by_word), np.int64, len(stems_by_word))
        all_stems = np.fromiter(chain.from_iterable(stems_by_word), np.int64)
        stems = all_stems[ranges(offsets_of(n_stems)[ids], n_stems[ids])]
        places = np.repeat(np.arange(len(ids)), n_stems[ids])
        occurrences = _Occurrences(stems, searched[places], clause_numbers(words, self.grammar))

        # Each wording is tried wherever its rarest stem occurs. Nearly all tries fail, and the signatures show that.
        word_signatures = np.zeros(len(n_stems), np.uint64)
        np.bitwise_or.at(word_signatures, np.repeat(np.arange(len(n_stems)), n_stems), _signatures(all_stems))
        n_wordings, n_words = np.diff(self._first_wording_of_stem)[stems], self._n_words
        tried, tried_at = ranges(self._first_wording_of_stem[stems], n_wordings), np.repeat(places, n_wordings)
        absent_bits = ~_nearby(word_signatures[ids])
        may_match = np.flatnonzero((self._further_signatures[tried] & absent_bits[tried_at]) == 0)
        tried, found = tried[may_match], searched[tried_at[may_match], None]

        # Its other stems are then looked for one by one.
        for place in range(1, MAX_WORDS):
            wanted, column = self.wordings[tried, place], found[:, 0].copy()
            has_more = np.flatnonzero(wanted != NO_WORD)
            if not len(has_more):
                found = np.column_stack([found, column])
                continue
            column[has_more] = occurrences.nearest(wanted[has_more], found[has_more, 0])
            is_possible = (wanted == NO_WORD) | ((column != NO_WORD) & (column[:, None] != found).all(axis=1))
            tried, found = tried[is_possible], np.column_stack([found, column])[is_possible]
            is_close = reduce(np.maximum, found.T) - reduce(np.minimum, found.T) < n_words[tried] + _SLACK
            tried, found = tried[is_close], found[is_close]
        return Matches(self.concepts[tried], found, n_words[tried])


def _signatures(stems: Array) -> Array:
    """For each stem, a few of 64 bits. Words whose stems together lack one of these bits do not have that stem."""
    hashes, one = scramble(stems.astype(np.uint64)), np.uint64(1)
    return (one << (hashes % 64)) | (one << (hashes // 64 % 64)) | (one << (hashes // 64**2 % 64))


def _nearby(signatures: Array) -> Array:
    """For each word, the signatures of all those that can be in one match with it."""
    nearby = np.zeros_like(signatures)
    for distance in range(1, MAX_WORDS + _SLACK):
        nearby[distance:] |= signatures[:-distance]
        nearby[:-distance] |= signatures[distance:]
    return nearby


class _Occurrences:
    """Where each stem occurs, as sorted keys that hold the stem and the position."""

    def __init__(self, stems: Array, positions: Array, clauses: Array) -> None:
        self.keys, self.clauses = np.sort(stems << 32 | positions), clauses

    def nearest(self, stems: Array, positions: Array) -> Array:
        """The nearest other position of each stem in the given position's clause and reach, or `NO_WORD`."""
        wanted = stems.astype(np.int64) << 32 | positions
        # Each position has this stem once at most, so the keys on either side are the nearest others.
        after = np.searchsorted(self.keys, wanted, "right")
        before = after - 1 - (self.keys[after - 1] == wanted)
        nearest, least_distance = np.full(len(wanted), NO_WORD), np.full(len(wanted), MAX_WORDS + _SLACK)
        for places in (before, after):
            keys = self.keys.take(places, mode="clip")
            distance, others = np.abs(keys - wanted), keys & 0xFFFFFFFF
            fits = (distance > 0) & (distance < least_distance) & (self.clauses[others] == self.clauses[positions])
            nearest, least_distance = np.where(fits, others, nearest), np.where(fits, distance, least_distance)
        return nearest
