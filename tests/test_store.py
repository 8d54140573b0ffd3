"""Opening, migrating and losing the store.

`python tests/test_store.py` saves a store of the current schema, once. A released one is never written again.
"""

import asyncio
import json
import resource
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from conftest import ROOT, TOOTHACHE, TRAIN
from serving import BLEACH, STRANGE, Client, eventually, serving

import farz
from farz.desk import database, identity, intake, people, tables
from farz.desk.opening import SCHEMA, open_store
from farz.errors import FarzError
from farz.server import service
from farz.server.routes import operating

SAVED = ROOT / "tests/formats/review"
"""Each store has model-written texts. The farz of its schema wrote it, and its JSON is what that farz's API said."""
READINGS = ["/v1/review?limit=100", "/v1/review?status=decided", "/v1/review/decisions", "/v1/review/events"]


@pytest.fixture
def old_file(tmp_path):
    return shutil.copy(SAVED / "1.db", tmp_path / "old.db")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 1)


def differences_from_the_tables(store):
    with store.connection() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "farz_schema"})
        return compare_metadata(context, tables.metadata)


def test_the_migrations_make_the_tables(store):
    assert differences_from_the_tables(store) == []


def test_stored_keys_do_not_change():
    assert identity.case_key(None, identity.patient_key("٧"), "نص  [phone]", {}) == "5297eb1cc8d85e71a5407529545ef2dd"
    assert identity.contact_key("01012345678") == 30051


def test_schema_1_opens_whole(model, old_file):
    before = json.loads((SAVED / "1.json").read_text("utf-8"))
    with closing(open_store(old_file)) as store:
        client = Client(model, store)
        queue = client.get("/v1/review").json()
        for old, new in zip(before["queue"]["items"], queue["items"], strict=True):
            assert old == {key: new[key] for key in old}
        assert (queue["waiting"], queue["decided"], differences_from_the_tables(store)) == (5, 2, [])
        assert client.get("/v1/review/export").content.decode("utf-8-sig") == before["export"]
        assert [(one["id"], one["label"]) for one in client.feed()["decisions"]] == [("q-1", "بيطري"), (700000, "قلب")]
        assert client.get("/v1/review/status").json()["new_classes"] == ["بيطري"]
        assert [client.decide(3, "عيون", reviewer=name).status_code for name in ("desk-1", "desk-2")] == [409, 200]
        again = client.send(STRANGE, "نص غريب اتصلوا بي 01012345678", "جديد تماما", ids=["q-1", "q-2", "new"])
        assert again == [1, 2, 9]  # 8 had been erased
        assert client.delete("/v1/review?id=0").json()["code"] == "ambiguous_id"  # two uploads' first rows
        assert [intake.screen_old_questions(store, model) for _ in range(2)] == [1, 0]
        assert client.claim()["text"] == BLEACH
    assert sqlite3.connect(old_file).execute("PRAGMA user_version").fetchone() == (2,)  # so 0.1.0 refuses it


def holds(new, old):
    """Whether a reply still says all that it said. It may have gained fields, and a question waits on."""
    if isinstance(old, dict):
        kept = old.keys() if old.get("decision") else old.keys() - {"waited_seconds"}
        return all(key in new and holds(new[key], old[key]) for key in kept)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_new_store_has_the_schema_of_the_saved_one(tmp_path):
    """If this fails, put the released migration back as it was. Write a new one, and save a store of its schema."""

    def definitions(path):
        with closing(sqlite3.connect(path)) as file:
            return {
                (name, "".join((sql or "").split()))
                for name, sql in file.execute("SELECT name, sql FROM sqlite_master")
            }

    open_store(tmp_path / "new.db").close()
    assert definitions(tmp_path / "new.db") == definitions(shutil.copy(SAVED / f"{SCHEMA}.db", tmp_path / "saved.db"))


