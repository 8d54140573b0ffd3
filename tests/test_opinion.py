"""A language model's second opinion counts only as far as it was measured, and nothing leaves unasked."""

import asyncio
import json
import random
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest
from conftest import TOOTHACHE, TRAIN, read_csv, write_csv
from serving import BLEACH, STRANGE, Client, eventually
from stand_in import Raw, completion, stand_in
from synthetic import consultations

import farz
from farz.desk.opening import open_store
from farz.model import tables
from farz.opinion import chat

SIZES, LABELS = [250, 200, 100, 50], ["c0", "c1", "c2", "c3"]
SAMPLE, TEST = (consultations(SIZES, seed, 0.15) for seed in (1, 2))
TRUTH = {text: label for rows in (SAMPLE, TEST) for text, label in rows.iter_rows()}
TEXTS = TEST["text"].to_list()


def mostly_right(question):
    draws = random.Random(question)
    return TRUTH[question] if draws.random() < 0.85 else draws.choice(LABELS)


def llm_of(server, name="stand-in", **options):
    return farz.LanguageModel(server.url, name, **{"retries": 0} | options)


def without_opinions(predictions):
    return [replace(prediction, opinion=None) for prediction in predictions]


@pytest.fixture(scope="module")
def unsure():
    return farz.train(consultations(SIZES, 0, 0.15), descriptions={"c1": "the second clinic"})


@pytest.fixture(scope="module")
def trusting(unsure, tmp_path_factory):
    with stand_in(mostly_right) as server:
        farz.calibrate(unsure.with_llm(llm_of(server)), SAMPLE).save(path := tmp_path_factory.mktemp("trusting") / "m")
    return farz.load(path)


def test_a_measured_opinion_improves_labels_and_decides_more_at_the_target(unsure, trusting):
    with stand_in(mostly_right) as server:
        alone, joined = (farz.evaluate(model, TEST) for model in (unsure, trusting.with_llm(llm_of(server))))
    assert joined.macro_f1 > alone.macro_f1 + 0.15 and joined.automatic_share > alone.automatic_share + 0.2
    assert joined.automatic_precision > 0.88 and joined.calibration_error < 0.06
    assert sorted(server.questions) == sorted(
        t for t, one in zip(TEXTS, unsure.predict(TEXTS), strict=True) if one.review
    )
    assert trusting.predict(TEXTS) == unsure.predict(TEXTS), "without a language model, nothing has changed"


def repeats_farz(model):
    labels = dict(zip(TRUTH, (prediction.label for prediction in model.predict(list(TRUTH))), strict=True))
    return labels.get


@pytest.mark.parametrize("kind", ["random", "constant", "parrot"])
def test_an_opinion_that_knows_nothing_earns_no_trust(unsure, kind):
    replies = {"random": lambda text: random.Random(text).choice(LABELS), "constant": lambda _: "c3"}
    with stand_in(replies.get(kind) or repeats_farz(unsure)) as server:
        measured = farz.calibrate(unsure.with_llm(llm_of(server)), SAMPLE)
        assert without_opinions(measured.predict(TEXTS[:100])) == unsure.predict(TEXTS[:100])
    assert not measured.training["updates"][-1]["language_model"]["question"]["trusted"]


def test_an_unmeasured_or_another_model_is_shown_and_decides_nothing(unsure, trusting):
    def swapped(question):
        return completion("another-snapshot", content=json.dumps({"label": mostly_right(question)}))

    cases = [(unsure, mostly_right, {}), (trusting, mostly_right, {"name": "other"}), (trusting, swapped, {})]
    for model, reply, options in [*cases, (trusting, mostly_right, {"cases": SAMPLE})]:
        with stand_in(reply) as server:
            predictions = model.with_llm(llm_of(server, **options)).predict(TEXTS[:40])
        assert without_opinions(predictions) == unsure.predict(TEXTS[:40])
        assert [one.opinion is not None for one in predictions] == [one.review for one in predictions]
    assert farz.calibrate(trusting, SAMPLE).trust is None


