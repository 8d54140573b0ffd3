"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from farz.data import limits
from farz.data.table import NumberedRow, Table
from farz.errors import TableError

_BATCH_ROWS = 10_000


def read_parquet(path: Path) -> Table:
    def batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        with _refusing_damage(path):
            yield from frame.collect_batches(chunk_size=_BATCH_ROWS)

    with _refusing_damage(path):
        frame = pl.scan_parquet(path, glob=False)
        schema = frame.collect_schema()
        limits.check_columns(len(schema), path.name)
        limits.check_rows(frame.select(pl.len()).collect().item(), path.name)
    # A text that is repeated is stored once, so the file's own size says nothing.
    texts = pl.selectors.string(include_categorical=True).cast(pl.String)
    n_bytes = 0
    for lengths in batches(frame.select(texts.str.len_bytes().cast(pl.Int64))):
        n_bytes += sum(int(column.sum()) for column in lengths)
        limits.check_unpacked(n_bytes, path.name, max(limits.MAX_UNPACKED_BYTES, path.stat().st_size))

    def rows() -> Iterator[NumberedRow]:
        return enumerate((row for batch in batches(frame) for row in batch.iter_rows()), 1)

    return Table(path.name, schema.names(), rows())


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        raise TableError("damaged_file", f"{path.name} is damaged or not a Parquet file. Export it again.") from None
