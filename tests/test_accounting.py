"""Every row and sheet that is not empty is either used or accounted for, and what is ambiguous is refused."""

import csv
import gzip
import io
import json
import pickle
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pytest
import xlsxwriter
from conftest import TOOTHACHE, TRAIN, read_csv, workbook, write_csv
from hypothesis import given, settings
from hypothesis import strategies as st

import farz
from farz.data import limits
from farz.data.columns import Columns
from farz.data.formats.workbook_parts import WorkbookLimits
from farz.data.loading import load_examples
from farz.data.reading import open_table
from farz.data.roles import Use
from farz.errors import TableError

QUESTIONS = [TOOTHACHE, "غثيان وقيء بعد الأكل", "حكة شديدة في الجلد", "عيني حمراء منذ يومين"]


def questions_in(path, **columns):
    return load_examples(path, Columns(**columns), Use.PREDICTING).texts.questions


def refusal(path, use=Use.PREDICTING, **columns):
    with pytest.raises(TableError) as caught:
        load_examples(path, Columns(**columns), use)
    return caught.value


def text_file(folder, content, name="a.csv"):
    (path := folder / name).write_text(content, "utf-8")
    return path


@pytest.mark.parametrize("ids", [["1", "2", "3", "4"], ["a", "b", "c", "d"]])
def test_a_row_that_reads_like_column_names_does_not_beat_the_header(tmp_path, ids):
    rows = [[id, question, "question", "reply"] for id, question in zip(ids, QUESTIONS, strict=True)]
    assert questions_in(write_csv(tmp_path / "a.csv", ["ticket", "text", "type", "status"], rows)) == QUESTIONS
    error = refusal(write_csv(tmp_path / "a.csv", ["ticket", "body", "type", "status"], rows))
    assert (error.code, error.choices) == ("no_text_column", ["ticket", "body", "type", "status"])


@pytest.mark.parametrize(
    "content",
    [
        "\n".join([*QUESTIONS[:2], "استفسار", *QUESTIONS[2:]]),
        "\n\n".join([*QUESTIONS[:2], "استفسار", *QUESTIONS[2:]]),
        "Omar Example,0501234567,diabetes\nMona Example,0507654321,asthma",
        "Omar Example,diabetes\nMona Example,asthma",
        "Omar Example,diabetes,clinic,fever\nMona Example,asthma,home,cough",
        "Omar Example,diabetes,question,I have had a fever since Monday\nMona,asthma,complaint,my cough is very bad",
        "1,Omar Example,question\n2,Mona Example,question",
    ],
)
def test_a_file_without_a_header_is_refused_and_not_quoted(tmp_path, content):
    error = refusal(text_file(tmp_path, content, "a.txt"))
    assert (error.code, error.choices) == ("no_header", [])
    assert not any(word in str(error) for word in ("Omar", "0501", "diabetes", "الضرس"))


def test_a_title_is_not_the_header(tmp_path):
    def rows(name):
        return [["الأسئلة"], ["م", "الاسم", name], *([n, "س", text] for n, text in enumerate(QUESTIONS, 1))]

    assert questions_in(workbook(tmp_path / "a.xlsx", rows("نص الاستشارة"))) == QUESTIONS
    path = workbook(tmp_path / "a.xlsx", rows("ما كتبه"))
    assert refusal(path).choices == ["م", "الاسم", "ما كتبه"]
    assert questions_in(path, text="ما كتبه") == QUESTIONS


def test_a_column_of_serial_numbers_is_not_classified(tmp_path):
    path = write_csv(tmp_path / "a.csv", ["question", "body"], enumerate(QUESTIONS))
    assert "only numbers" in str(refusal(path))


def test_the_header_row_and_the_encoding_can_be_named(tmp_path):
    path = write_csv(tmp_path / "a.csv", [QUESTIONS[0]], [["text"], ["頭が痛い"]], "utf-32")
    assert questions_in(path, header_row=2, encoding="utf-32") == ["頭が痛い"]
    assert refusal(path, encoding="utf-8").code == "wrong_encoding"
    with pytest.raises(farz.FarzError, match="not an encoding"):
        Columns(encoding="base64")


def test_western_text_from_windows_is_not_read_as_arabic(tmp_path):
    texts = ["J’ai mal à la tête", "niño con fiebre", "fièvre et toux"]
    path = write_csv(tmp_path / "a.csv", ["text"], [[text] for text in texts], "cp1252")
    assert "cp1252" in refusal(path).choices
    assert questions_in(path, encoding="cp1252") == texts


