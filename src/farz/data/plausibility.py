"""Refuse labels that are really patients' words. Labels are printed, and are saved in the model."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from farz.data.examples import Examples
from farz.data.labels import Label, tidy
from farz.data.roles import Roles
from farz.data.table import NumberedRow, Table
from farz.errors import DataError, TableError

_PLAUSIBLE_CLASSES, _ID_LIKE_SHARE = 50, 0.9
"""Past 50 classes, labels that differ in nine rows out of ten are ids or free text."""
_SENTENCE_WORDS = 6
"""A label of one row is taken for a sentence from this many words, if it is also twice as long as any usual label."""


def refuse_free_text(examples: Examples) -> None:
    n_classes = len(set(chain.from_iterable(examples.labels)))
    if n_classes > max(_PLAUSIBLE_CLASSES, _ID_LIKE_SHARE * len(examples)):
        raise DataError(
            f"{examples.source} has {n_classes:,} different labels in {len(examples):,} rows, so they look like ids "
            "or free text. Choose the column with --label-column."
        )
    refuse_sentences(examples)


def refuse_sentences(examples: Examples, known_labels: Sequence[Label] = ()) -> None:
    """An unquoted comma spills half a question into the label column, and labels are saved in the model."""
    counts = Counter(chain.from_iterable(examples.labels))
    counts.update(2 * [str(label) for label in known_labels])  # these count as usual
    usual_lengths = [len(label.split()) for label, count in counts.items() if count > 1]
    if not usual_lengths:
        return
    too_long = max(_SENTENCE_WORDS, 2 * max(usual_lengths))
    for label, count in counts.items():
        if count == 1 and len(label.split()) >= too_long:
            id = next(id for id, labels in zip(examples.ids, examples.labels, strict=True) if label in labels)
            raise DataError(
                f"{examples.source}, id {id}: the label is a whole sentence, and may be a piece of the patient's text. "
                "Put double quotes round a text that holds a comma, or shorten the label."
            )


def refuse_shifted_labels(rows: list[NumberedRow], roles: Roles, table: Table) -> None:
    """Where rows leave out their last cells, an unquoted comma moves the label one column on, with no cell too many."""
    label_at = roles.positions.get("label", [0])[-1]
    is_delimited = table.encoding and table.header_row
    if not is_delimited or label_at - 1 not in roles.positions.get("text", ()) or label_at + 1 == len(table.header):
        return
    counts = Counter(tidy(row[label_at]) for _, row in rows)
    with_a_class_beside = [
        (number, row) for number, row in rows if (cell := tidy(row[label_at + 1])) and counts[cell] > 1
    ]
    if with_a_class_beside and all(counts[tidy(row[label_at])] == 1 for _, row in with_a_class_beside):
        number = with_a_class_beside[0][0]
        message = (
            f"{table.source}, row {number}: the label stands one column too far. Put double quotes round the text."
        )
        raise TableError("too_many_cells", message, row=number)
