"""What farz writes is whole, is the user's own, and is never reported as done when it is not."""

import datetime
import os
import signal
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from conftest import TEST, TOOTHACHE, TRAIN, read_csv, write_csv
from synthetic import consultations

import farz
from farz import files
from farz.data.writing import write_table
from farz.errors import ModelError

FARZ = [sys.executable, "-m", "farz"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="it uses the system's limits and permissions")


def cells_of(sheet):
    return {cell.coordinate: (cell.value, cell.number_format, cell.font.b) for row in sheet for cell in row}


def test_a_workbook_comes_back_as_it_was(cli, folder, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "in.xlsx") as book:
        sheet, bold = book.add_worksheet("الأسئلة"), book.add_format({"bold": True})
        sheet.right_to_left()
        sheet.merge_range("A1:C1", "تقرير", bold)
        sheet.write_row("A2", ["id", "السؤال", "الوقت", "النسبة", "المجموع"], bold)
        for row, text in ((2, TOOTHACHE), (4, "حكة وطفح في الجلد")):
            sheet.write(row, 0, row + 5, book.add_format({"num_format": "000000"}))
            sheet.write(row, 1, text)
            sheet.write(row, 2, datetime.time(9, 30), book.add_format({"num_format": "hh:mm"}))
            sheet.write(row, 3, 0.25, book.add_format({"num_format": "0%"}))
            sheet.write_formula(row, 4, "=1+1", None, 2)
        sheet.write("ZZ3", "note")
        sheet.autofilter("A2:E5")
        (chart := book.add_chart({"type": "bar"})).add_series({"values": "=الأسئلة!$D$3:$D$5"})
        book.add_worksheet("ملخص").insert_chart("A1", chart)
    cli("predict", folder, path, "--out", out := tmp_path / "out.xlsx", "--keep-columns")

    before, after = (openpyxl.load_workbook(file, data_only=True).active for file in (path, out))
    kept = {name: cell for name, cell in cells_of(before).items() if cell[0] is not None}
    assert kept.items() <= cells_of(after).items() and kept["E3"][0] == 2
    assert [cell.value for cell in after["F"]] == [None, "label", "أسنان", None, "جلدية"]
    assert (after.sheet_view.rightToLeft, after["F2"].font.b, after.auto_filter.ref) == (True, True, "A2:M5")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(out) as new:
        assert [name for name in old.namelist() if old.read(name) != new.read(name)] == ["xl/worksheets/sheet1.xml"]


def test_an_excel_table_takes_in_the_predictions_and_a_clashing_name_gives_way(cli, folder, tmp_path):
    pl.DataFrame({"name": ["=x"], "text": [TOOTHACHE]}).write_excel(path := tmp_path / "in.xlsx")
    cli("predict", folder, path, "--out", out := tmp_path / "out.xlsx", "--keep-columns")
    sheet = openpyxl.load_workbook(out).active
    (table,) = sheet.tables.values()
    assert [column.name for column in table.tableColumns] == [cell.value for cell in sheet[1]]
    assert (table.ref, table.autoFilter.ref) == ("A1:K2", "A1:K2")
    assert [cell.value for cell in sheet[1]][:4] == ["input_name", "text", "id", "label"]


def test_other_formats_keep_the_types_and_every_column(cli, folder, tmp_path):
    day = datetime.datetime(2026, 3, 1, 9, 30)
    pl.DataFrame({"text": [TOOTHACHE], "at": [day], "n": [7]}).write_parquet(path := tmp_path / "in.parquet")
    cli("predict", folder, path, "--out", out := tmp_path / "out.xlsx", "--keep-columns")
    assert list(openpyxl.load_workbook(out).active.values)[1][-2:] == (day, 7)
    path = write_csv(tmp_path / "in.csv", ["text", "", "x", "x"], [[TOOTHACHE, 1, 2, 3]])
    cli("predict", folder, path, "--out", out := tmp_path / "out.csv", "--keep-columns")
    assert list(read_csv(out)[0].items())[-3:] == [("column_B", "1"), ("x", "2"), ("x_D", "3")]


def test_nothing_is_dropped_to_fit_a_format(tmp_path):
    with pytest.raises(farz.FarzError, match="16,385 columns"):
        write_table(tmp_path / "a.xlsx", list(map(str, range(16_385))), [])
    write_table(tmp_path / "a.parquet", ["mixed"], [[datetime.date(2026, 1, 1)], ["غدا"], [3]])
    assert pl.read_parquet(tmp_path / "a.parquet")["mixed"].to_list() == ["2026-01-01", "غدا", "3"]


