"""fastText's format: one text a line, with a word `__label__NAME` for each of its labels."""

import re
from collections.abc import Iterator

from farz.data import limits
from farz.data.formats.text_file import TextFile
from farz.data.table import NumberedRow, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext(file: TextFile) -> bool:
    """A table starts with its header, which has no such word."""
    return _LABEL.search(next((line for line in file.lines() if line.strip()), "")) is not None


def read_fasttext(file: TextFile) -> Table:
    limits.check_rows(file.n_lines - 1, file.name)

    def rows() -> Iterator[NumberedRow]:
        for number, line in enumerate(file.lines(), 1):
            if line.strip():
                # Some sets are published as "__label__3 , the text".
                yield number, [_LABEL.sub("", line).strip().removeprefix(", "), _LABEL.findall(line)]

    return Table(file.name, ["text", "label"], rows(), encoding=file.encoding)
