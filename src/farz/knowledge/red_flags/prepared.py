"""Make the red flags' tables ready for use. That takes some seconds, so the result is kept in the user's cache."""

import logging
import threading
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from farz.cache import cached_state, source_hash
from farz.data.texts import Texts
from farz.knowledge.content import Concept, Content, Question, read_content, read_language
from farz.knowledge.reader import Reader
from farz.knowledge.red_flags.definitions import ROUTINE, Example, built_in, read_examples, read_wordings, spellings
from farz.knowledge.red_flags.likeness import Likeness
from farz.knowledge.red_flags.signs import Signs
from farz.knowledge.red_flags.vocabulary import Vocabulary
from farz.text.normaliser import latest

log = logging.getLogger(__name__)
_PREPARING = threading.Lock()


@dataclass(frozen=True)
class Prepared:
    reader: Reader
    likeness: Likeness


@cache
def tables_version() -> str:
    """A hash of the knowledge, and of the code that reads texts with it."""
    return source_hash("knowledge", "text")


def prepared() -> Prepared:
    """The threads that classify one file wait for the first of them to do this."""
    with _PREPARING:
        return _loaded_or_prepared()


@cache
def _loaded_or_prepared() -> Prepared:
    state = cached_state("red-flags", _prepare)
    return Prepared(Reader.from_state(state["reader"]), Likeness(**state["likeness"]))


def _prepare() -> dict[str, Any]:
    log.info("Preparing the red flags. This takes a few seconds, the first time.")
    content, examples = read_content(), read_examples()
    routine = [Example(text, ROUTINE) for text in _routine_texts(content, {example.text for example in examples})]
    reader = _reader(content, examples)
    read = reader.in_arabic_letters(Texts.of_questions([example.text for example in examples + routine]))
    signs = Signs(Vocabulary.of(reader, built_in()), read.words)
    return {"reader": reader.state(), "likeness": asdict(Likeness.fit(examples + routine, signs))}


def _routine_texts(content: Content, example_texts: set[str]) -> list[str]:
    """The knowledge's questions that are not among the examples, and the names of people and of body parts."""
    concepts = (concept for concept in content.concepts.values() if concept.kind in ("person", "body part"))
    questions = [question.text for question in content.questions if question.text not in example_texts]
    return questions + [wording for concept in concepts for wording in concept.wordings]


def _reader(content: Content, examples: list[Example]) -> Reader:
    """The knowledge's reader, with each sign as one more concept, and with the examples' words for Arabizi."""
    language, definitions = read_language(), built_in()
    language["grammar"] |= definitions.grammar
    signs = {}
    for name, wordings in read_wordings().items():
        kind = "symptom" if name in definitions.reading.deniable else "sign"
        signs[f"sign {name}"] = Concept(name, kind, [], [one for wording in wordings for one in spellings(wording)])
    questions = [Question(example.text, [], is_built_in=True) for example in examples]
    extended = Content(content.specialties, content.concepts | signs, content.questions + questions)
    return Reader.of(extended, language, latest())