def test_schema_2_opens_whole(model, tmp_path):
    before = json.loads((SAVED / "2.json").read_text("utf-8"))
    with closing(open_store(shutil.copy(SAVED / "2.db", tmp_path / "saved.db"))) as store:
        assert differences_from_the_tables(store) == []
        admin, reviewer = (Client(model, store).with_token(before["tokens"][role]) for role in ("admin", "reviewer"))
        for path, reply in before["replies"].items():
            assert holds(admin.get(path).json(), reply), path
        assert admin.get("/v1/review/export").content.decode("utf-8-sig") == before["export"]
        assert admin.with_token(before["tokens"]["removed"]).get("/v1/review").status_code == 401
        assert admin.send(STRANGE, ids=["q-1"]) == [1]
        assert admin.send("جديد تماما") == [7]  # 6 had been erased
        assert reviewer.claim()["text"] == BLEACH
        assert admin.delete("/v1/review?patient=p-1").json()["deleted"] == 2


def test_a_failed_migration_leaves_schema_1_as_it_was(old_file, monkeypatch):
    before = list(sqlite3.connect(old_file).iterdump())
    monkeypatch.setattr(identity, "case_key", None)
    with pytest.raises(TypeError):
        open_store(old_file)
    assert list(sqlite3.connect(old_file).iterdump()) == before


def test_servers_that_start_together_set_the_store_up_once(store_address, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 30)
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(open_store, [store_address] * 4))
    assert differences_from_the_tables(stores[0]) == []
    for store in stores:
        store.close()


def test_a_newer_store_is_refused(store, store_address):
    with store.transaction() as connection:
        connection.exec_driver_sql("UPDATE farz_schema SET version_num = '99'")
    with pytest.raises(FarzError, match="newer farz"):
        open_store(store_address)


def test_what_is_not_a_store_is_left_alone_and_a_locked_one_is_called_locked(tmp_path, old_file):
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE mine (x)")
    (tmp_path / "notes.txt").write_text("some notes of mine")
    for name in ("other.db", "notes.txt"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(FarzError, match="not a farz"):
            open_store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with closing(sqlite3.connect(old_file)) as other, pytest.raises(FarzError, match="locked by another program"):
        other.execute("BEGIN EXCLUSIVE")
        open_store(old_file)


def test_postgresql_refusals_name_the_cause_and_no_password(postgres):
    with psycopg.connect(taken := postgres.new_database()) as connection:
        connection.execute("CREATE TABLE questions (x int)")
    wrong = postgres.address("postgres").replace(postgres.password, "wrong-secret")
    for address, cause in ((taken, "not a farz"), (wrong, "password"), (postgres.address("nothing"), "not exist")):
        with pytest.raises(FarzError, match=cause) as refusal:
            open_store(address)
        assert "wrong-secret" not in str(refusal.value) and postgres.password not in str(refusal.value)


def assert_only_review_fails(client, status):
    reply = client.post("/v1/predict", json={"texts": [BLEACH]})
    assert (reply.status_code, reply.json()["predictions"][0]["urgent"], "queue" in reply.json()) == (
        status,
        True,
        False,
    )
    assert client.post("/v1/predict", json={"texts": [TOOTHACHE]}).json()["queue"] == [None]
    assert client.get("/healthz").status_code == 503
    assert "farz_store_up 0.0" in client.get("/metrics").text


def test_a_locked_store_queues_nothing_and_says_so(model, store, store_address):
    client = Client(model, store, spot_check_share=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "WAIT_SECONDS", 30)
        with closing(open_store(store_address)) as other, other.transaction():
            patch.undo()
            assert_only_review_fails(client, 503)
            upload = client.post("/v1/classify-file?format=csv", content=f"text\n{BLEACH}".encode())
            assert upload.json()["code"] == "store_busy"
    assert (client.get("/healthz").status_code, client.numbers(status="all")) == (200, [])


def test_a_deleted_file_is_not_written_to(model, tmp_path):
    with closing(open_store(tmp_path / "q.db")) as store:
        client = Client(model, store)
        (tmp_path / "q.db").unlink()
        assert_only_review_fails(client, 503)


def test_the_service_outlasts_a_restart_of_postgresql(model, postgres):
    with closing(open_store(postgres.new_database())) as store:
        client = Client(model, store).as_new_user("admin", "admin")
        client.get("/v1/me").raise_for_status()
        postgres.stop()
        try:
            assert_only_review_fails(client, 503)
            assert client.with_token("wrong").get("/v1/me").status_code == 401
        finally:
            postgres.start()
        assert (client.send(BLEACH), client.get("/healthz").status_code) == ([1], 200)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_fails_the_health_check_until_there_is_room(folder, tmp_path):
    with (
        serving(folder, "--review-db", tmp_path / "q.db") as (address, process),
        httpx.Client(base_url=address) as http,
    ):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))
        n_queued = 0
        while (reply := http.post("/v1/predict", json={"texts": [BLEACH * 999], "ids": [n_queued]})).is_success:
            n_queued += 1
        assert (reply.status_code, reply.json()["code"], http.get("/healthz").status_code) == (507, "store_full", 503)
        assert http.get("/v1/review").json()["waiting"] == n_queued > 0
        assert http.delete("/v1/review?older_than_days=0").status_code in (200, 507)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: http.get("/healthz").is_success)


