"""Labels as people keep them, their corrections, and erasing by id."""

import json

import openpyxl
import polars as pl
import pytest
from conftest import NO_KNOWLEDGE, ROOT, TOOTHACHE, TRAIN, read_csv, workbook, write_csv
from synthetic import consultations

import farz
from farz.data.loading import load_examples

ENT = "Ear, nose, and throat"


def read(*cells):
    return load_examples([{"text": "نص", "label": cell} for cell in cells]).labels


@pytest.mark.parametrize(
    "cell",
    ["a|b", "a، b", "a, b", "a ; b", "a#b", "a / b", "a\nb", ["a", "b"], '["a", "b"]', "['a' 'b']", "A | B"]
    + ['{"choices": ["a", "b"]}', "{a,b}", "a، وb", "a و b", "a - b", "a & b", "a، b،"],
)
def test_a_list_of_known_classes_is_no_new_class(cell):
    assert read("a", "b", "a", ["a"], cell) == [("a",), ("b",), ("a",), ("a",), ("a", "b")]


def test_a_name_with_separators_stays_one_class():
    assert read(ENT, "Ear", "nose", f"Skin, {ENT}", "Skin")[::3] == [(ENT,), ("Skin", ENT)]
    assert read("a", "b", *["a, b"] * 6)[-1] == ("a", "b")
    assert read("نساء", "ولادة", *["نساء/ولادة"] * 5)[-1] == ("نساء/ولادة",)
    assert read("جهاز\nهضمي", "Surgery|Bones") == [("جهاز هضمي",), ("Surgery|Bones",)]


def test_a_class_that_occurs_only_in_a_list():
    assert read("a", "b", "a، b", "a، rare")[-1] == read("a", "a|rare")[-1] == ("a", "rare")


def test_spellings_are_one_class_under_the_commonest(cli, tmp_path):
    cells = ["جلديه", "جلدية", "جلدية", "الجلدية", "اسنان", "أسنان", "أسنان"]
    result = cli("check", write_csv(tmp_path / "a.csv", ["text", "label"], enumerate(cells)), "--json")
    assert [(size["label"], size["rows"]) for size in result.json["classes"]] == [("جلدية", 4), ("أسنان", 3)]
    assert "'اسنان' is read as 'أسنان'" in result.err
    assert read("1", "01", "1.00", "1.0", "٢", "2") == [("1",)] * 4 + [("2",)] * 2


def test_labels_stay_apart_and_placeholders_are_no_label():
    cells = [
        "1",
        "1,000",
        "250.00",
        "007",
        "A+",
        "A-",
        "type 1.2",
        "type 12",
        "<5",
        ">5",
        "A",
        "AAA",
        "grade -1",
        "grade 1",
        "काम",
        "कम",
    ]
    assert read(*cells, "#N/A", "NULL", "[]") == [(cell,) for cell in cells] + [()] * 3


def test_minus_one_is_no_label_unless_it_is_a_value(caplog):
    assert read(-1, 0, 1, 2)[0] == read("-1", "a", "b")[0] == ()
    assert "-1 is taken for no label. Rows that have it: 1" in caplog.text
    assert read(-1, 1)[0] == read(-2, -1, 3)[1] == ("-1",)


def test_a_model_reads_any_spelling_and_list_of_its_classes(model):
    rows = [{"text": TOOTHACHE, "label": "جلديه، اسنان"}, {"text": "حكة وطفح في الجلد", "label": "الجلديه"}]
    assert farz.evaluate(model, rows).accuracy == 1
    assert farz.add(model, rows).classes == model.classes


def test_several_label_columns_each_give_a_class():
    rows = [{"text": "نص", "first": "a", "second": "b"}, {"text": "نص", "first": None, "second": "a"}]
    assert load_examples(rows, farz.Columns(label=["first", "second"])).labels == [("a", "b"), ("a",)]