@pytest.mark.parametrize(
    "text", ["×÷±", "é", "ﺃﻟﻢ", "ب" * 5000, "\x1b[32mpain\x1b[0m", "\x1b[2J\x07ألم", "pain\x0b\x01"]
)
def test_utf8_is_never_taken_for_anything_else(tmp_path, text):
    assert questions_in(text_file(tmp_path, f"type\tالسؤال\na\t{text}\n")) == [text]
    assert questions_in(text_file(tmp_path, f"type,text\nأ,{text}\n")) == [text]


@pytest.mark.parametrize("header", [[], [["no", "what", "clinic"]]])
def test_a_second_sheet_of_the_same_rows_needs_a_choice(tmp_path, header):
    rows = [[number, text, "أسنان"] for number, text in enumerate(QUESTIONS)]
    error = refusal(workbook(tmp_path / "a.xlsx", [["id", "text", "category"], *rows[:2]], header + rows[2:]))
    assert (error.code, error.choices) == ("several_sheets", ["s0", "s1"])
    assert pickle.loads(pickle.dumps(error)).choices == error.choices


def test_one_line_says_what_was_read(cli, tmp_path):
    header = ["id", "text", "category", "note"]
    rows = [[1, QUESTIONS[0], "a"], [2, "", "a"], header, [3, QUESTIONS[1]], [], [4, QUESTIONS[2], "b"]]
    path = workbook(tmp_path / "a.xlsx", [["January"], header, *rows], [["ملاحظات"]])
    assert cli("check", path).err == (
        "Warning: a.xlsx: sheet 's0', header in row 2; text: 'text'; label: 'category'; id: 'id'; not read: 'note'; "
        "2 rows used, 4 skipped (1 above the header, 1 repeating the header, 1 without text, 1 without a label); "
        "sheets not read: 's1' (choose one with --sheet).\n"
    )


@pytest.mark.parametrize(
    "content",
    [
        'id,text,label\n1,"ألم الضرس,a\n2,حكة,b\n3,جرح طوله 2",c\n4,عيني,d\n',
        'text,label\nصداع,a\n"ألم الضرس,a\nجرح طوله 2",b\n',
        'text,label,note\nصداع,a\nدوخة,b\n"ألم الضرس,a\nحكة,b,x\nجرح طوله 2",b\n',
        'label;text\na;صداع\nb;دوخة\na;"ألم الضرس\nb;حكة\nc;جرح طوله 2"\n',
    ],
)
def test_two_stray_quotes_swallow_no_rows(tmp_path, content):
    assert refusal(text_file(tmp_path, content)).code == "stray_quote"


@pytest.mark.parametrize(
    "text",
    ["Hello, doctor\nI have a cough, and a fever\nthanks", "TSH 4,5\nHb 11,2\nwhat is it", "readings\n120,80\n130,85"],
)
def test_a_true_cell_of_several_lines_is_no_stray_quote(tmp_path, text):
    assert questions_in(write_csv(tmp_path / "a.csv", ["text", "label"], [[text, "a"], ["b", "c"]])) == [text, "b"]
    assert questions_in(write_csv(tmp_path / "a.csv", ["id", "text"], [[1, text], [2, "b"]])) == [text, "b"]


def test_lines_that_could_be_rows_are_named(tmp_path, caplog):
    assert len(questions_in(text_file(tmp_path, 'id,text\nab-x,"ألم\ncd-y,جرح 5"\nef-z,حكة\n'))) == 2
    assert "check for a stray quote in row 2" in caplog.text


def test_a_forms_long_names_are_offered(tmp_path):
    header = ["طابع زمني", "ما هو السؤال الذي تريد طرحه؟"]
    path = write_csv(tmp_path / "a.csv", header, [["2026/01/05 9:30", text] for text in QUESTIONS])
    assert refusal(path).choices == header
    assert questions_in(path, text=header[1]) == QUESTIONS


