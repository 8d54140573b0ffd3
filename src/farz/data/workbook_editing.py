"""Copy a workbook with some cells of one sheet changed or added.

A library would load the workbook and save it anew, and so lose its charts and the values of its formulas. This changes
only the XML of those cells, and every other byte stays as it was.
"""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZIP_DEFLATED, ZipFile

from farz.data import limits
from farz.data.formats.workbook_parts import related_parts, sheet_part
from farz.data.table import Table, column_letter, column_position
from farz.data.writing import flat, too_wide
from farz.errors import DataError
from farz.files import replacing

Edits = Mapping[int, Mapping[int, object]]
"""By the row's number, and then by the column."""
_ROW = re.compile(
    r"<(?P<prefix>(?:\w+:)?)row\b(?P<attributes>[^>]*?)(?:/>|>(?P<cells>.*?)</(?P=prefix)row>)", re.DOTALL
)
_CELL = re.compile(r"<(?P<prefix>(?:\w+:)?)c\b(?P<attributes>[^>]*?)(?:/>|>.*?</(?P=prefix)c>)", re.DOTALL)
_PLACE, _STYLE, _SPANS = (re.compile(rf"""\s{name}=["']([^"']*)["']""") for name in ("r", "s", "spans"))
_FORMULA = re.compile(r"<(?:\w+:)?f\b")
_RANGE = re.compile(r"""(<(?:\w+:)?(dimension|autoFilter|table)\b[^>]*?\sref=["']([A-Z]+)(\d+):)([A-Z]+)""")
_TABLE_COLUMN = re.compile(r"""(<((?:\w+:)?)tableColumn\b[^>]*?\sname=)("[^"]*"|'[^']*')""")
_COLUMN_RANGE, _COLUMN_BOUND = re.compile(r"<((?:\w+:)?)col [^>]*/>"), re.compile(r"""\b(min|max)=["'](\d+)["']""")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class NewColumns:
    names: Sequence[str]
    rows: Mapping[int, Sequence[object]]
    """By the row's number."""


def can_edit(source: Path, out: Path) -> bool:
    return source.suffix.lower() == out.suffix.lower() == ".xlsx"


def edit_sheet(source: Path, out: Path, table: Table, changed_cells: Edits, added: NewColumns | None = None) -> None:
    """The columns of `changed_cells` are positions in `table`, which was read from `source`."""
    assert table.sheet and table.sheet_columns and table.header_row, "the table comes from a workbook"
    places, header_row = table.sheet_columns, table.header_row
    edits = {row: {places[at]: value for at, value in cells.items()} for row, cells in changed_cells.items()}
    renamed = {column: str(name) for column, name in edits.get(header_row, {}).items()}
    new = _free_columns(table, len(added.names)) if added else range(0)
    for row, values in ({header_row: added.names, **added.rows} if added else {}).items():
        edits.setdefault(row, {}).update(zip(new, values, strict=True))

    with ZipFile(source) as book, replacing(out) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as copy:
        sheet = sheet_part(book, table.sheet)
        excel_tables = [part for part in related_parts(book, sheet).values() if "/tables/" in part]
        if excel_tables:
            _check_no_formula_names(book, [table.header[places.index(column)] for column in renamed], table.source)
        for name in book.namelist():
            if name == sheet:
                xml = _with_cells(book.read(name).decode(), edits, header_row, table.source)
                copy.writestr(name, _shown(_widened(xml, header_row, new), new))
            elif name in excel_tables:
                copy.writestr(name, _edited_table(book.read(name).decode(), header_row, renamed, new, added))
            else:
                with book.open(name) as part, copy.open(name, "w") as target:
                    shutil.copyfileobj(part, target)


def _check_no_formula_names(book: ZipFile, columns: list[str], source: str) -> None:
    """A formula such as COUNTIF(Table1[label], ...) would go on to count the predictions."""
    parts = [name for name in book.namelist() if "/worksheets/" in name or "/tables/" in name]
    for column in columns:
        reference = re.compile(rf"[\[,@]{re.escape(column)}\]".encode())
        if any(reference.search(book.read(name)) for name in parts):
            raise DataError(
                f"{source}: a formula refers to the column {column!r}, and the predictions have one of that name. "
                "Rename yours, or write a .csv file."
            )


def _free_columns(table: Table, count: int) -> range:
    """The first empty ones after the last named column, which need not be after a stray note far to the right."""
    in_use = table.sheet_columns or []
    start = max(place for place, name in zip(in_use, table.header, strict=True) if name.strip()) + 1
    for place in in_use:
        if start <= place < start + count:
            start = place + 1
    if start + count > limits.MAX_COLUMNS:
        raise too_wide(start + count)
    return range(start, start + count)