@pytest.fixture(scope="module")
def cases():
    frame = consultations([30, 30, 30]).with_row_index("id", 100)
    return frame.with_columns(patient="p" + (pl.col("id") // 3).cast(str))


def test_a_later_row_corrects_the_same_id_and_text_only(cases):
    (first, second), others = cases.rows(named=True)[:2], cases.slice(2, 2)
    later = pl.DataFrame(
        {
            "المعرف": [str(first["id"]), str(second["id"]), "999"],
            "السؤال": [first["text"] + "!", "نص آخر تماما", others["text"][0]],
            "التخصص": "new",
        }
    )
    model = farz.train([cases, later])
    labels = {}
    for id, position in zip(model.cases.ids, model.cases.y, strict=True):
        labels.setdefault(str(id), []).append(model.classes.labels[position])
    assert (labels["100"], labels["101"], labels["999"]) == (["new"], [second["label"], "new"], ["new"])
    assert len(model.cases) == 92


def test_row_numbers_are_no_ids(cases):
    frame = cases.select("text", "label")
    model = farz.train([frame, frame.head(3).with_columns(label=pl.lit("c0"))])
    assert len(model.cases) == 93
    with pytest.raises(farz.FarzError, match="without ids"):
        farz.remove(model, [{"id": 1}])


def test_a_column_that_no_file_has_is_an_error(cases):
    with pytest.raises(farz.FarzError, match="None of the tables has a column named 'agee'"):
        farz.train([cases, cases], columns=farz.Columns(context="agee"))


def test_erasing_by_id_and_by_patient_also_from_the_dev_rows(cli, cases, tmp_path):
    train, dev = cases.head(59), cases.tail(31)
    model = farz.train(train, dev=dev, columns=farz.Columns(group="patient"))
    model.save(folder := tmp_path / "model")

    def ids_after(header, *cells):
        cli("remove", folder, write_csv(tmp_path / "x.csv", [header], zip(cells)), "--out", tmp_path / "new", "--force")
        reduced = farz.load(tmp_path / "new")
        assert len(reduced.held_out["question"].y) == len(reduced.dev_cases)
        return set(cases["id"]) - set(reduced.cases.ids + reduced.dev_cases.ids)

    assert ids_after("id", 100, 189, 5) == {100, 189}
    assert ids_after("patient", "p34", "p62") == ids_after("رقم المريض", "p34", "p62") == {102, 103, 104, 186, 187, 188}
    assert ids_after("text", dev["text"][0]) == {159}
    assert b"p34" not in b"".join(file.read_bytes() for file in folder.rglob("*.json"))


def test_a_correction_keeps_its_patient_and_an_erasure_needs_no_context(cases):
    answered = cases.with_columns(answer=pl.col("text").reverse(), age=pl.col("id") % 50)
    model = farz.train(answered, columns=farz.Columns(group="patient", context="age"))
    row = answered.row(2, named=True)
    for left_out in (["age"], ["age", "id"], ["age", "answer"]):
        correction = {name: row[name] for name in row.keys() - {"patient", *left_out}} | {"label": "new"}
        corrected = farz.add(model, [correction])
        assert (len(corrected.cases), corrected.cases.ids[-1]) == (90, 102)
        assert len(farz.remove(corrected, [{"patient": "p34"}]).cases) == 87
    for names in (["text"], ["text", "age"], ["text", "answer"], ["id", "text", "age"]):
        assert 102 not in farz.remove(model, [{name: row[name] for name in names}]).cases.ids
    assert 102 not in farz.remove(model, [row | {"age": "2 سنة"}]).cases.ids


def test_a_dev_file_needs_all_of_the_text(cases):
    with pytest.raises(farz.FarzError, match="no column named 'body'"):
        farz.train(
            cases.with_columns(title="text", body="text").drop("text"),
            dev=cases.rename({"text": "title"}),
            columns=farz.Columns(text=["title", "body"]),
        )


def test_a_released_model_erases_by_its_own_ids_only():
    model = farz.load(ROOT / "tests/formats/1/fast")
    with pytest.raises(farz.FarzError, match="without ids"):
        farz.remove(model, [{"id": model.cases.ids[0]}])


def test_scores_by_department(cli, model, tmp_path):
    routed = model.with_policy(rules=farz.Rules(departments={"أسنان": "رأس", "عيون": "رأس"}))
    rows = [{"text": TOOTHACHE, "label": "عيون"}, {"text": "حكة وطفح في الجلد", "label": "جلدية"}]
    result = farz.evaluate(routed, rows)
    assert (result.accuracy, result.departments.accuracy, result.departments.macro_f1) == (0.5, 1, 1)
    assert {score.department for score in result.departments.per_department} == {"رأس", "جلدية"}
    assert "departments" not in farz.evaluate(model, rows)
    routed.save(tmp_path / "model")
    assert "By department: macro-F1 1.000" in cli("evaluate", tmp_path / "model", TRAIN).out


ROWS = [["007", "ضرسي يؤلمني", "أسنان"], ["008", "حكة في الجلد", "جلديه"], ["009", "عيني حمراء", "جلدية"]]


@pytest.fixture
def data(tmp_path):
    return write_csv(tmp_path / "data.csv", ["id", "text", "category"], ROWS)


def test_relabel_corrects_and_then_renames(cli, data, tmp_path):
    corrections = write_csv(tmp_path / "c.csv", ["id", "label"], [["9", "عيون"], ["7", "اسنان"]])
    out = tmp_path / "out.csv"
    result = cli("relabel", data, "--out", out, "--corrections", corrections, "--rename", "جلدية=أسنان", "--json")
    assert result.json == {"rows": 3, "corrected": 1, "confirmed": 1, "renamed": 1, "new_classes": ["عيون"]}
    assert [list(row.values()) for row in read_csv(out)] == [ROWS[0], [*ROWS[1][:2], "أسنان"], [*ROWS[2][:2], "عيون"]]


@pytest.mark.parametrize(
    ("row", "message"), [(["5", "عيون", ""], "no row with that id"), (["007", "عيون", "عيني حمراء"], "another text")]
)
def test_a_correction_that_fits_no_row_writes_nothing(cli, data, tmp_path, row, message):
    corrections = write_csv(tmp_path / "c.csv", ["id", "label", "text"], [row])
    cli("relabel", data, "--out", out := tmp_path / "out.csv", "--corrections", corrections, fails=message)
    cli("relabel", data, "--out", out, "--rename", "قلب=عيون", fails="Unknown class to rename")
    cli("relabel", data, "--out", corrections, "--corrections", corrections, fails="input file")
    assert not out.exists()


def test_relabel_tells_rows_of_one_id_apart_and_refuses_two_corrections(tmp_path):
    rows = [{"id": 1, "text": text, "label": "a"} for text in ("my tooth hurts", "my tooth hurts and my eye is red")]
    farz.relabel(rows, out := tmp_path / "out.csv", [rows[0] | {"label": "b"}])
    assert [row["label"] for row in read_csv(out)] == ["b", "a"]
    with pytest.raises(farz.FarzError, match="an earlier row gives that id another label"):
        farz.relabel(rows, out, [rows[0] | {"label": label} for label in "bc"])


def test_relabel_keeps_codes_and_their_names_together(tmp_path):
    rows = [["text", "label", "category"], ["a b", 1, "Skin"], ["c d", 2, "Eyes"], ["e f", 3, "Teeth"]]
    suspects = [{"id": 0, "label": 1, "suggested": 3, "name": "teeth"}]
    farz.relabel(workbook(tmp_path / "a.xlsx", rows), out := tmp_path / "b.xlsx", suspects, {"Eyes": "Vision"})
    assert list(openpyxl.load_workbook(out)["s0"].values)[1:] == [
        ("a b", 3, "Teeth"),
        ("c d", 2, "Vision"),
        ("e f", 3, "Teeth"),
    ]


def test_relabel_keeps_a_list_a_list(tmp_path):
    rows = [{"text": "a", "label": ["x", "y"], "meta": {"by": 1}}, {"text": "b", "label": ["z"], "meta": None}]
    farz.relabel(rows, out := tmp_path / "out.json", rename={"x": "z"})
    assert json.loads(out.read_bytes()) == [rows[0] | {"label": ["z", "y"]}, rows[1]]


def test_an_unedited_suspects_file_changes_nothing(tmp_path):
    frame = pl.read_csv(TRAIN)
    frame = frame.with_columns(frame["category"].scatter([0, 1], "عيون | قلب"))
    frame.write_csv(data := tmp_path / "data.csv")
    farz.audit(farz.train(data, settings=NO_KNOWLEDGE), data, suspects=(suspects := tmp_path / "suspects.xlsx"))
    result = farz.relabel(data, tmp_path / "out.csv", suspects)
    assert result.corrected == 0 and result.confirmed >= 2
    assert load_examples(tmp_path / "out.csv").labels == load_examples(data).labels