def test_joined_files_in_two_encodings_are_refused(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(TRAIN.read_bytes() + "1,ألم شديد في الضرس,أسنان\n".encode("cp1256") * 400)
    assert refusal(path).code == "wrong_encoding"


def test_sheets_can_be_read_together_and_a_merged_label_counts_in_each_row(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for name, texts in (("jan", QUESTIONS[:2]), ("feb", QUESTIONS[2:])):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["text", "label"])
            sheet.write_column(1, 0, texts)
            sheet.merge_range("B2:B3", name)
    examples = load_examples(path, Columns(sheet=["jan", "feb"]))
    assert (examples.texts.questions, examples.labels) == (QUESTIONS, [("jan",)] * 2 + [("feb",)] * 2)
    assert not any(account.unread_sheets for account in examples.accounts)


def test_annotation_tools_give_only_true_labels(tmp_path):
    def choice(control, value):
        return {"from_name": control, "value": {"choices": [value]}}

    task = {"data": {"text": TOOTHACHE}, "annotations": [{"result": [choice("clinic", "a"), choice("urgency", "low")]}]}
    path = text_file(tmp_path, json.dumps([task]), "a.json")
    assert refusal(path, Use.LEARNING).choices == ["id", "text", "clinic", "urgency"]
    assert load_examples(path, Columns(label="clinic")).labels == [("a",)]
    lines = [{"text": "أ", "label": "a", "answer": "reject"}, {"text": "ب", "accept": ["b"], "answer": "accept"}]
    assert load_examples(text_file(tmp_path, "\n".join(map(json.dumps, lines)), "a.jsonl")).labels == [(), ("b",)]


def test_no_command_shows_a_patients_words_as_a_class(cli, tmp_path):
    rows = [[row["category"], row["text"]] for row in read_csv(TRAIN)]
    assert "بشرتي" not in cli("check", write_csv(tmp_path / "a.csv", ["text", "label"], rows), fails="free text").err
    path = text_file(tmp_path, "text,label,note\nصداع,a\nدوخة,a\nحكة,b\nما العلاج, واسمي أحمد,a\n")
    assert "أحمد" not in cli("check", path, fails="row 5: the label stands one column too far").err


def test_a_tsv_without_quoting_keeps_its_quotes(tmp_path):
    texts = ['"ألم الضرس', "حكة", '"غثيان" شديد', '"صداع', 'جرح طوله 2"', '"آخر']
    assert questions_in(text_file(tmp_path, "text\tlabel\n" + "".join(f"{t}\ta\n" for t in texts), "a.tsv")) == texts


def test_joined_exports_with_their_columns_in_another_order_are_refused(tmp_path):
    assert refusal(text_file(tmp_path, "id,text\n1,ضرس\ntext,id\nحكة,2\n")).row == 3
    assert refusal(text_file(tmp_path, "text,label\nضرس,a\nالتخصص,السؤال\nb,حكة\n")).row == 3
    assert questions_in(text_file(tmp_path, "text,label\nضرس,a\nالسؤال,التخصص\nحكة,b\n")) == ["ضرس", "حكة"]


@pytest.mark.parametrize("name", ["a.txt", "a.train"])
def test_fasttexts_lines(tmp_path, name):
    content = "__label__a ضرسي, يؤلمني\r\n\r\n__label__a __label__b حكة\r\nصداع __label__b\r\nبلا تصنيف\r\n"
    examples = load_examples(text_file(tmp_path, "\ufeff" + content, name))
    assert examples.texts.questions == ["ضرسي, يؤلمني", "حكة", "صداع", "بلا تصنيف"]
    assert examples.labels == [("a",), ("a", "b"), ("b",), ()]


@pytest.mark.parametrize("statuses", [["لم يتم الرد"], ["حُوِّل للقسم", "عند المشرف"], ["Pending", "Not answered yet"]])
def test_a_status_is_no_answer(model, statuses):
    texts = [row["text"] for row in read_csv(TRAIN)][:20]
    rows = [{"السؤال": text, "الرد": statuses[number % len(statuses)]} for number, text in enumerate(texts)]
    assert not any(load_examples(rows, use=Use.PREDICTING).texts.answers)


def test_a_status_among_true_answers_is_no_answer():
    rows = [{"text": "ضرس", "answer": answer} for answer in ("راجع طبيب الأسنان", "لم يتم الرد بعد", "-")]
    assert load_examples(rows, use=Use.PREDICTING).texts.answers == ["راجع طبيب الأسنان", "", ""]


def test_a_repeated_option_is_never_dropped(cli, capsys):
    with pytest.raises(SystemExit):
        cli("check", TRAIN, "--id-column", "a", "--id-column", "b")
    assert "given twice" in capsys.readouterr().err


def test_a_far_cell_and_a_much_repeated_text_are_refused_before_the_reader_sees_them(tmp_path):
    with xlsxwriter.Workbook(far := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", TOOTHACHE])
        sheet.write("XFD1048576", "x")
    assert "row 1,048,576 and column XFD" in str(refusal(far))
    with xlsxwriter.Workbook(repeated := tmp_path / "repeated.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text"] + ["ألم " * 8000] * 20_000)
    assert refusal(repeated).code == "too_large"


def test_an_open_document_that_repeats_a_cell_is_refused(tmp_path):
    cell = '<table:table-cell table:number-columns-repeated="900" office:value-type="string"><text:p>x</text:p>'
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as book:
        book.writestr("content.xml", f'<table:table a=""><table:table-row table:number-rows-repeated="90000">{cell}')
    assert refusal(path).code == "too_large"


def test_a_formatted_but_empty_far_cell_costs_nothing(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", TOOTHACHE])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert [row for _, row in open_table(path, Columns(), WorkbookLimits(cells=100)).rows] == [[TOOTHACHE]]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "json", "parquet"])
def test_the_limits_on_rows_and_columns(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    method, path = "write_" + ending.replace("jsonl", "ndjson"), tmp_path / f"a.{ending}"
    getattr(pl.DataFrame({"text": ["سطر\nوسطر"] * 3}), method)(path)
    assert len(questions_in(path)) == 3
    getattr(pl.DataFrame({"text": QUESTIONS}), method)(path)
    assert refusal(path).code == "too_many_rows"
    getattr(pl.DataFrame({name: ["ضرس"] for name in ("text", "b", "c", "d")}), method)(path)
    assert refusal(path).code == "too_many_columns"


def test_a_compressed_file_is_measured_unpacked(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"a" * 2**24) * 65)
    assert refusal(path).code == "too_large"


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.xls", "a.csv.gz"])
def test_a_damaged_file_gets_a_message(tmp_path, name):
    frame, path = pl.read_csv(TRAIN), tmp_path / name
    if name == "a.csv.gz":
        path.write_bytes(gzip.compress(TRAIN.read_bytes()))
    else:
        frame.write_parquet(path) if name == "a.parquet" else frame.write_excel(path)
    content = bytearray(path.read_bytes())
    content[len(content) // 8 : len(content) // 2] = b"\xff" * (len(content) // 2 - len(content) // 8)
    path.write_bytes(content)
    assert refusal(path).code == "damaged_file"


WORDS = [
    "ألم",
    "حكة في الجلد",
    "question",
    "text",
    "استفسار",
    "الرد",
    "label",
    "12",
    ",",
    ";",
    "\t",
    "|",
    '"',
    "\n",
    "=",
]
CELLS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join).filter(str.strip)


@st.composite
def tables(draw):
    """A header, rows, and the titles above them."""
    others = draw(st.lists(st.sampled_from(["id", "label", "type", "note"]), unique=True, max_size=3))
    header = draw(st.permutations([draw(st.sampled_from(["text", "السؤال"])), *others]))
    values = {"label": st.sampled_from(["a", "b"]), "type": st.sampled_from(["question", "reply"])}
    rows = [
        [str(number) if name == "id" else draw(values.get(name, CELLS)) for name in header]
        for number in range(draw(st.integers(1, 6)))
    ]
    if not others:  # or else "text" above "question;label" is, to the byte, a title above a header
        rows = [[f"ألم {cell}"] if set(cell) & set(",;|\t") else [cell] for (cell,) in rows]
    return header, rows, draw(st.sampled_from([[], [["تقرير يناير"]], [["تقرير يناير"], []]]))


def save_table(folder, form, header, rows, titles):
    if form == "xlsx":
        with xlsxwriter.Workbook(path := folder / "a.xlsx", {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([*titles, header, *rows]):
                sheet.write_row(number, 0, row)
        return path
    if form == "json":
        return text_file(folder, json.dumps([dict(zip(header, row, strict=True)) for row in rows]), "a.json")
    if form.startswith("unquoted"):  # as a program writes that only joins the cells
        return text_file(folder, "".join(form[-1].join(row) + "\n" for row in [*titles, header, *rows]))
    csv.writer(text := io.StringIO(), delimiter=form).writerows([*titles, header, *rows])
    (path := folder / "a.csv.gz").write_bytes(gzip.compress(text.getvalue().encode("utf-8-sig")))
    return path


@settings(max_examples=600)
@given(tables(), st.sampled_from([",", ";", "\t", "xlsx", "json", "unquoted,", "unquoted\t"]))
def test_no_table_loses_a_row_without_an_error(table, form):
    header, rows, titles = table
    if form.startswith("unquoted"):
        # Where the other columns say nothing, two stray quotes are the very bytes of a cell with a line break.
        rows = [[cell.replace("\n", "-").replace(form[-1], "-") for cell in row] for row in rows]
        if "id" not in header:
            rows = [[cell.replace('"', "'") for cell in row] for row in rows]
    with TemporaryDirectory() as folder:
        try:
            examples = load_examples(save_table(Path(folder), form, header, rows, titles), use=Use.PREDICTING)
        except TableError:
            return
    at = header.index("text" if "text" in header else "السؤال")
    rows = [row for row in rows if row != header or len(header) == 1 or form == "json"]

    def letters(text):
        return "".join(filter(str.isalnum, text))

    assert len(examples) == len(rows)
    for question, row in zip(examples.texts.questions, rows, strict=True):
        has_paired_quotes = form.startswith("unquoted") and "".join(row).count('"') > 1  # they join cells of one row
        assert has_paired_quotes or letters(question) == letters(row[at])
    (account,) = examples.accounts
    assert account.rows_used == len(rows)
    assert account.rows_skipped.get("above the header", 0) == (bool(titles) and form != "json")
