"""Work a word out once. A service meets the same few thousand words in batch after batch."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_WORDS, _LONGEST_WORD = 50_000, 40


class Remembered(dict[str, T]):
    """Each word's result, which is computed when it is first asked for."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        super().__init__()
        self._compute = compute

    def __missing__(self, word: str) -> T:
        result = self._compute(word)
        if len(self) >= _MOST_WORDS:
            self.clear()
        if len(word) <= _LONGEST_WORD:
            self[word] = result
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """The words are patients', and stay out of a pickle."""
        return Remembered, (self._compute,)
