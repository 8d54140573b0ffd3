"""Tell whether a text has any complaint in it. "My child" has none, however sure a model is of its class."""

import numpy as np

from farz.arrays import Array
from farz.knowledge.red_flags.signs import Signs

_COMPLAINT_KINDS = ("symptom", "condition", "injury", "test", "procedure", "drug")


def has_complaint(signs: Signs) -> Array:
    """For each row. The knowledge lacks many complaints, so words that it does not know can stand for one.

    One such word is enough beside a body part or a topic, and two are enough by themselves. Beside a person alone they
    are not, since a model would then route by the person.
    """
    words, reader, matches = signs.words, signs.vocabulary.reader, signs.wordings.all_matches
    kinds, ages = reader.kinds[matches.concepts], reader.language.age

    def is_in(*wanted: str) -> Array:
        is_inside = np.zeros(len(words.ids), bool)
        is_inside[matches.positions[np.isin(kinds, wanted)]] = True
        return is_inside

    def count(is_counted: Array) -> Array:
        return np.bincount(
            signs.layout.rows_of(is_counted & ~signs.wordings.is_denied), minlength=len(words.lengths) // 2
        )

    small_talk = (
        signs.vocabulary.reading.small_talk | reader.language.grammar.fillers | reader.language.denial.negations
    )
    is_small_talk = words.is_word_that(lambda word: word.isdecimal() or not small_talk.isdisjoint((word, word[1:])))
    is_a_person = is_in("person") | signs.layout.is_in_an_age
    is_a_person |= (words.is_among(ages.children) | words.is_among(ages.people)) & ~is_small_talk
    is_a_subject = is_in("body part") | (is_in("topic") & ~is_small_talk)
    n_others = count(~(is_small_talk | is_a_person | is_in("body part")))
    enough_others = np.select([count(is_a_subject) > 0, count(is_a_person) > 0], [1, np.inf], 2)
    return (count(is_in(*_COMPLAINT_KINDS)) > 0) | (n_others >= enough_others)
