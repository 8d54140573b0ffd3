"""A platform's export, from `check` to `predict`, with every row accounted for."""

import openpyxl
import pytest
from conftest import TEST, TRAIN, read_csv, workbook, write_csv

import farz

HEADER = ["رقم الحالة", "العنوان", "التفاصيل", "العمر", "الجنس", "الرد", "التخصص"]
COLUMNS = ["--text-column", "العنوان", "--text-column", "التفاصيل", "--context-column", "العمر"]
COLUMNS += ["--context-column", "الجنس"]


def exported(path, first_id):
    rows = []
    for number, row in enumerate(read_csv(path)):
        title, _, body = row["text"].partition(" ")
        age = ["38 سنة", "٢٠+", 45, None][number % 4] if row["category"] != "أطفال" else "٦ شهور"
        body = f'<p dir="rtl">{body.replace(" ", "&nbsp;", 1)}</p>'
        rows.append([first_id + number, title, body, age, ["ذكر", "أنثى"][number % 2], "لم يتم الرد", row["category"]])
    return rows


def test_an_export_goes_through_with_every_row_accounted_for(cli, tmp_path):
    rows = exported(TRAIN, 1000)
    skin, teeth = ([row for row in rows if row[-1] == label] for label in ("جلدية", "أسنان"))
    skin[0][-1], skin[1][-1], skin[2][-1] = "جلديه", "جلدية، عيون", "قلب"
    teeth[0][-1] = "عيون"
    rows += [[2000, "صداع", "منذ يومين", None, None, None, -1], [2001, None, None, 30, "ذكر", None, "قلب"]]
    export = workbook(tmp_path / "export.xlsx", [["الأسئلة", len(rows)]], [["تقرير يناير"], [], HEADER, *rows])
    last_month = write_csv(
        tmp_path / "corrections.csv",
        ["id", "السؤال", "label"],
        [[teeth[0][0], f"{teeth[0][1]} {teeth[0][2]}", "اسنان"], [3000, "ضرسي مكسور ويؤلمني", "أسنان"]],
        "cp1256",
    )

    check = cli("check", export, last_month, *COLUMNS, "--json")
    assert "144 rows used, 3 skipped (1 above the header, 1 without text, 1 without a label)" in check.err
    for said in ("sheets not read: 's0'", "a status and no answer: 'الرد'", "2 rows used, 0 skipped"):
        assert said in check.err
    checked = check.json
    counts = ["rows", "usable_rows", "rows_without_text", "rows_without_label", "correcting_rows"]
    assert [checked[name] for name in counts] == [148, 145, 1, 1, 1]
    assert (len(checked["classes"]), checked["rows_with_several_labels"], checked["answered_share"]) == (9, 1, 0)

    model = tmp_path / "model"
    assert cli("train", export, last_month, *COLUMNS, "--out", model, "--json").json["data"]["rows"] == 145
    suspects = tmp_path / "suspects.xlsx"
    audit = cli("audit", model, export, "--out", tmp_path / "report.html", "--suspects", suspects)
    assert "145 rows used, 2 skipped (1 above the header, 1 without a label)" in audit.err

    book = openpyxl.load_workbook(suspects)
    wrong = {str(skin[2][0]): "جلدية", str(teeth[0][0]): "أسنان"}
    for id, label, suggested, *_ in book.active.iter_rows(min_row=2):
        if id.value in wrong:
            assert suggested.value == wrong[id.value]
            label.value = suggested.value
    book.save(suspects)
    fixed = tmp_path / "fixed.xlsx"
    arguments = ["--corrections", suspects, "--rename", "قلب=قلب وأوعية", "--out", fixed, "--json"]
    relabelled = cli("relabel", export, *arguments).json
    assert (relabelled["rows"], relabelled["corrected"], relabelled["new_classes"]) == (146, 2, [])
    before, after = (list(openpyxl.load_workbook(path)["s1"].values) for path in (export, fixed))
    assert [row[:-1] for row in before] == [row[:-1] for row in after]
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 2 + relabelled["renamed"]

    trained = cli("train", fixed, last_month, *COLUMNS, "--out", model, "--force", "--json")
    assert trained.json["data"]["rows"] == 145 and "0 correct an earlier row's label, and 1 only repeat" in trained.err

    new_rows = exported(TEST, 5000)
    new = workbook(tmp_path / "new.xlsx", [HEADER[:-1], *(row[:-1] for row in new_rows), [6000]])
    said = cli("predict", model, new, "--out", out := tmp_path / "routed.xlsx", "--keep-columns").err
    assert "context: 'العمر', 'الجنس'" in said and f"{len(new_rows) + 1} rows used, 0 skipped" in said
    header, *routed = openpyxl.load_workbook(out)["s0"].values
    assert [list(row[:6]) for row in routed[:-1]] == [row[:-1] for row in new_rows]
    labels = [row[header.index("label")] for row in routed]
    expected = [row[-1].replace("قلب", "قلب وأوعية") for row in new_rows]
    assert sum(map(str.__eq__, labels, expected)) >= 0.9 * len(expected)
    assert routed[-1][header.index("reason")] == "empty"


def test_a_patient_is_not_half_erased_from_a_model_that_knows_no_patients(model):
    row = {"text": read_csv(TRAIN)[0]["text"], "patient": "p-1"}
    with pytest.raises(farz.FarzError, match="knows no patients"):
        farz.remove(model, [row], farz.Columns(group="patient"))
    assert farz.remove(model, [row]).n_erased == 1