def test_rules_and_other_targets_still_hold(trusting):
    with stand_in(mostly_right) as server:
        usual = (model := trusting.with_llm(llm_of(server))).predict(TEXTS)
        word = TEXTS[0].split()[0]
        ruled = model.with_policy(rules=farz.Rules(review_classes=["c3"], review_phrases=[word])).predict(TEXTS)
        strict = model.with_policy(precision=0.97).predict(TEXTS)
    assert any(one.label == "c3" and not one.review for one in usual)
    assert all(one.review for text, one in zip(TEXTS, ruled, strict=True) if "c3" in one.candidates or word in text)
    assert all(one.label == one.candidates[0] for one in ruled)
    assert sum(one.review for one in strict) > sum(one.review for one in usual) + 50


def test_what_is_sent_and_what_is_not(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another-services-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "another-services-id")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Api-Key: another-services-header")
    monkeypatch.setenv("FARZ_LLM_KEY", "own-key")
    rows = [
        ["id-1", f"{STRANGE} 01012345678 a@example.org", "جواب الطبيب هنا"],
        ["id-2", BLEACH, ""],
        ["id-3", TOOTHACHE, ""],
    ]
    data = write_csv(tmp_path / "in.csv", ["id", "text", "answer"], rows)
    with stand_in(lambda _: "قلب") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        cli("predict", folder, data, "--out", tmp_path / "out.csv")
        assert server.requests == []
        result = cli("predict", folder, data, "--out", tmp_path / "out.csv", "--json", *server.options)
        cli("predict", folder, data, "--out", tmp_path / "other.csv", *server.options, "--cases", TRAIN)
    assert server.questions == [f"{STRANGE} [phone] [email]"] * 2
    plain, with_cases = (json.dumps(request, ensure_ascii=False) for request in server.requests)
    training_texts = [row["text"][-25:] for row in read_csv(TRAIN)]
    assert not any(private in plain for private in ["id-1", "جواب الطبيب", *training_texts])
    assert "Examples of" in with_cases and "Examples of" not in plain
    assert set(server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]) == {
        row["category"] for row in read_csv(TRAIN)
    }
    assert server.headers[0]["authorization"] == "Bearer own-key" and "another" not in str(server.headers)
    assert [(row["opinion"], row["urgent"]) for row in read_csv(tmp_path / "out.csv")] == [
        ("قلب", "false"),
        ("", "true"),
        ("", "false"),
    ]
    assert result.json["llm_calls"] == 1 and "emergencies: row 3." in result.err and "decides nothing" in result.err


def test_the_commands_measure_it_and_the_folder_holds_no_address_or_key(cli, unsure, tmp_path, monkeypatch):
    monkeypatch.setenv("FARZ_LLM_KEY", "own-key")
    unsure.save(tmp_path / "m")
    SAMPLE.write_csv(sample := tmp_path / "sample.csv")
    with stand_in(mostly_right) as server:
        assert "yes" in cli("calibrate", tmp_path / "m", sample, "--out", tmp_path / "n", *server.options).out
        assert "- c1: the second clinic" in server.requests[0]["messages"][0]["content"]
        scores = cli("evaluate", tmp_path / "n", sample, "--json", *server.options).json
    assert scores["llm_calls"] == scores["opinions"] == len(server.requests) / 2
    saved = b"".join(path.read_bytes() for path in (tmp_path / "n").rglob("*") if path.is_file())
    assert b"127.0.0.1" not in saved and b"own-key" not in saved
    with stand_in(lambda _: Raw(401)) as server:
        cli("calibrate", tmp_path / "m", sample, "--out", tmp_path / "x", *server.options, fails="FARZ_LLM_KEY")
    cli("predict", tmp_path / "m", "--text", "x", "--llm", "localhost", "--llm-model", "m", fails="http://HOST:PORT/v1")
    cli("predict", tmp_path / "m", "--text", "x", "--llm-model", "m", fails="--llm")


