"""The queue and its people, on both kinds of store."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from conftest import TOOTHACHE
from serving import BLEACH, STRANGE, Client

import farz
from farz.desk import decisions, holds, people, tables
from farz.desk.opening import open_store


@pytest.fixture
def client(model, store):
    return Client(model, store)


@pytest.fixture
def team(client):
    """An admin and two reviewers."""
    return [client.as_new_user(*user) for user in (("admin", "admin"), ("r1", "reviewer"), ("r2", "reviewer"))]


def pass_time(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_urgent_questions_come_first_and_then_those_of_a_rule(model, store):
    client = Client(model.with_policy(rules=farz.Rules(review_phrases=["محامي"])), store)
    *usual, ruled, urgent = client.send(*[STRANGE] * 4, f"{TOOTHACHE} وسأكلم محامي", BLEACH)
    assert client.numbers() == [urgent, ruled, *usual]
    assert client.numbers(after=urgent, limit=2) == [ruled, usual[0]]
    item = client.claim()
    assert (item["number"], item["urgent"], item["flags"]) == (urgent, True, ["poisoning"])
    status = client.get("/v1/review/status").json()["counts"]
    assert (status["waiting"], status["urgent"], status["urgent_free"]) == (6, 1, 0)


def test_each_reviewer_holds_another_question_until_they_walk_away(team, monkeypatch):
    admin, first, second = team
    one, two = admin.send(STRANGE, STRANGE)
    assert [user.claim()["number"] for user in (first, second, first)] == [one, two, one]
    assert admin.claim() is None
    assert second.decide(one).json()["code"] == "held"
    pass_time(monkeypatch, 200)
    first.post(f"/v1/review/questions/{one}/hold").raise_for_status()
    pass_time(monkeypatch, 200)
    assert admin.claim()["number"] == two
    assert [user.decide(number).status_code for user, number in ((first, one), (second, two))] == [200, 409]


def test_an_emergency_overtakes_a_held_question_and_returns_sooner(team, monkeypatch):
    admin, first, second = team
    (usual,) = admin.send(STRANGE)
    first.claim()
    (urgent,) = admin.send(BLEACH)
    assert [first.claim()["number"], second.claim()["number"]] == [urgent, usual]
    pass_time(monkeypatch, holds.URGENT_HOLD_SECONDS + 1)
    assert admin.claim()["number"] == urgent


def test_skipping_gives_the_question_to_others(team):
    admin, first, second = team
    one, two = admin.send(STRANGE, STRANGE)
    first.claim()
    assert [first.claim(skip=[one])["number"], second.claim()["number"]] == [two, one]


def test_reviewers_on_separate_connections_never_share_a_question(client, store_address):
    numbers = client.send(*[STRANGE] * 120)

    def work(seat):
        actor, done = people.Actor(f"r{seat}", "reviewer", f"user:{seat}"), []
        with closing(open_store(store_address)) as own:
            while item := holds.claim(own, actor, 300):
                decisions.decide(own, item.number, decisions.Choice("قلب"), actor)
                done.append(item.number)
        return done

    with ThreadPoolExecutor(6) as pool:
        running, collected, cursor = [pool.submit(work, seat) for seat in range(6)], [], 0
        while not all(one.done() for one in running) or client.feed(cursor)["decisions"]:
            reply = client.feed(cursor)
            collected, cursor = collected + [entry["number"] for entry in reply["decisions"]], reply["next"]
    assert sorted(number for one in running for number in one.result()) == sorted(collected) == sorted(numbers)


def test_a_case_is_queued_and_decided_once(client):
    first, again = client.send(STRANGE, f" {STRANGE}\n", ids=[7, "٧"])
    client.decide(first, reviewer="r").raise_for_status()
    reply = client.post("/v1/predict", json={"texts": [STRANGE], "ids": [7]}).json()
    assert (again, reply["queue"]) == (first, [{"number": first, "status": "decided", "label": "قلب"}])
    assert client.numbers() == []


def test_other_patients_with_the_same_words_are_other_cases(client):
    by_phone = [f"{STRANGE} 01012345678", f"{STRANGE} 01087654321", f"{STRANGE} 010-1234-5678"]
    one, two, one_again = client.send(*by_phone, ids=None)
    assert one == one_again != two
    assert len(set(client.send(STRANGE, STRANGE, ids=None, patients=["p1", "p2"]))) == 2
    assert len(set(client.send(STRANGE, STRANGE, ids=None, context=[{"age": 30}, {"age": 60}]))) == 2
    assert "0101" not in client.get("/v1/review").text


def test_an_emergency_without_an_id_is_queued_again_on_another_day(client, monkeypatch):
    (first,) = client.send(BLEACH, ids=None)
    client.decide(first, reviewer="r")
    assert client.send(BLEACH, ids=None) == [first]
    pass_time(monkeypatch, 2 * 86400)
    assert client.send(BLEACH, ids=None) == client.numbers() != [first]


def test_a_waiting_case_that_comes_again_as_an_emergency_moves_up(model, store):
    calm = Client(model.with_policy(red_flags=False, precision=0.9999), store)
    other, number = calm.send(STRANGE, BLEACH, ids=["a", "b"])
    assert Client(model, store).send(BLEACH, ids=["b"]) == [number]
    assert calm.numbers() == [number, other]


def test_texts_that_no_database_likes_are_stored(client):
    (number,) = client.send(f"{STRANGE} \0 100% _", ids=["a\0b"], patients=["\0"])
    assert client.numbers(search="قطتي 100") == client.numbers(id="a\0b") == [number]
    assert client.numbers(search="%") == client.numbers(search="_") == []
    assert client.decide(number, "بيطري\0", reviewer="r\0", new_class=True).status_code == 200


def test_a_decision_is_changed_and_withdrawn_by_its_maker_or_an_admin(team):
    admin, first, second = team
    (number,) = admin.send(STRANGE, ids=[17])
    withdraw = f"/v1/review/questions/{number}/withdraw"
    assert [first.decide(number).status_code, first.decide(number).status_code] == [200, 200]
    assert second.decide(number, "عيون", reviewer="r1", replace=True).status_code == 409
    assert second.post(withdraw).status_code == admin.decide(number, "عيون", replace=False).status_code == 409
    assert first.decide(number, "اسنان").json()["label"] == "أسنان"
    assert admin.decide(number, "عيون").status_code == admin.post(withdraw).status_code == 200
    assert first.numbers() == [number]
    feed = first.feed()
    assert [(entry["id"], entry["action"], entry["label"], entry["decided_by"]) for entry in feed["decisions"]] == [
        (17, "decided", "قلب", "r1"),
        (17, "changed", "أسنان", "r1"),
        (17, "changed", "عيون", "admin"),
        (17, "withdrawn", None, "admin"),
    ]
    assert first.feed(feed["next"]) == {"decisions": [], "next": feed["next"]}
    assert len(first.get(f"/v1/review/questions/{number}/events").json()["events"]) == 4


@pytest.mark.parametrize("token", [None, "secret"])
def test_people_without_accounts_go_by_their_names_and_seats(model, store, token):
    client = Client(model, store, token=token).with_token("secret")
    one, two, three = client.send(STRANGE, STRANGE, STRANGE)
    assert [client.claim(reviewer="r", seat=seat)["number"] for seat in "aba"] == [one, two, one]
    assert client.claim()["number"] == three
    assert [
        client.decide(three, "بيطري", reviewer="r1").status_code,
        client.decide(three, reviewer=" ").status_code,
        client.decide(three, reviewer="r1").status_code,
        client.decide(three, "عيون", reviewer="r2").status_code,
        client.decide(three, "عيون", reviewer="r1").status_code,
        client.decide(one, reviewer="r", seat="a").status_code,
        client.decide(one, "عيون", reviewer="r", seat="b").status_code,
        client.decide(one, "عيون", reviewer="r", seat="b", replace=True).status_code,
        client.decide(one, "عظام").status_code,
    ] == [422, 422, 200, 409, 200, 200, 409, 200, 200 if token else 422]


def test_a_new_class_is_offered_again_in_one_spelling(client):
    one, two = client.send(STRANGE, STRANGE)
    client.decide(one, "الطب البيطري", reviewer="r", new_class=True).raise_for_status()
    assert client.get("/v1/review/status").json()["new_classes"] == ["الطب البيطري"]
    assert client.decide(two, "طب بيطرى", reviewer="r").json()["label"] == "الطب البيطري"


def test_filters_filter_and_unknown_ones_are_refused(client, monkeypatch):
    old, urgent = client.send(STRANGE, BLEACH, ids=["a", "b"], patients=["p1", "p2"])
    pass_time(monkeypatch, 10 * 86400)
    (new,) = client.send("أين أجد موقف السيارات")
    client.decide(old, "عظام", reviewer="r")
    between = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 5 * 86400))
    assert client.numbers(reason="urgent") == client.numbers(patient="p2") == client.numbers(until=between) == [urgent]
    assert client.numbers(since=between) == client.numbers(search="سيارات اين") == [new]
    assert client.numbers(status="decided", label="عظام", decided_by="r") == [old]
    assert client.numbers(status="all") == [new, urgent, old]
    assert client.numbers(status="all", after=urgent) == [old]
    assert client.post("/v1/review/search", json={"search": "b"}).json()["matching"] == 1
    for query in ("reason=odd", "since=yesterday", "reasons=urgent"):
        assert client.get(f"/v1/review?{query}").status_code == 422


def test_every_route_asks_for_its_role(client):
    users = [client.as_new_user(role, role) for role in ("client", "reviewer", "admin")]
    for_clients = "predict explain classify-file preview-file model me monitor review/decisions metrics healthz"
    for_admins = {"GET review/export", "GET review/events", "POST model/reload", "POST model/undo"}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            route, address = path.removeprefix("/v1").lstrip("/"), path.replace("{number}", "1")
            is_for_admins = method == "delete" or f"{method.upper()} {route}" in for_admins
            n_refused = 0 if route in for_clients.split() else 2 if is_for_admins else 1
            refused = [getattr(user, method)(address).status_code == 403 for user in users]
            assert refused == [True] * n_refused + [False] * (3 - n_refused), (method, path)
            assert (getattr(client, method)(address).status_code == 401) == (route != "healthz")


def test_a_token_is_stored_hashed_and_can_be_revoked(cli, model, store, store_address):
    client, db = Client(model, store), ("--review-db", store_address)
    (number,) = client.send(STRANGE)
    token, nothing = cli("users", "add", "مكتب 1", "--role", "reviewer", *db).out.split("\n")
    user = client.with_token(token)
    assert (nothing, client.get("/v1/me").status_code, user.claim()["held_by"]) == ("", 401, "مكتب 1")
    with store.connection() as connection:
        assert token not in str(connection.execute(sa.select(tables.users)).all())
    cli("users", "add", "مكتب  1", "--role", "admin", *db, fails="already a user")
    assert [one["role"] for one in cli("users", "list", "--json", *db).json] == ["reviewer"]
    cli("users", "remove", "مكتب 1", *db)
    assert user.get("/v1/me").status_code == client.get("/v1/me").status_code == 401
    cli("users", "remove", "مكتب 1", *db, fails="no user")
    admin = client.as_new_user("admin", "admin")
    assert admin.claim()["number"] == number
    actions = [event["action"] for event in admin.get("/v1/review/events").json()["events"]]
    assert actions == ["user_added", "user_removed", "user_added"]


def test_a_persons_decision_comes_back_when_the_model_has_become_sure(model, store):
    unsure = Client(model.with_policy(rules=farz.Rules(review_phrases=["الضرس"])), store)
    decided, waiting = unsure.send(TOOTHACHE, TOOTHACHE, ids=["a", "b"])
    unsure.decide(decided, reviewer="r")
    reply = Client(model, store).post("/v1/predict", json={"texts": [TOOTHACHE] * 3, "ids": ["a", "b", "c"]}).json()
    assert reply["queue"] == [
        {"number": decided, "status": "decided", "label": "قلب"},
        {"number": waiting, "status": "waiting", "label": None},
        None,
    ]


def test_a_case_may_come_again_with_its_patient_or_with_an_age_that_makes_it_urgent(client):
    (number,) = client.send("عنده حرارة", ids=["a"])
    assert client.send("عنده حرارة", ids=["a"], patients=["p"]) == client.numbers(patient="p") == [number]
    client.decide(number, reviewer="r")
    assert client.send("عنده حرارة", ids=["a"], context=[{"age": 0.1}]) == client.numbers(reason="urgent") != [number]


def test_two_windows_of_one_user_do_not_overwrite_each_other(team):
    admin, user, _ = team
    one, two = admin.send(STRANGE, STRANGE)
    assert [user.claim(seat=seat)["number"] for seat in "ab"] == [one, two]
    assert [user.decide(one, label, replace=False).status_code for label in ("قلب", "قلب", "عيون")] == [200, 200, 409]
    assert user.get("/v1/review/decisions?after=999").json()["code"] == "cursor_ahead"


def test_a_typed_name_cannot_pass_for_a_user(model, store):
    client = Client(model, store, token="secret").with_token("secret")
    client.as_new_user("Desk 1", "reviewer")
    client.decide(*client.send(STRANGE), reviewer="desk  1")
    assert client.feed()["decisions"][0]["decided_by"] == "desk  1 (FARZ_TOKEN)"
