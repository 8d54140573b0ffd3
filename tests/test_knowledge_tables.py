"""The built-in tables, as a clinician may leave them after an edit: in the format, and with nothing said twice."""

import csv
from collections import Counter
from importlib.resources import files

import pytest
from conftest import TEST, TRAIN, read_csv

from farz.knowledge.content import (
    ARABIC_DIALECTS,
    KINDS,
    TABLES,
    WORDING_COLUMNS,
    built_in_files,
    read_clinics,
    read_content,
    read_rows,
    split_cell,
)
from farz.knowledge.naming import WHOLE_NAME, SpecialtyNames
from farz.text.folding import fold

ABJADMED = list(csv.DictReader((files("farz") / "resources/abjadmed-labels.csv").read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def rows():
    """They pass the checks that a user's table must pass."""
    return [row for path in built_in_files() for row in read_rows(path)]


@pytest.fixture(scope="module")
def content():
    return read_content()


def repeated(texts):
    return [text for text, count in Counter(" ".join(fold(text).split()) for text in texts).items() if count > 1]


def test_every_row_has_every_cell():
    for path in built_in_files():
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert len({len(row) for row in csv.reader(file)}) == 1, path.name


def test_only_listed_specialties_are_named(rows):
    listed = {row["specialty"] for row in read_csv(TABLES / "specialties.csv")}
    assert {name for row in rows for name in split_cell(row["specialty"]) + split_cell(row["near"])} == listed


def test_nothing_is_repeated(rows):
    assert repeated(row["question"] for row in rows if row["question"]) == []
    assert repeated(row["concept"] for row in rows if row["concept"]) == []
    assert repeated(row["specialty"] for row in rows if row["names"]) == []
    assert repeated(wording for row in rows for column in WORDING_COLUMNS for wording in split_cell(row[column])) == []


def test_a_concept_has_a_kind_and_a_standard_wording(rows):
    assert [row["concept"] for row in rows if row["concept"] and not (row["kind"] in KINDS and row["msa"])] == []


def test_every_abjadmed_specialty_has_questions_in_standard_arabic_and_in_dialect(rows):
    questions = [row for row in rows if row["question"]]
    assert {row["dialect"] for row in questions} == set(ARABIC_DIALECTS)
    counts = Counter((split_cell(row["specialty"])[0], row["dialect"] == "msa") for row in questions)
    assert min(counts[row["category"], is_msa] for row in ABJADMED for is_msa in (True, False)) >= 10


def test_no_question_is_one_of_the_samples(content):
    samples = {fold(row["text"]) for path in (TRAIN, TEST) for row in read_csv(path)}
    assert samples.isdisjoint(fold(question.text) for question in content.questions)


def test_each_abjadmed_name_means_its_own_specialty(content):
    names = SpecialtyNames.of(content.specialties)
    for row in ABJADMED:
        number = names.specialties.index(row["category"])
        named = names.named_by(row["category"])
        assert [other for other, strength in named.items() if strength == WHOLE_NAME] == [number]
        assert names.named_by(row["arabic"])[number] == WHOLE_NAME


def test_the_clinics_are_those_that_the_specialties_name(content):
    named = {specialty.clinic for specialty in content.specialties.values()} - {None}
    assert sorted(clinic["label"] for clinic in read_clinics()) == sorted(named)