def slow(question):
    time.sleep(1)
    return "c0"


TROUBLES = {
    "timed out": slow,
    "status 429": lambda _: Raw(429),
    "status 500": lambda question: Raw(500, json.dumps({"error": question})),
    "status 307": lambda _: Raw(307, headers={"Location": "/v1/elsewhere"}),
    "refused": lambda _: completion(content=None, refusal="No."),
    "not a chat reply": lambda _: Raw(body="<html>", headers={"Content-Type": "text/html"}),
    "no class in the reply": lambda question: completion(content=f'{{"label": "{question}", "review": false}}'),
}


@pytest.mark.parametrize("cause", TROUBLES)
def test_a_failure_leaves_the_result_as_it_was(trusting, cause):
    with stand_in(TROUBLES[cause]) as server:
        llm = llm_of(server, timeout=0.2 if cause == "timed out" else 30)
        assert trusting.with_llm(llm).predict(TEXTS[:8]) == trusting.predict(TEXTS[:8])
    assert [one.partition(",")[0] for one in llm.usage.failures] == [cause] and not any(
        text in llm.usage.line for text in TEXTS[:8]
    )


def test_calls_are_bounded_tried_again_and_stop_for_a_dead_server(trusting, monkeypatch):
    monkeypatch.setattr(chat, "_PAUSES", (0.1, 0.1, 30))
    seen, together = set(), threading.Barrier(3)

    def busy_at_first(question):
        if len(server.requests) <= 3:
            together.wait(30)
        is_new = question not in seen
        seen.add(question)
        return Raw(429, headers={"retry-after-ms": "10"}) if is_new else mostly_right(question)

    with stand_in(busy_at_first) as server:
        predictions = trusting.with_llm(llm := llm_of(server, retries=1, concurrency=3)).predict(TEXTS[:40] * 2)
        assert (server.most_at_once, len(server.requests), llm.usage.n_failures) == (3, llm.usage.calls, 0)
        assert sum(one.opinion is not None for one in predictions) == llm.usage.calls
    with stand_in(lambda _: Raw(500)) as server:
        trusting.with_llm(llm_of(server)).predict(TEXTS)
        assert len(server.requests) < 80


def test_a_server_without_schemas_is_asked_without_and_may_be_wordy(unsure):
    def reply(question):
        wordy = completion(content='<think>{maybe}</think> Here:\n```json\n{"label": "C2"}\n```')
        return Raw(400) if "response_format" in server.requests[-1] else wordy

    with stand_in(reply) as server:
        predictions = unsure.with_llm(llm_of(server, concurrency=1)).predict(TEXTS[:10])
    assert {one.opinion for one in predictions if one.review} == {"c2"}
    assert len(server.requests) == 3 + sum(one.review for one in predictions)


def test_a_killed_run_resumes_without_paying_twice(cli, trusting, tmp_path):
    trusting.save(tmp_path / "m")
    TEST[:100].write_csv(tmp_path / "in.csv")
    command, go_on = ["predict", tmp_path / "m", tmp_path / "in.csv", "--out", tmp_path / "out.csv"], threading.Event()

    def stalling(question):
        return mostly_right(question) if len(server.requests) <= 20 or go_on.wait() else None

    with stand_in(stalling) as server:
        process = subprocess.Popen([sys.executable, "-m", "farz", *command, *server.options, "--llm-calls", "1"])
        eventually(lambda: len(server.requests) == 21)
        process.kill()
        process.wait()
        (journal,) = tmp_path.glob(".*opinions")
        assert not any(word in journal.read_text() for word in TEXTS[0].split())
        go_on.set()
        assert "reused 20" in cli(*command, *server.options).err
        assert len(server.questions) == len(set(server.questions)) + 1 and not journal.exists()
        whole = trusting.with_llm(llm_of(server)).predict(TEXTS[:100])
    assert [row["label"] for row in read_csv(tmp_path / "out.csv")] == [one.label for one in whole]


