"""Mask many texts and cut them into tokens. It works on arrays of code points, so that no string is made for each
occurrence of a token, and other threads can run meanwhile."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from farz.arrays import Array, hash_sequences, offsets_of, ranges
from farz.text.masking import may_need_masking
from farz.text.normaliser import Normaliser

_CLAUSE_MARKS = ";.,!?،؛؟\n"
_LAST_SPACE = 0x3000
_IN_A_TOKEN, _SPACE, _CLAUSE_MARK = 0, 1, 2
_KIND_OF_CODE = np.zeros(sys.maxunicode + 1, np.uint8)
_KIND_OF_CODE[[code for code in range(_LAST_SPACE + 1) if chr(code).isspace()]] = _SPACE
_KIND_OF_CODE[list(map(ord, _CLAUSE_MARKS))] = _CLAUSE_MARK
_BLOCK_CHARACTERS = 500_000
"""Texts are cut in blocks of about this size, which bounds memory."""


@dataclass(frozen=True)
class Tokens:
    """What stands between spaces and the marks that end a clause, as it was typed."""

    distinct: str
    """Each distinct token once, with a line feed after it."""
    ids: Array
    """The tokens of all the texts, in order."""
    offsets: Array
    """Where each text lies in `ids`."""
    breaks: Array
    """For each mark that ends a clause, the position in `ids` that follows it."""

    @classmethod
    def of(cls, texts: Iterable[str], normaliser: Normaliser) -> "Tokens":
        """Of the masked texts."""
        blocks = [_cut(_masked(_Joined.of(block), normaliser)) for block in _blocks(texts)]
        if len(blocks) == 1:
            return blocks[0]
        merged = _cut(_Joined.of([block.distinct for block in blocks]))
        ids, offsets, breaks, n_tokens = [], [np.zeros(1, int)], [], 0
        for block, start in zip(blocks, merged.offsets, strict=False):
            ids.append(merged.ids[start:][block.ids])
            offsets.append(block.offsets[1:] + n_tokens)
            breaks.append(block.breaks + n_tokens)
            n_tokens += len(block.ids)
        return cls(merged.distinct, np.concatenate(ids), np.concatenate(offsets), np.concatenate(breaks))

    @classmethod
    def of_text(cls, text: str) -> "Tokens":
        """Of one text, as it is."""
        return _cut(_Joined.of([text]))


@dataclass(frozen=True)
class _Joined:
    """Texts laid end to end, each with a space after it."""

    texts: list[str]
    codes: Array
    offsets: Array

    @classmethod
    def of(cls, texts: list[str]) -> "_Joined":
        codes = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), np.uint32)
        return cls(texts, codes, offsets_of(np.fromiter(map(len, texts), int, len(texts)) + 1))


def _blocks(texts: Iterable[str]) -> Iterator[list[str]]:
    """There is always at least one."""
    block, n_characters = list[str](), 0
    for text in texts:
        if n_characters > _BLOCK_CHARACTERS:
            yield block
            block, n_characters = [], 0
        block.append(text)
        n_characters += len(text)
    yield block


def _masked(joined: _Joined, normaliser: Normaliser) -> _Joined:
    texts = joined.texts.copy()
    for number in np.flatnonzero(may_need_masking(joined.codes, joined.offsets)).tolist():
        texts[number] = normaliser.mask(texts[number])
    return joined if texts == joined.texts else _Joined.of(texts)


def _cut(joined: _Joined) -> Tokens:
    kinds = _KIND_OF_CODE.take(joined.codes)
    is_in_a_token = kinds == _IN_A_TOKEN
    edges = np.flatnonzero(np.diff(is_in_a_token, prepend=False))
    starts, ends = edges[0::2], edges[1::2]
    hashes = hash_sequences(joined.codes[is_in_a_token], offsets_of(ends - starts))
    distinct_hashes, ids = np.unique(hashes, return_inverse=True)
    occurrences = np.empty(len(distinct_hashes), int)
    occurrences[ids] = np.arange(len(ids))
    widths = (ends - starts)[occurrences] + 1
    distinct = joined.codes[ranges(starts[occurrences], widths)]
    distinct[np.cumsum(widths) - 1] = ord("\n")
    return Tokens(
        distinct=distinct.tobytes().decode("utf-32-le", "surrogatepass"),
        ids=ids.astype(np.int32),
        offsets=np.searchsorted(starts, joined.offsets),
        breaks=np.searchsorted(starts, np.flatnonzero(kinds == _CLAUSE_MARK)),
    )
