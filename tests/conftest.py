import csv
import json
import os
import shutil
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pytest
from hypothesis import settings
from postgres import Postgres, programs
from synthetic import tiny_bert

import farz
from farz.cli.main import main
from farz.components import registry
from farz.desk.opening import open_store

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
TRAIN, TEST = ROOT / "sample/train.csv", ROOT / "sample/test.csv"
OUTSIDE = ROOT / "tests/outside"
NO_KNOWLEDGE = {"knowledge.use": "never"}
TOOTHACHE = "عندي ألم في الضرس ونزيف في اللثة"


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def labels_of(examples):
    """Each example's one label, or None."""
    assert all(len(labels) <= 1 for labels in examples.labels)
    return [labels[0] if labels else None for labels in examples.labels]


def write_csv(path, header, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def assert_fits_a_phone(page):
    """Nothing sticks out of a report at 390 px, and no quotation is squeezed."""
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    too_wide = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.id || one.tagName)"
    assert page.locator("html, section").evaluate_all(too_wide) == []
    assert min(page.locator(".quote, main").evaluate_all("all => all.map(one => one.clientWidth)")) > 300


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command. It must succeed, unless `fails` gives a part of the message that it must fail with."""

    def run(*arguments, fails=None):
        capsys.readouterr()
        result = Result(main(list(map(str, arguments))), *capsys.readouterr())
        assert (result.code != 0) == (fails is not None), result.err
        assert fails is None or fails in result.err
        return result

    return run


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """The built-in model is kept here, and not among the user's own files."""
    path = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(path))
        yield path


@pytest.fixture(scope="session")
def model():
    return farz.train(TRAIN)


@pytest.fixture(scope="session")
def plain_model():
    """With the knowledge, the sample has no mistakes and no doubts left to test with."""
    return farz.train(TRAIN, settings=NO_KNOWLEDGE)


@pytest.fixture(scope="session")
def folder(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("saved") / "model")
    return path


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return tiny_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("PostgreSQL's server is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_address(request, tmp_path):
    """Of an empty store of each kind."""
    return str(tmp_path / "q.db") if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(store_address):
    with closing(open_store(store_address)) as database:
        yield database


@pytest.fixture(scope="session")
def page_of():
    """Open an address in headless Chromium. Any console error or outside request fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    @contextmanager
    def opened(address, allowed_errors=()):
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_context().new_page()
            problems, own = [], (address, "data:", "blob:")
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
            page.goto(address)
            yield page
        assert [one for one in problems if not any(allowed in one for allowed in allowed_errors)] == []

    return opened


@pytest.fixture
def outside_package(monkeypatch):
    """The package in tests/outside, installed for this test and for the processes that it starts."""
    monkeypatch.syspath_prepend(OUTSIDE)
    monkeypatch.setenv("PYTHONPATH", str(OUTSIDE), prepend=os.pathsep)
    monkeypatch.setattr(registry, "_loaded", {})