def _with_cells(xml: str, edits: Edits, header_row: int, source: str) -> str:
    number = 0

    def edited_row(row: re.Match[str]) -> str:
        nonlocal number
        number = int(place[1]) if (place := _PLACE.search(row["attributes"])) else number + 1
        if number not in edits:
            return row[0]
        cells, prefix = _cells_by_column(row["cells"] or ""), row["prefix"]
        for column, value in sorted(edits[number].items()):
            old = cells.get(column, "")
            if _FORMULA.search(old):
                raise DataError(
                    f"{source}: cell {column_letter(column)}{number} is a formula, and would have to be replaced. "
                    "Paste that column as values, or write a .csv file."
                )
            # A new name looks like the one before it.
            model = old or (cells.get(column - 1, "") if number == header_row else "")
            style = own[0] if (own := _STYLE.search(model.partition(">")[0])) else ""
            cells[column] = _cell(prefix, f"{column_letter(column)}{number}", style, flat(value))
        in_order = "".join(cell for _, cell in sorted(cells.items()))
        return f"<{prefix}row{_SPANS.sub('', row['attributes'])}>{in_order}</{prefix}row>"

    return _ROW.sub(edited_row, xml)


def _cells_by_column(xml: str) -> dict[int, str]:
    cells, column = {}, -1
    for cell in _CELL.finditer(xml):
        place = _PLACE.search(cell["attributes"])
        column = column_position(place[1].rstrip("0123456789")) if place else column + 1
        cells[column] = cell[0]
    return cells


def _cell(prefix: str, name: str, style: str, value: object) -> str:
    """A text is stored as one, so it never becomes a formula."""
    start = f'<{prefix}c r="{name}"{style}'
    if value is None or value == "":
        return f"{start}/>"
    if isinstance(value, bool):
        return f'{start} t="b"><{prefix}v>{int(value)}</{prefix}v></{prefix}c>'
    if isinstance(value, int | float) and abs(value) < 10**15:
        return f"{start}><{prefix}v>{value}</{prefix}v></{prefix}c>"
    text = f'<{prefix}t xml:space="preserve">{escape(_NOT_IN_XML.sub(" ", str(value)))}</{prefix}t>'
    return f'{start} t="inlineStr"><{prefix}is>{text}</{prefix}is></{prefix}c>'


def _widened(xml: str, header_row: int, new: range) -> str:
    """A filter or a table must take in the new columns, or else sorting would part rows from their predictions."""

    def widened(match: re.Match[str]) -> str:
        start, element, _, first_row, last_letters = match.groups()
        last = column_position(last_letters)
        takes_them = element == "dimension" or (int(first_row) == header_row and last + 1 >= new.start)
        return start + column_letter(max(last, new[-1])) if takes_them else match[0]

    return _RANGE.sub(widened, xml) if new else xml


def _shown(xml: str, new: range) -> str:
    """People hide the columns that they do not use, so the new ones are taken out of every range of widths."""

    def without_new(match: re.Match[str]) -> str:
        bounds = {name: int(number) for name, number in _COLUMN_BOUND.findall(match[0])}
        first, last = bounds.get("min", 0), bounds.get("max", 0)
        if last <= new.start or first > new.stop:
            return match[0]
        pieces = [(first, new.start, match[0]), (new.stop + 1, last, match[0])]
        pieces.insert(1, (max(first, new.start + 1), min(last, new.stop), f'<{match[1]}col width="12"/>'))
        return "".join(
            _COLUMN_BOUND.sub("", element).replace("col ", f'col min="{low}" max="{high}" ', 1)
            for low, high, element in pieces
            if low <= high
        )

    return _COLUMN_RANGE.sub(without_new, xml) if new else xml


def _edited_table(xml: str, header_row: int, renamed: Mapping[int, str], new: range, added: NewColumns | None) -> str:
    """A range that is formatted as a table has its own list of the header's names, which must agree with the cells."""
    extent = _RANGE.search(xml)
    if not extent or int(extent[4]) != header_row:
        return xml
    first, last = column_position(extent[3]), column_position(extent[5])
    columns = iter(range(first, last + 1))
    xml = _TABLE_COLUMN.sub(
        lambda match: match[1] + quoteattr(renamed[at]) if (at := next(columns)) in renamed else match[0], xml
    )
    if not added or last + 1 != new.start:
        return xml
    prefix = match[2] if (match := _TABLE_COLUMN.search(xml)) else ""
    first_id = max(map(int, re.findall(r"""\sid=["'](\d+)""", xml))) + 1
    entries = "".join(
        f'<{prefix}tableColumn id="{id}" name={quoteattr(name)}/>' for id, name in enumerate(added.names, first_id)
    )
    xml = re.sub(r"""(tableColumns\s+count=["'])\d+""", rf"\g<1>{new[-1] - first + 1}", xml)
    return _widened(xml.replace(f"</{prefix}tableColumns>", f"{entries}</{prefix}tableColumns>"), header_row, new)
