"""The decisions as tables, which `farz add`, `farz train` and `farz calibrate` read as they are."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from farz.desk.database import Database
from farz.desk.identity import draw, exported_id
from farz.desk.listing import IS_DECIDED
from farz.desk.tables import Priority, questions
from farz.desk.values import timestamp
from farz.desk.volume import AUTOMATIC, Cell

_COLUMNS = "number case_id case_key priority model text context label name decided_by decided_at"


def decided_rows(database: Database) -> list[sa.Row]:
    query = sa.select(*(questions.c[name] for name in _COLUMNS.split())).where(IS_DECIDED)
    with database.connection() as connection:
        return list(connection.execute(query.order_by(questions.c.decided_at, questions.c.number)))


def random_sample(rows: Sequence[sa.Row], volume: Mapping[Cell, int]) -> list[sa.Row]:
    """A sample of the traffic, which neither the spot checks nor the reviewed questions are by themselves.

    For each model that has served, the two are drawn in the proportion in which it decided alone and asked for review.
    """
    n_texts = Counter[tuple[str, bool]]()
    for cell, count in volume.items():
        n_texts[cell.model, cell.outcome == AUTOMATIC] += count * (cell.outcome != "empty")
    strata = defaultdict(list)
    for row in sorted(rows, key=lambda row: draw(row.case_key)):
        strata[row.model, row.priority == Priority.SPOT_CHECK].append(row)
    sample = []
    for model in {model for model, _ in n_texts}:
        parts = [(strata[model, alone], n_texts[model, alone]) for alone in (True, False) if n_texts[model, alone]]
        share = min((len(decided) / size for decided, size in parts), default=0)
        sample += [row for decided, size in parts for row in decided[: round(share * size)]]
    return sorted(sample, key=lambda row: row.number)


def table_of(rows: Sequence[sa.Row]) -> tuple[list[str], list[list[Any]]]:
    """A header and its rows. Any context comes last."""
    has_names = any(row.name for row in rows)
    header = ["id", "text", "label", *["category"] * has_names, "decided_by", "decided_at"]
    context = [name for name in dict.fromkeys(name for row in rows for name in row.context) if name not in header]
    return header + context, [
        [
            row.case_id or exported_id(row.number),
            row.text,
            row.label,
            *[row.name] * has_names,
            row.decided_by,
            timestamp(row.decided_at),
            *map(row.context.get, context),
        ]
        for row in rows
    ]