def test_what_was_acknowledged_survives_a_kill(model, folder, store, store_address):
    with serving(folder, "--review-db", store_address) as (address, process):
        httpx.post(f"{address}v1/predict", json={"texts": [STRANGE, BLEACH]}).raise_for_status()
        httpx.post(f"{address}v1/review/questions/1", json={"label": "قلب", "reviewer": "r"}).raise_for_status()
        process.kill()
    client = Client(model, store)
    assert (client.numbers(status="decided"), client.numbers()) == ([1], [2])


def test_a_store_that_does_not_answer_fails_the_health_check_and_no_request_hangs(model, store, monkeypatch):
    client, answer = Client(model, store), threading.Event()
    monkeypatch.setattr(operating, "WAIT_SECONDS", 0)
    monkeypatch.setattr(service, "_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(store, "_begin_writing", lambda connection: answer.wait())

    async def ask():
        replies = [
            await client.call("get", "/healthz"),
            await client.call("post", "/v1/predict", json={"texts": [BLEACH]}),
        ]
        answer.set()
        return [reply.status_code for reply in replies]

    assert asyncio.run(ask()) == [503, 503]


def save_current_schema():
    """It has users, and questions that wait, were decided, changed, withdrawn and erased."""
    path = SAVED / f"{SCHEMA}.db"
    path.touch(exist_ok=False)
    with closing(open_store(path)) as store:
        roles = {"admin": "admin", "reviewer": "reviewer", "removed": "reviewer"}
        tokens = {name: people.add_user(store, name, role, "tests") for name, role in roles.items()}
        people.remove_user(store, "removed", "tests")
        client = Client(farz.train(TRAIN), store)
        admin, reviewer = client.with_token(tokens["admin"]), client.with_token(tokens["reviewer"])
        admin.send(STRANGE, "نص غريب اتصلوا بي 01012345678", ids=["q-1", 700000], patients=["p-1", "p-1"])
        admin.send(BLEACH, ids=["q-3"], context=[{"age": 3}])
        admin.send("سؤال عن السيارات", "سؤال عن الطقس", "سؤال سيمحى", TOOTHACHE)
        replies = [
            reviewer.decide(1, "قلب"),
            admin.decide(1, "بيطري", new_class=True),
            reviewer.decide(2, "عيون"),
            reviewer.decide(4, "قلب"),
            reviewer.post("/v1/review/questions/4/withdraw"),
            admin.delete("/v1/review/questions/6"),
        ]
        assert [reply.status_code for reply in replies] == [200] * len(replies), [reply.text for reply in replies]
        client.service.tally.save()
        export = admin.get("/v1/review/export").content.decode("utf-8-sig")
        replies = {path: admin.get(path).raise_for_status().json() for path in READINGS}
    with closing(sqlite3.connect(path)) as file:
        file.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM")
    record = {"tokens": tokens, "export": export, "replies": replies}
    path.with_suffix(".json").write_text(json.dumps(record, ensure_ascii=False, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    save_current_schema()
