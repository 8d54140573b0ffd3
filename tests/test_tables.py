import csv
import gzip
import json
from unittest.mock import patch

import openpyxl
import pandas as pd
import polars as pl
import pytest
from conftest import TEST, TOOTHACHE, TRAIN, labels_of, read_csv, workbook, write_csv
from hypothesis import given
from hypothesis import strategies as st

from farz.data.columns import Columns
from farz.data.formats.text_file import TextFile
from farz.data.loading import load_examples
from farz.data.roles import Use
from farz.errors import DataError

HEADER = ["id", "text", "category"]
ROWS = [["007", 'ضرسي يؤلمني، "جدا"; منذ\nيومين, تقريبا', "أسنان"], ["008", "حكة في الجلد", "جلدية"]]


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def saved(path, content):
    path.write_bytes(content)
    return path


def label_studio_task(row):
    result = {"type": "choices", "value": {"choices": [row[2]]}}
    return {"id": 1, "data": {"id": row[0], "text": row[1]}, "annotations": [{"result": [result]}]}


def spill_error():
    cell = openpyxl.cell.Cell(None, value="#SPILL!")
    cell.data_type = "e"
    return cell


def lines(path):
    path.write_text("\n\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS))
    return path


SAVED = {
    "bom": lambda at: write_csv(at / "a.csv", HEADER, ROWS, "utf-8-sig"),
    "utf-16 tabs": lambda at: write_csv(at / "a.txt", HEADER, ROWS, "utf-16", delimiter="\t"),
    "windows-1256 semicolons": lambda at: write_csv(at / "a.csv", HEADER, ROWS, "cp1256", delimiter=";"),
    "title": lambda at: write_csv(at / "a.csv", ["Questions"], [[], ["May, 2026", ""], HEADER, *ROWS]),
    "empty rows": lambda at: write_csv(at / "a.csv", HEADER, [[], ROWS[0], ["", " ", ""], ROWS[1], []]),
    "padded": lambda at: write_csv(
        at / "a.csv", [" ID", "Text ", "CATEGORY"], [[i, t, f" \u200f{c}\xa0"] for i, t, c in ROWS]
    ),
    "arabic names": lambda at: write_csv(at / "a.csv", ["المعرّف", "السؤال", "التخصص"], ROWS),
    "workbook": lambda at: workbook(at / "a.xlsx", [["ملاحظات"]], [["عنوان"], [], HEADER, ROWS[0], [], ROWS[1]]),
    "iso 8859-6": lambda at: write_csv(at / "a.csv", HEADER, ROWS, "iso8859-6"),
    "utf-16 without a mark": lambda at: write_csv(at / "a.csv", HEADER, ROWS, "utf-16-le"),
    "mac line ends": lambda at: write_csv(at / "a.csv", HEADER, ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "gzip": lambda at: saved(at / "a.csv.gz", gzip.compress(write_csv(at / "a", HEADER, ROWS).read_bytes())),
    "joined exports": lambda at: saved(
        at / "a.csv",
        b"".join(write_csv(at / "a", HEADER, [row], "utf-8-sig", quoting=csv.QUOTE_ALL).read_bytes() for row in ROWS),
    ),
    "spaces before quotes": lambda at: saved(
        at / "a.csv", write_csv(at / "a", HEADER, ROWS, quoting=csv.QUOTE_ALL).read_bytes().replace(b'","', b'", "')
    ),
    "json array": lambda at: saved(at / "a.json", json.dumps(RECORDS, indent=2).encode("utf-8-sig")),
    "json wrapper": lambda at: saved(at / "a.json", json.dumps({"count": 2, "results": RECORDS}).encode()),
    "json from pandas": lambda at: saved(at / "a.json", pd.DataFrame(RECORDS).to_json().encode()),
    "json lines as .json": lambda at: lines(at / "a.json"),
    "label studio": lambda at: saved(at / "a.json", json.dumps(list(map(label_studio_task, ROWS))).encode()),
    "summary sheet": lambda at: workbook(
        at / "a.xlsx", [["الأسئلة", 2], ["الردود", 0]], [["القسم", "الأسئلة"], ["أسنان", 1]], [HEADER, *ROWS]
    ),
    "spilled formula": lambda at: workbook(at / "a.xlsx", [[*HEADER, "x"], [*ROWS[0], spill_error()], ROWS[1]]),
    "json lines": lambda at: lines(at / "a.jsonl"),
    "parquet": lambda at: pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(at / "a.parquet") or at / "a.parquet",
    "pandas": lambda at: pd.DataFrame(ROWS, columns=HEADER),
    "polars": lambda at: pl.DataFrame(ROWS, HEADER, orient="row"),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(tmp_path, how):
    data = load_examples(SAVED[how](tmp_path))
    assert [list(row) for row in zip(data.ids, data.texts.questions, labels_of(data), strict=True)] == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1256"])
def test_a_file_longer_than_the_part_that_tells_its_encoding(tmp_path, encoding):
    data = load_examples(write_csv(tmp_path / "a.csv", HEADER, ROWS * 16_000, encoding))
    assert (len(data), data.texts.questions[-1]) == (32_000, ROWS[1][1])


def test_unusual_utf8_is_not_mistaken_and_damaged_utf8_is_refused(tmp_path):
    path = write_csv(tmp_path / "a.csv", HEADER, [["1", text := "\u200f".join(TOOTHACHE), "الأسنان"]] * 40)
    assert load_examples(path).texts.questions[0] == text
    path.write_bytes(path.read_bytes() + "2,حكة,جلدية".encode("cp1256"))
    with pytest.raises(DataError, match="--encoding"):
        load_examples(path)


def test_answers_come_from_their_own_column(tmp_path):
    data = load_examples(
        workbook(tmp_path / "a.xlsx", [["Question", "Answer", "Category"], ["سؤال", "جواب", 3], ["آخر", None, 4.0]])
    )
    assert (data.texts.answers, labels_of(data)) == (["جواب", ""], ["3", "4"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("text,label\n", "no rows"),
        ("text,question,label\na,b,c\n", "--text-column"),
        ("text,category,specialty\na,b,c\n", "--label-column"),
        ("body,label\na,b\n", "'body'"),
        ("text,label\na, with a comma,b\n", "row 2: 3 cells"),
        ('text,label\na,b\n"open,b\nc,d\n', "row 3: a double quote"),
        ("text,label\na,b\n" + "ب" * 100_001 + ",c\n", "row 3, has 100,001 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_its_cause(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_text(content, "utf-8")
    with pytest.raises(DataError, match=message):
        load_examples(path)


def test_a_file_without_a_header_is_not_quoted(tmp_path):
    with pytest.raises(DataError, match="column names") as caught:
        load_examples(write_csv(tmp_path / "a.csv", [TOOTHACHE, "أسنان"], [["حكة", "جلدية"]]))
    assert "الضرس" not in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        ",text\n0,ضرس\n1,استشارة\n2,جلد\n",
        "text\nضرس\nاستشارة\nجلد\n",
        "الأسئلة,\nالسؤال,ملاحظة\nضرس,\nاستشارة,س\nجلد,\n",
    ],
)
def test_a_text_that_reads_like_a_column_name_is_still_a_row(tmp_path, content):
    (path := tmp_path / "a.csv").write_text(content, "utf-8")
    assert load_examples(path, use=Use.PREDICTING).texts.questions == ["ضرس", "استشارة", "جلد"]


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_odd_json_values_can_be_copied(cli, folder, tmp_path, ending):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a \\ud83d", "x": {"a": 1}}\n{"text": "b", "x": [2]}')
    cli("predict", folder, path, "--out", out := tmp_path / f"out.{ending}", "--keep-columns")
    assert load_examples(out, use=Use.PREDICTING).texts.questions == ["a ?", "b"]


def test_two_sheets_of_questions_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [HEADER, ROWS[0]], [HEADER, ROWS[1]])
    with pytest.raises(DataError, match="--sheet"):
        load_examples(path)
    assert load_examples(path, Columns(sheet="s1")).ids == ["008"]


def test_no_row_is_dropped_or_moved(cli, folder, tmp_path):
    (path := tmp_path / "in.csv").write_text(f'text\n{TOOTHACHE}\n""\n\n؟!\nحكة, في الجلد\n', "utf-8")
    cli("predict", folder, path, "--out", tmp_path / "out.csv")
    found = [(row["id"], row["label"], row["reason"] == "empty") for row in read_csv(tmp_path / "out.csv")]
    assert found == [("0", "أسنان", False), ("1", "", True), ("2", "", True), ("3", "جلدية", False)]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_every_format_holds_the_same_predictions(cli, model, folder, tmp_path, ending):
    cli("predict", folder, TEST, "--out", out := tmp_path / f"out.{ending}", "--keep-columns", "--probabilities")
    back, given = load_examples(out, Columns(label="label", id="id")), load_examples(TEST)
    assert (back.ids, back.texts.questions) == (given.ids, given.texts.questions)
    assert labels_of(back) == [one.label for one in model.predict(given.texts)]


def test_text_never_becomes_a_formula(cli, folder, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-12.5", "+7"]
    path = write_csv(tmp_path / "in.csv", ["id", "text"], [[cell, cell] for cell in cells])
    cli("predict", folder, path, "--out", tmp_path / "out.csv", "--keep-columns")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row["text"] for row in read_csv(tmp_path / "out.csv")] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-12.5", "+7"]
    cli("predict", folder, path, "--out", tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in column] == [(cell, "s") for cell in cells]


def test_a_failed_run_leaves_the_old_output(cli, folder, tmp_path):
    path = write_csv(tmp_path / "in.csv", ["text"], [[TOOTHACHE]] * 13_000 + [["ب" * 100_001]])
    (out := tmp_path / "out.csv").write_text("old")
    cli("predict", folder, path, "--out", out, fails="row 13002")
    assert (out.read_text(), sorted(item.name for item in tmp_path.iterdir())) == ("old", ["in.csv", "out.csv"])
    cli("predict", folder, path, "--out", path, fails="input file")


def test_abjadmed_files_need_no_options(cli, tmp_path):
    names = {"أسنان": ("Dentistry", 15), "جلدية": ("Dermatological diseases", 16), "عيون": ("Eye diseases", 22)}
    rows = [
        [f"السؤال\n-------\n{row['text']}\n\nالجواب\n-------\nراجع الطبيب", *names[row["category"]]]
        for row in read_csv(TRAIN)
        if row["category"] in names
    ]
    train = write_csv(
        tmp_path / "train.csv", ["text", "category", "label"], [*rows, ["متى الموعد", "Vaccines and immunizations", 78]]
    )
    cli("train", train, "--out", model := tmp_path / "model")
    test = write_csv(tmp_path / "test.csv", ["Id", "text", "Predicted"], [[0, "عيني حمراء", ""], [1, "", ""]])
    cli("predict", model, test, "--out", tmp_path / "out.csv", "--submission")
    assert (tmp_path / "out.csv").read_bytes() == b"Id,Predicted\n0,22\n1,15\n"
    # No training row has this word: it comes from the class's Arabic name.
    found = cli("predict", model, "--text", "مطاعيم و لقاحات", "--json").json
    assert (found["label"], found["name"]) == (78, "Vaccines and immunizations")


@given(st.text(st.sampled_from("ا,\r\n\x0b\u2028\ufeff"), max_size=30), st.integers(1, 5))
def test_lines_are_the_same_wherever_a_block_ends(tmp_path_factory, text, block):
    (path := tmp_path_factory.getbasetemp() / "lines.csv").write_bytes(text.encode())
    with patch("farz.data.formats.text_file._BLOCK_CHARACTERS", block):
        lines = list(TextFile.of(path, "utf-8").lines())
    with path.open(encoding="utf-8", newline="") as file:
        assert lines == [line.removeprefix("\ufeff") for line in file]
