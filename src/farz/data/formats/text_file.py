"""A file's lines, whatever its encoding, and whether or not it is compressed."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from farz.data import limits
from farz.errors import TableError

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1256", "iso8859_6", "cp1252"]
"""Those that are detected. Any other can be named."""
_MOST_MESS = 0.1
"""Half the library's default, at which it takes some unusual UTF-8 for Windows-1256."""
_CHUNK_BYTES = 2**20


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
            raise _undecodable(self.path, f"is not all {self.encoding.replace('_', '-')} text") from None

    def read(self) -> str:
        with self._decoded() as text:
            return text.read().removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        """With their line ends. Joined files have a byte-order mark where each began, and none is kept."""
        with self._decoded() as text:
            for line in iter(partial(text.readline, limits.MAX_LINE_CHARACTERS), ""):
                if len(line) == limits.MAX_LINE_CHARACTERS:
                    raise TableError(
                        "too_large",
                        f"{self.name} has a line of over {limits.MAX_LINE_CHARACTERS:,} characters, which is the "
                        "limit. Write one row a line.",
                    )
                yield line.removeprefix("\ufeff")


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
    from charset_normalizer import from_bytes

    match = from_bytes(_start_of(path), cp_isolation=ENCODINGS, threshold=_MOST_MESS, preemptive_behaviour=False).best()
    if match is None:
        raise _undecodable(path, "is not text in any one encoding that farz knows")
    return match.encoding


def _start_of(path: Path) -> bytes:
    """A long file is judged by its start, which must end between two characters of UTF-8 and of UTF-16."""
    with _opened(path) as file:
        start = bytearray(file.read(_CHUNK_BYTES))
        while (pair := file.read(2)) and (pair[0] >= 0x80 or pair[-1] >= 0xDC) and len(start) < 2 * _CHUNK_BYTES:
            start += pair
    return bytes(start)


def _undecodable(path: Path, cause: str) -> TableError:
    return TableError(
        "wrong_encoding",
        f"{path.name} {cause}. Save it again as CSV UTF-8, or name its encoding with --encoding.",
        choices=[name.replace("_", "-") for name in ENCODINGS],
    )