def test_the_service_queues_only_what_is_still_in_review(trusting, tmp_path):
    with stand_in(mostly_right) as server, closing(open_store(tmp_path / "q.db")) as store:
        client = Client(trusting, store, llm=llm_of(server))
        reply = client.post("/v1/predict", json={"texts": TEXTS[:40]}).json()
        assert f"farz_llm_calls_total {len(server.requests)}.0" in client.get("/metrics").text
        expected = trusting.with_llm(llm_of(server)).predict(TEXTS[:40])
        assert reply["predictions"] == [one.to_dict() for one in expected]
        assert [receipt is not None for receipt in reply["queue"]] == [one.review for one in expected]
        assert client.claim()["prediction"]["opinion"] in LABELS


def test_an_urgent_question_never_waits_and_no_request_waits_for_ever(model):
    answer = threading.Event()
    with stand_in(lambda _: answer.wait() and "قلب") as server:
        client = Client(model, llm=llm_of(server, deadline=3))

        async def ask():
            waiting = asyncio.create_task(client.call("post", "/v1/predict", json={"texts": [STRANGE]}))
            await asyncio.to_thread(eventually, lambda: server.requests)
            urgent = await client.call("post", "/v1/predict", json={"texts": [f"{STRANGE} أيضا", BLEACH]})
            return urgent.json()["predictions"][1], waiting.done(), (await waiting).json()["predictions"][0]

        urgent, was_done, late = asyncio.run(ask())
        answer.set()
    assert (urgent["urgent"], was_done, server.questions) == (True, False, [STRANGE])
    assert late["review"] and "opinion" not in late


def test_a_short_outage_and_one_refused_question_cost_only_themselves(trusting, monkeypatch):
    monkeypatch.setattr(chat, "_PAUSES", (0.1, 0.1, 30))

    def reply(question):
        return Raw(429) if len(server.requests) <= 10 else Raw(400) if len(server.requests) == 20 else "c0"

    with stand_in(reply) as server:
        trusting.with_llm(llm := llm_of(server, concurrency=1)).predict(TEXTS[:60])
    assert llm.usage.failures == {"status 429": 10, "status 400": 1} and llm.usage.calls > 40
    assert all("response_format" in request for request in server.requests)


def test_nothing_leaves_review_once_the_traffic_has_changed(trusting):
    skewed = consultations([5, 5, 5, 400], 3, 0.15)["text"].to_list()
    with stand_in(lambda _: "c0") as server:
        assert all(one.review for one in trusting.with_llm(llm_of(server)).predict(skewed) if one.opinion)


def test_an_erased_case_is_no_example(unsure):
    rows = consultations(SIZES, 0, 0.15)[:6]
    with stand_in(lambda _: "c0") as server:
        llm = llm_of(server, cases=rows)
        for model in (unsure, farz.remove(unsure, rows[:1])):
            model.with_llm(llm).predict(TEXTS[:1])
    before, after = (request["messages"][0]["content"] for request in server.requests)
    assert sum(text in before for text in rows["text"]) - 1 == sum(text in after for text in rows["text"][1:]) > 0
    assert rows["text"][0] not in after


def test_every_urgent_row_of_a_long_file_is_named_before_any_call(cli, folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tables, "_BATCH_ROWS", 2)
    data, said_by_then = write_csv(tmp_path / "in.csv", ["text"], [[STRANGE]] * 4 + [[BLEACH]]), []
    with stand_in(lambda _: said_by_then.append(caplog.text) or "قلب") as server:
        cli("predict", folder, data, "--out", tmp_path / "out.csv", *server.options)
    assert "emergencies: row 6." in said_by_then[0]
