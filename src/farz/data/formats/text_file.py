"""A file's lines, whatever its encoding, and whether or not it is compressed."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, cast

from farz.data import limits
from farz.errors import TableError

_DETECTED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1256", "iso-8859-6"]
"""Any other must be named. With Windows-1252 among them, a little Arabic in English text is taken for accents."""
_LEAST_CONFIDENCE = 0.005
"""Damaged UTF-8 and Western text fit Windows-1256 too, but with less confidence than any Arabic does."""
_MISREAD_ARTICLE = "ال".encode().decode("cp1256")
_CHOICES = ["utf-8", "utf-16", "cp1256", "iso-8859-6", "cp1252"]
_CHUNK_BYTES, _BLOCK_CHARACTERS = 2**20, 2**16


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    n_bytes: int
    n_lines: int
    """At least as many as it has."""

    @classmethod
    def of(cls, path: Path, encoding: str | None) -> "TextFile":
        """It is measured first, so that a file past the limits is refused before any of it is parsed."""
        n_bytes = n_line_feeds = n_returns = 0
        with _opened(path) as file:
            for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                n_bytes += len(chunk)
                if is_compressed(path):
                    limits.check_unpacked(n_bytes, path.name)
                n_line_feeds, n_returns = n_line_feeds + chunk.count(b"\n"), n_returns + chunk.count(b"\r")
        return cls(path, encoding or _detected_encoding(path), n_bytes, max(n_line_feeds, n_returns) + 1)

    @property
    def name(self) -> str:
        return self.path.name

    @contextmanager
    def _decoded(self) -> Iterator[IO[str]]:
        try:
            with _opened(self.path) as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise _undecodable(self.path, f"is not all {self.encoding} text") from None

    def read(self) -> str:
        with self._decoded() as text:
            return text.read().removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        """With their line ends. Joined files have a byte-order mark where each began, and none is kept."""
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        with self._decoded() as text:
            while block := text.read(_BLOCK_CHARACTERS) + text.readline(limits.MAX_LINE_CHARACTERS):
                lines = io.StringIO(block, newline="").readlines()
                if max(map(len, lines)) >= limits.MAX_LINE_CHARACTERS:
                    raise TableError(
                        "too_large",
                        f"{self.name} has a line of over {limits.MAX_LINE_CHARACTERS:,} characters, which is the "
                        "limit. Write one row a line.",
                    )
                if not self.encoding.startswith("utf") and _MISREAD_ARTICLE in block:
                    raise _undecodable(self.path, f"has UTF-8 text among its {self.encoding}, as two joined files do")
                yield [line.removeprefix("\ufeff") for line in lines] if "\ufeff" in block else lines


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if is_compressed(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise TableError("damaged_file", f"{path.name} is cut short, or not a gzip file. Export it again.") from None


def _detected_encoding(path: Path) -> str:
    """A long file is judged by its start, where ASCII stands for UTF-8."""
    import chardet

    with _opened(path) as file:
        found = chardet.detect(
            file.read(_CHUNK_BYTES), max_bytes=_CHUNK_BYTES, include_encodings=_DETECTED, no_match_encoding=None
        )
    if not found["encoding"] or found["confidence"] < _LEAST_CONFIDENCE:
        raise _undecodable(path, "is not all UTF-8, UTF-16, Windows-1256 or ISO 8859-6 text")
    return found["encoding"].lower().replace("ascii", "utf-8").removesuffix("-sig")


def _undecodable(path: Path, cause: str) -> TableError:
    message = f"{path.name} {cause}. Save it again as CSV UTF-8, or name its encoding, as in --encoding cp1252."
    return TableError("wrong_encoding", message, choices=_CHOICES)
