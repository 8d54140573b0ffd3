"""Find the words that a patient denies, as in "I have no toothache".

Only concepts and a few general words can be denied. Most negations are the complaint itself ("I cannot sleep"), and so
is a wording that holds its own negation ("no period"). To drop a symptom that is there does more harm than to keep one
that is not, so whatever is doubtful is kept.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np

from farz.arrays import Array
from farz.knowledge.matching import Matches, clause_numbers
from farz.text.language import DenialWords, Language
from farz.text.words import Words

_MAX_WORDS = 14
"""How many words are looked at on each side of a cue."""


class Role(IntEnum):
    """What a concept is to a denial."""

    NONE = 0
    OTHER = 1
    BODY_PART = 2
    COMPLAINT = 3


@dataclass(frozen=True)
class _Word:
    text: str
    role: int
    words_left: int
    """How many words its concept spans, from this one on."""


def in_a_clause_with_a_cue(words: Words, language: Language) -> Array:
    """For each entry of `words.ids`. `denied_words` needs the matches of these clauses only."""
    clauses = clause_numbers(words, language.grammar)
    return np.isin(clauses, clauses[_may_start_a_cue(words, language.denial)], kind="table")


def denied_words(words: Words, matches: Matches, roles: Array, language: Language) -> Array:
    """For each entry of `words.ids`, whether it is denied. `roles` has an entry for each concept."""
    denial, is_denied = language.denial, np.zeros(len(words.ids), bool)
    may_start_a_cue = _may_start_a_cue(words, denial)
    if not may_start_a_cue.any():
        return is_denied

    longest, positions = matches.longest(), np.arange(len(words.ids))
    word_roles = Role.COMPLAINT * words.is_among(denial.complaints)
    np.maximum.at(word_roles, longest.positions, roles[longest.concepts, None])
    match_ends = positions + 1
    np.maximum.at(match_ends, longest.positions, longest.ends[:, None])

    clauses = clause_numbers(words, language.grammar)
    starts = np.flatnonzero(may_start_a_cue & _leads_to_a_complaint(words, word_roles, language))
    firsts = np.maximum(np.searchsorted(clauses, clauses[starts]), starts - _MAX_WORDS)
    ends = np.minimum(np.searchsorted(clauses, clauses[starts], "right"), starts + _MAX_WORDS)
    for first, start, end in zip(firsts.tolist(), starts.tolist(), ends.tolist(), strict=True):
        before, clause = words.between(first, start), words.between(start, end)
        if not (cue := _cue(before, clause, denial)):
            continue
        after = range(start + len(cue), end)
        # A cue can be part of a complaint ("no period"), unless a longer one runs on from there ("no period delay").
        if not after or (word_roles[start] != Role.NONE and match_ends[after.start] <= match_ends[start]):
            continue
        if _has_an_exception(words, after, denial):
            continue
        following = [_Word(clause[at - start], word_roles[at], match_ends[at] - at) for at in after]
        reach = _reach(following, language)
        if cue not in denial.list_cues or any(word.text in denial.links for word in following[:reach]):
            is_denied[after.start : after.start + reach] = True
    return is_denied


def _may_start_a_cue(words: Words, denial: DenialWords) -> Array:
    return words.is_among(denial.first_words | {"و" + word for word in denial.first_words})


def _leads_to_a_complaint(words: Words, roles: Array, language: Language) -> Array:
    """For each word, whether only a cue's words and fillers part it from a complaint. Few negations are followed so."""
    denial = language.denial
    passed_over = denial.between.union(language.grammar.fillers, *(cue[1:] for cue in denial.all_cues))
    is_a_complaint = roles == Role.COMPLAINT
    stops = np.flatnonzero(is_a_complaint | ~words.is_among(passed_over))
    next_stops = np.searchsorted(stops, np.arange(len(roles)), "right")
    return np.r_[is_a_complaint[stops], False][next_stops]


def _without_and(word: str, denial: DenialWords) -> str:
    return word if word in denial.first_words else word.removeprefix("و")


def _cue(before: list[str], clause: list[str], denial: DenialWords) -> tuple[str, ...]:
    """The longest cue that the clause starts with, if it is a negation there."""
    words = (_without_and(clause[0], denial), *clause[1:])
    cue = next((words[:n] for n in range(denial.longest_cue, 0, -1) if words[:n] in denial.all_cues), ())
    if before and any((word, clause[0]) in denial.look_alikes for word in (before[-1], before[-1].removeprefix("و"))):
        return ()
    if cue in denial.without_cues and any(word.removeprefix("و") in denial.negations for word in before):
        return ()  # "no day without a headache"
    if len(cue) == 1 and clause[0] in denial.links:
        return ()  # "ولا" also means "or", so by itself it only carries a denial on
    return cue


def _has_an_exception(words: Words, after: range, denial: DenialWords) -> bool:
    """The two words after the clause count too where no punctuation ends it, since "except" starts a new one."""
    end = after.stop
    if end < len(words.ids) and not words.after_break[end]:
        end = min(end + 2, words.offsets[words.text_of_each[after.start] + 1])
    following = words.between(after.start, end)
    return not denial.exceptions.isdisjoint([*zip(following), *pairwise(following)])


def _reach(following: list[_Word], language: Language) -> int:
    """How many of the words after a cue it denies: a complaint, where in the body it is, and what is linked to it."""
    denial, reach, place, may_be_a_complaint = language.denial, 0, 0, True
    while place < len(following):
        word, length = following[place], 1
        if word.text in denial.links and reach:
            may_be_a_complaint = True
        elif word.text in denial.stops or (not may_be_a_complaint and word.text in denial.later_stops):
            break
        elif word.text in denial.between or word.text in language.grammar.fillers:
            pass
        elif word.role == Role.COMPLAINT and may_be_a_complaint:
            length, may_be_a_complaint = _concept_length(following[place:], denial), False
            reach = place + length
        elif word.role == Role.BODY_PART and reach and not word.text.startswith("و"):
            length = _concept_length(following[place:], denial)
            reach = place + length
        else:
            break
        place += length
    is_only_about_degree = any(word.text in denial.degrees for word in following[: reach + 1])
    return 0 if is_only_about_degree else reach


def _concept_length(words: list[_Word], denial: DenialWords) -> int:
    """How many words the concept at the start has. A wording can span a word such as "and", but a denial cannot."""
    ends = denial.stops | denial.later_stops
    spanned = [word.text for word in words[: words[0].words_left]]
    return next((n for n, text in enumerate(spanned) if n and (text in ends or text.startswith("و"))), len(spanned))
