"""All that a pattern may name: concepts, signs, ages, ranges and wordings of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from farz.errors import RecipeError
from farz.knowledge.matching import MAX_WORDS, ConceptMatcher
from farz.knowledge.reader import Reader, stems_of
from farz.knowledge.red_flags.definitions import Definitions, Reading, is_a_wording, number_range, parts_of, spellings

LOOK_ALIKE = "look-alike"
"""The sign for harmless phrases, such as "dying of hunger". Its words count for no shorter wording."""


@dataclass(frozen=True)
class Vocabulary:
    reader: Reader
    """Its concepts include the signs that have wordings."""
    reading: Reading
    patterns: Mapping[str, list[str]]
    """Of the signs that are made of others."""
    own_wordings: list[str]
    """Those that stand in the patterns themselves."""
    own_matcher: ConceptMatcher

    @classmethod
    def of(cls, reader: Reader, definitions: Definitions) -> "Vocabulary":
        """A pattern that names something unknown is an error, since it would never hold."""
        own = [name for name in definitions.names_used if is_a_wording(name)]
        spelled = [(spelling, number) for number, name in enumerate(own) for spelling in spellings(name)]
        stems = stems_of((spelling for spelling, _ in spelled), reader.normaliser)
        matcher = ConceptMatcher.of(zip(stems, (number for _, number in spelled), strict=True), reader.matcher.grammar)
        if left_out := set(range(len(own))).difference(matcher.concepts.tolist()):
            raise RecipeError(f"The wording {own[min(left_out)]!r} must have 1 to {MAX_WORDS} words. Part it with +.")
        vocabulary = cls(reader, definitions.reading, definitions.signs, own, matcher)
        known = vocabulary.numbers.keys() | definitions.signs.keys() | definitions.reading.ages.keys()
        for name in definitions.names_used:
            if name not in known and not number_range(name):
                closest = "".join(f"Did you mean {one!r}? " for one in get_close_matches(name, sorted(known), n=1))
                raise RecipeError(f"Unknown sign {name!r}. {closest}To match these very words, put them in quotes.")
        _refuse_circles(definitions.signs)
        return vocabulary

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Of the concepts, the signs and then the own wordings."""
        names = [*(name for name, _, _ in self.reader.concepts), *self.own_wordings]
        return {name: number for number, name in enumerate(names)}

    @cached_property
    def look_alikes(self) -> list[int]:
        own = [name for pattern in self.patterns.get(LOOK_ALIKE, ()) for name in parts_of(pattern)[0].alternatives]
        return [self.numbers[name] for name in (LOOK_ALIKE, *own) if name in self.numbers]

    def numbers_of(self, names: list[str]) -> list[int]:
        return [self.numbers[name] for name in names]


def _refuse_circles(signs: Mapping[str, list[str]]) -> None:
    made_of = {
        sign: {name for pattern in patterns for part in parts_of(pattern) for name in part.alternatives}
        for sign, patterns in signs.items()
    }
    try:
        TopologicalSorter(made_of).prepare()
    except CycleError as error:
        raise RecipeError(f"The sign {error.args[1][0]!r} is made of itself. Give the new sign another name.") from None
