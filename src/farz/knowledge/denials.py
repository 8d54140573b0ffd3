"""Find the words that a patient denies, as in "I have no toothache".

Only concepts and a few general words can be denied. Most negations are the complaint itself ("I cannot sleep"), and so
is a wording that holds its own negation ("no period").
"""

import numpy as np

from farz.arrays import Array
from farz.knowledge.matching import Matches, clause_numbers
from farz.text.language import Language
from farz.text.words import Words

_MAX_WORDS = 12
"""How far a denial reaches at most."""


def denied_words(words: Words, matches: Matches, is_deniable: Array, language: Language) -> Array:
    """For each entry of `words.ids`, whether it is denied. `is_deniable` has an entry for each concept."""
    is_denied = np.zeros(len(words.ids), bool)
    cues, first_words = language.denial.cues, {cue[0] for cue in language.denial.cues}
    may_start_a_cue = np.array([not first_words.isdisjoint((word, word.removeprefix("و"))) for word in words.distinct])
    if not may_start_a_cue.any():
        return is_denied

    longest = matches.longest()
    in_a_match = np.array([word in language.denial.complaints for word in words.distinct])[words.ids]
    in_a_deniable = in_a_match.copy()
    in_a_match[longest.positions] = True
    in_a_deniable[longest.positions[is_deniable[longest.concepts]]] = True
    clauses, longest_cue = clause_numbers(words, language.grammar), max(map(len, cues))
    clause_ends = np.searchsorted(clauses, clauses, "right")

    for start in np.flatnonzero(may_start_a_cue[words.ids]).tolist():
        clause = words.between(start, min(clause_ends[start], start + _MAX_WORDS))
        # A link such as "ولا" also means "or", so by itself it only carries a denial on.
        shortest_cue = 2 if clause[0] in language.denial.links else 1
        if clause[0] not in first_words:
            clause[0] = clause[0].removeprefix("و")
        cue_length = next((n for n in range(longest_cue, shortest_cue - 1, -1) if tuple(clause[:n]) in cues), 0)
        if cue_length and not in_a_match[start]:
            after = slice(start + cue_length, start + len(clause))
            reach = _reach(clause[cue_length:], in_a_match[after], in_a_deniable[after], language)
            is_denied[after.start : after.start + reach] = True
    return is_denied


def _reach(following: list[str], in_a_match: Array, in_a_deniable: Array, language: Language) -> int:
    """How many of the words after a cue it denies: a deniable concept, and then what belongs to it or is linked."""
    denial, fillers, reach = language.denial, language.grammar.fillers, 0
    for place, word in enumerate(following):
        if reach and (word in ("و", "عندي", "عنده", "عندها", "لدي", "انا") or word.startswith(("وال", "وعند"))):
            break
        if word in denial.between or word in fillers or word in denial.links:
            continue
        is_linked = place > 0 and following[place - 1] in denial.links
        starts_with_and = word.startswith("و") and not word.startswith(("وج", "ور")) and not is_linked
        if not (in_a_match[place] if reach else in_a_deniable[place]) or (reach and starts_with_and):
            break
        reach = place + 1
    return reach
