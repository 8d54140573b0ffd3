"""How many texts were classified, by day, model, label and outcome. These counts outlast any erasure."""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from farz.desk.database import Database, upsert
from farz.desk.tables import volume
from farz.desk.values import day_of
from farz.model.prediction import Prediction

AUTOMATIC = "automatic"


class Cell(NamedTuple):
    day: str
    model: str
    label: str
    outcome: str
    """`AUTOMATIC`, or the reason for review."""


class Tally:
    """Counts in memory, and adds to the store now and then, so that an automatic decision waits for no disk."""

    def __init__(self, database: Database | None) -> None:
        self._database, self._unsaved = database, Counter[Cell]()
        self._counting, self._saving = threading.Lock(), threading.Lock()

    def count(self, predictions: Iterable[Prediction], model: str) -> None:
        day = day_of(time.time())
        with self._counting:
            for prediction in predictions:
                label = "" if prediction.label is None else str(prediction.label)
                self._unsaved[Cell(day, model, label, prediction.reason or AUTOMATIC)] += 1

    def save(self) -> None:
        with self._saving:
            if not (self._database and (counts := self._copy())):
                return
            with self._database.transaction() as connection:
                insert = upsert(connection, volume)
                added = {"texts": volume.c.texts + insert.excluded.texts}
                rows = [cell._asdict() | {"texts": count} for cell, count in counts.items()]
                connection.execute(insert.on_conflict_do_update(index_elements=Cell._fields, set_=added), rows)
            with self._counting:
                self._unsaved -= counts

    def since(self, first_day: str) -> Counter[Cell]:
        with self._saving:
            counts = Counter({cell: count for cell, count in self._copy().items() if cell.day >= first_day})
            if self._database:
                with self._database.connection() as connection:
                    rows = connection.execute(sa.select(volume).where(volume.c.day >= first_day))
                    counts.update({Cell(row.day, row.model, row.label, row.outcome): row.texts for row in rows})
        return counts

    def _copy(self) -> Counter[Cell]:
        with self._counting:
            return self._unsaved.copy()