@posix_only
@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_full_disk_gets_a_message(folder, tmp_path, ending):
    """A limit on the size of files fails a write just as a full disk does."""
    script = (
        "import resource, signal, sys, farz, farz.cli.main\n"
        "farz.load(sys.argv[2]).predict('a')\n"  # it may write to the cache
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"
        "farz.cli.main.run()"
    )
    command = ["predict", folder, TEST, "--out", tmp_path / f"out.{ending}", "--keep-columns"]
    result = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert f"out.{ending}: File too large" in result.stderr and "Traceback" not in result.stderr


@posix_only
def test_outputs_get_the_usual_permissions_and_keep_tighter_ones(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_table(out := tmp_path / "out.xlsx", ["a"], [])
    assert out.stat().st_mode == usual.stat().st_mode
    out.chmod(0o600)
    (link := tmp_path / "link.xlsx").symlink_to(out)
    write_table(link, ["b"], [])
    assert (stat.S_IMODE(out.stat().st_mode), openpyxl.load_workbook(out).active["A1"].value) == (0o600, "b")


@posix_only
def test_the_next_run_clears_what_a_killed_one_left_and_spares_a_living_one(tmp_path):
    script = (
        "import os, pathlib, sys, farz.files\n"
        "with farz.files.replacing(pathlib.Path(sys.argv[1])) as scratch:\n"
        "    scratch.write_text('text of a patient'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"]).returncode == -signal.SIGKILL
    assert list(tmp_path.rglob("a.csv"))
    with files.replacing(tmp_path / "b.csv") as living:
        living.touch()
        write_table(tmp_path / "c.csv", ["a"], [])
    assert sorted(item.name for item in tmp_path.iterdir()) == ["b.csv", "c.csv"]


def test_a_closed_pipe_does_not_stop_the_work(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*FARZ, "train", TRAIN, "--out", tmp_path / "model", "--set", "knowledge.use=never"]
    assert subprocess.run(command, stdout=writing, stderr=writing).returncode == 0
    os.close(writing)
    assert farz.load(tmp_path / "model").sizes.sum() == 144


def test_two_writers_lose_no_rows(tmp_path):
    farz.train(consultations([20, 20])).save(folder := tmp_path / "model")

    def add_one(number):
        try:
            farz.add(farz.load(folder), consultations([1], seed=100 + number)).save(folder)
        except ModelError as error:
            assert "Another run has changed" in str(error)
            return 0
        return 1

    with ThreadPoolExecutor(4) as pool:
        n_added = sum(pool.map(add_one, range(24)))
    assert n_added and len(farz.load(folder).cases) == 40 + n_added
    assert len(list(folder.iterdir())) == 2


def test_a_model_of_an_earlier_state_does_not_undo_an_erasure(tmp_path):
    farz.train(rows := consultations([20, 20])).save(tmp_path)
    first, second = farz.load(tmp_path), farz.load(tmp_path)
    first.with_policy(0.5).save(tmp_path)
    farz.remove(first, rows.head(1)).save(tmp_path)
    for stale in (second.with_policy(0.7), farz.add(second, rows.tail(1))):
        with pytest.raises(ModelError, match="Another run has changed"):
            stale.save(tmp_path)
    assert len(farz.load(tmp_path).cases) == 39


def test_predictions_are_not_put_into_hidden_columns(cli, folder, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", TOOTHACHE])
        sheet.set_column("B:XFD", None, None, {"hidden": True})
    cli("predict", folder, path, "--out", out := tmp_path / "out.xlsx", "--keep-columns")
    ranges = openpyxl.load_workbook(out).active.column_dimensions.values()
    assert [(one.min, one.max, one.hidden) for one in ranges] == [(2, 10, False), (11, 16_384, True)]


def test_a_formula_is_never_turned_onto_the_predictions(cli, folder, tmp_path):
    frame = pl.DataFrame({"text": [TOOTHACHE], "label": ["x"]})
    frame.write_excel(path := tmp_path / "in.xlsx", formulas={"n": "=LEN([@label])"})
    cli("predict", folder, path, "--out", tmp_path / "out.xlsx", "--keep-columns", fails="a formula refers")


def test_farz_reads_its_own_output_but_not_its_predictions_as_the_truth(cli, folder, tmp_path):
    path = write_csv(tmp_path / "in.csv", ["رقم الحالة", "text", "label"], [[7, TOOTHACHE, "قلب"]])
    cli("predict", folder, path, "--out", out := tmp_path / "out.csv", "--keep-columns")
    cli("predict", folder, out, "--out", tmp_path / "again.csv")
    cli("evaluate", folder, out, fails="could be in 'input_label' and 'label'")
