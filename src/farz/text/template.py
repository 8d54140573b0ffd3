"""AbjadMed's question-and-answer template."""

import re
from functools import lru_cache

from farz.text.characters import INVISIBLE
from farz.text.folding import fold
from farz.text.markup import unescaped, without_tags

QUESTION_MARKER = "السؤال\n-------\n"
ANSWER_MARKER = "\n\nالجواب\n-------\n"
_QUESTION, _ANSWER = fold("السؤال"), fold("الجواب")
_RULE = re.compile(rf"-(?:[{INVISIBLE}]*-){{2,}}")
_USUAL = re.compile(rf"{QUESTION_MARKER}(?P<question>[^-<&\\_]*){ANSWER_MARKER}")
"""The template to the letter, round a question in which no dash or markup could be part of another marker."""
_BLANK = " \t\r\n" + "".join(re.findall(f"[{INVISIBLE}]", "".join(map(chr, [0x61C, *range(0x2000, 0x2070)]))))
_LONGEST_MARKER = 80
"""How many characters before a rule of dashes are searched for the marker word, decoration included."""


@lru_cache(maxsize=256)
def _marker(before: str) -> tuple[str, int]:
    """The last word of `before` if it is a marker word, and its distance from the end."""
    rest = before
    for token in reversed(before.split()):
        rest = rest[: rest.rindex(token)]
        if word := fold(token).strip():
            return (word, len(before) - len(rest)) if word in (_QUESTION, _ANSWER) else ("", 0)
    return "", 0


def _wordless(text: str) -> bool:
    return not text or not fold(text).strip()


def spans(text: str) -> tuple[slice, slice]:
    """Where the question and the answer lie. A marker is its word followed by a rule of dashes."""
    start, inline, is_first_marker = 0, None, True
    if "--" in text:
        text = unescaped(without_tags(text, keep_length=True), keep_length=True)
    for rule in _RULE.finditer(text):
        before = text[max(0, rule.start() - _LONGEST_MARKER) : rule.start()]
        # Only the marker's own line is looked at, so that the cache holds markers and is hit.
        line = before.rstrip(_BLANK).rfind("\n") + 1
        word, distance = _marker(before[line:])
        at = rule.start() - distance
        if word == _QUESTION and is_first_marker:
            start, is_first_marker = rule.end() if _wordless(text[:at]) else 0, False
        elif word == _ANSWER:
            parts = slice(start, at), slice(rule.end(), len(text))
            if _wordless(before[line : len(before) - distance]):
                return parts
            inline = inline or parts  # a template whose line breaks were lost
    return inline or (slice(start, len(text)), slice(len(text), len(text)))


def split(text: str) -> tuple[str, str]:
    if usual := _USUAL.match(text):
        return usual["question"].strip(), text[usual.end() :].strip()
    question, answer = spans(text)
    return text[question].strip(), text[answer].strip()


def join(question: str, answer: str) -> str:
    return QUESTION_MARKER + question + (ANSWER_MARKER + answer if answer else "")
