"""Erasure takes the right questions, and leaves nothing of them."""

import random
import re
import sqlite3
import time
from contextlib import closing

import pytest
import sqlalchemy as sa
from conftest import TOOTHACHE
from serving import BLEACH, STRANGE, Client

from farz.desk import erasing, tables
from farz.desk.opening import open_store

DAY = 86400


@pytest.fixture
def client(model, store):
    return Client(model, store)


def erase(client, **query):
    return client.delete("/v1/review", params=query).json()


def upload(client, table):
    return client.post("/v1/classify-file?format=csv", content=table.encode()).raise_for_status()


def test_a_row_number_is_no_id(client):
    upload(client, f"text\n{STRANGE}\n{BLEACH}")
    client.send(STRANGE, ids=[1])
    assert erase(client, id=1) == {"deleted": 1, "ids": [1], "wiped": True}
    assert len(client.numbers()) == 2


def test_an_id_that_two_files_share_erases_nothing_unasked(client):
    for text in (STRANGE, BLEACH):
        upload(client, f"id,text\n1,{text}")
    assert (erase(client, id=1)["code"], len(client.numbers())) == ("ambiguous_id", 2)
    assert erase(client, id=1, every=True)["deleted"] == 2


def test_an_exported_id_erases_its_question(client):
    kept, number = client.send(BLEACH, STRANGE, ids=None)
    client.decide(number, reviewer="r")
    exported = client.get("/v1/review/export?format=jsonl").json()["id"]
    assert client.feed()["decisions"][0]["id"] == exported
    assert erase(client, id=exported)["deleted"] == 1
    assert client.numbers(status="all") == [kept]


def test_a_patient_is_erased_everywhere_and_the_record_says_only_who_and_when(client, store):
    admin = client.as_new_user("admin", "admin")
    decided, kept = admin.send(STRANGE, BLEACH, ids=["ticket-a", "b"], patients=[4711, "other"])
    upload(admin, f"رقم المريض,text\n٤٧١١,{STRANGE} ثانية")
    admin.decide(decided, "عظام")
    assert erase(admin, patient="4711", dry_run=True)["deleted"] == erase(admin, patient="4711")["deleted"] == 2
    assert (admin.numbers(status="all"), admin.feed()["decisions"]) == ([kept], [])
    assert admin.get("/v1/review/export?format=jsonl").text == ""
    _, erasure, *_ = admin.get("/v1/review/events").json()["events"]
    assert (erasure["by"], erasure["action"], erasure["details"]["by"]) == ("admin", "erased", "patient")
    with store.connection() as connection:
        events = connection.execute(sa.select(tables.events.c.label, tables.events.c.details)).all()
    assert not any(trace in str(events) for trace in ("عظام", "4711", "ticket-a"))


def test_erasing_by_date_and_by_retention(model, store, monkeypatch):
    client, now = Client(model, store, spot_check_share=1), time.time()
    for age in (100, 50, 20, 0):
        monkeypatch.setattr(time, "time", lambda age=age: now - age * DAY)
        client.send(STRANGE, TOOTHACHE)
    assert erase(client, before=time.strftime("%Y-%m-%d", time.gmtime(now - 70 * DAY)))["deleted"] == 2
    erasing.expire(store, retention_days=None)
    assert [len(client.numbers(status=status)) for status in ("waiting", "spot_check")] == [3, 1]
    erasing.expire(store, retention_days=30)
    assert len(client.numbers()) == 2
    assert erase(client, older_than_days=0)["deleted"] == 3
    for query in ({}, {"id": "a", "patient": "b"}, {"patients": "b"}, {"older_than_days": 0, "reason": "urgent"}):
        assert erase(client, **query)["code"] == "invalid_request"


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_erased_text_is_gone_from_the_files_however_its_row_has_moved(model, tmp_path):
    """SQLite moves rows from page to page as their neighbours grow and go."""
    draws, markers = random.Random(0), [f"marker{number:04}x" for number in range(900)]
    with closing(open_store(tmp_path / "q.db")) as store:
        client, numbers = Client(model, store), []
        for start in range(0, len(markers), 150):
            batch = markers[start : start + 150]
            numbers += client.send(*(f"{BLEACH} {f'{marker} ' * draws.randint(1, 40)}" for marker in batch), ids=batch)
        for number in draws.sample(numbers, 300):
            client.decide(number, reviewer="r" * draws.randint(1, 150))
        erased = draws.sample(markers, 500)
        with store.transaction() as connection:  # one by one, as a year would, and only then wiped
            for marker in erased[1:]:
                connection.execute(tables.questions.delete().where(tables.questions.c.case_id == marker))
        assert erase(client, id=erased[0])["wiped"]
        left = set(re.findall(r"marker\d{4}x", on_disk(tmp_path).decode("latin-1")))
        assert left == set(markers) - set(erased)


def test_an_outside_reader_holds_up_only_the_wiping(model, tmp_path):
    with closing(open_store(tmp_path / "q.db")) as store, closing(sqlite3.connect(tmp_path / "q.db")) as reader:
        client = Client(model, store)
        client.send(STRANGE, ids=["a"])
        reader.execute("BEGIN").execute("SELECT * FROM questions").fetchall()
        assert client.send(BLEACH) == [2]
        assert erase(client, id="a") == {"deleted": 1, "ids": ["a"], "wiped": False}
        reader.rollback()
        assert erasing.finish_wiping(store)
        assert STRANGE.encode() not in on_disk(tmp_path)
