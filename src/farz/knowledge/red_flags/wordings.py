"""Match the wordings of signs and concepts, and drop the matches that are denied, harmless or misread."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from farz.arrays import Array, sorted_distinct
from farz.knowledge.matching import MAX_WORDS, Matches
from farz.knowledge.red_flags.layout import Layout
from farz.knowledge.red_flags.vocabulary import Vocabulary
from farz.lazy import cached_property


@dataclass(frozen=True)
class Wordings:
    vocabulary: Vocabulary
    layout: Layout

    @cached_property
    def matches(self) -> Matches:
        """Those that count, with the own wordings after the concepts and the signs."""
        own = self._with_whole_negations(self.vocabulary.own_matcher.matches(self.layout.words))
        own = Matches(own.concepts + len(self.vocabulary.reader.concepts), own.positions, own.n_words)
        built_in, both = self.all_matches, self.all_matches + own
        look_alikes = both.where(np.isin(both.concepts, self.vocabulary.look_alikes))
        built_in = built_in.where(~self._is_harmless(built_in, look_alikes) & ~self._is_a_misread_time(built_in))
        matches = built_in + own.where(~self._follows_a_negation[own.starts])
        return matches.where(np.all(~self.is_denied[matches.positions], axis=1))

    @cached_property
    def positions_by_number(self) -> dict[int, Array]:
        """The positions of each concept, sign or wording that occurs, by its number."""
        matches = self.matches
        keys = sorted_distinct(matches.concepts[:, None].astype(np.int64) << 32 | matches.positions)
        numbers, starts = np.unique(keys >> 32, return_index=True)
        positions, bounds = keys & 0xFFFFFFFF, pairwise([*starts.tolist(), len(keys)])
        return {number: positions[start:end] for number, (start, end) in zip(numbers.tolist(), bounds, strict=True)}

    @cached_property
    def all_matches(self) -> Matches:
        """Of the concepts and the signs, before anything is found to be denied or harmless."""
        return self._with_whole_negations(self.vocabulary.reader.matcher.matches(self.layout.words))

    def _with_whole_negations(self, matches: Matches) -> Matches:
        """A negation belongs to the word after it, so "no breath" is not in "no shortness of breath"."""
        is_a_negation, is_a_filler = self.layout.is_a_negation, np.r_[self.layout.is_a_filler, False]
        is_kept = np.all(~is_a_negation[matches.positions], axis=1)
        positions = matches.positions[~is_kept]

        def has_word_at(distance: int) -> Array:
            return np.any((positions + distance)[:, :, None] == positions[:, None, :], axis=2)

        is_followed = has_word_at(1) | (is_a_filler[positions + 1] & has_word_at(2))
        is_kept[~is_kept] = (is_followed | ~is_a_negation[positions]).all(axis=1)
        return matches.where(is_kept)

    @cached_property
    def is_denied(self) -> Array:
        """By the knowledge's denials, or by a negation just before a sign, as in "he did not faint"."""
        vocabulary, matches, words = self.vocabulary, self.all_matches, self.layout.words
        is_denied = vocabulary.reader.denied(words, matches)
        deniable = matches.where(np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.deniable)))
        is_denied[deniable.positions[self._follows_a_negation[deniable.starts]]] = True
        return is_denied

    @cached_property
    def _follows_a_negation(self) -> Array:
        """Of one that is no part of a sign. ما also means "that", so it counts only where it opens a statement."""
        reading, opens_a_statement = self.vocabulary.reading, np.diff(self.layout.statements, prepend=-1) != 0
        is_a_negation = self.layout.words.is_among_without_and(reading.opening_negations)
        is_a_negation &= opens_a_statement
        is_a_negation |= self.layout.words.is_among_without_and(reading.negations)
        is_a_negation[self.all_matches.positions] = False
        return self.layout.follows(is_a_negation)

    def _is_harmless(self, matches: Matches, look_alikes: Matches) -> Array:
        """Whether a word of it is in a longer look-alike, is the number of an age, or is a unit after a number.

        An age of 40 is no fever of 40, and سم after a number is no poison but a length.
        """
        vocabulary = self.vocabulary
        look_alikes = look_alikes.where(_is_tight(look_alikes))
        lengths = np.zeros(len(self.layout.words.ids), int)
        np.maximum.at(lengths, look_alikes.positions, np.maximum(look_alikes.n_words, 2)[:, None])
        layout, is_a_number = self.layout, self.layout.words.is_word_that(str.isdecimal)
        is_a_unit = layout.words.is_among(vocabulary.reading.units) & layout.follows(is_a_number)
        lengths[is_a_unit | (layout.is_in_an_age & is_a_number)] = MAX_WORDS
        can_be_harmless = ~np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.never_harmless))
        return can_be_harmless & (lengths[matches.positions] > matches.n_words[:, None]).any(axis=1)

    def _is_a_misread_time(self, matches: Matches) -> Array:
        """Neither "aged two years, an hour ago" nor "the bleeding has not stopped" is over."""
        vocabulary, layout = self.vocabulary, self.layout
        is_doubtful = (layout.is_in_an_age | layout.follows(layout.is_a_negation))[matches.positions].any(axis=1)
        is_doubtful |= layout.is_a_filler[matches.ends - 1]
        is_of_time = np.isin(matches.concepts, vocabulary.numbers_of(vocabulary.reading.not_now))
        return is_of_time & (is_doubtful | ~_is_tight(matches))


def _is_tight(matches: Matches) -> Array:
    """With at most one other word among its own."""
    return matches.ends - matches.starts <= matches.n_words + 1
