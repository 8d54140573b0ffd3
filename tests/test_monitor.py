"""Spot checks, the sample for calibration, and the monitor."""

import time
from contextlib import closing

import pytest
from conftest import TOOTHACHE, read_csv
from serving import BLEACH, STRANGE, Client
from synthetic import consultations

import farz
from farz.desk import decisions, people
from farz.desk.opening import open_store


@pytest.fixture(scope="module")
def unsure_model():
    return farz.train(consultations([600, 200, 200], clarity=0.3))


def test_spot_checks_come_last_and_without_the_answer(model, store):
    admin = Client(model, store, spot_check_share=1).as_new_user("admin", "admin")
    reviewer = admin.as_new_user("r", "reviewer")
    assert admin.send(TOOTHACHE, STRANGE) == [None, 2]
    assert (reviewer.get("/v1/review").json()["waiting"], reviewer.claim()["number"]) == (1, 2)
    reviewer.decide(2)
    item = reviewer.claim()
    assert (item["text"], item["spot_check"], item["prediction"]) == (TOOTHACHE, True, None)
    assert reviewer.numbers(status="all", label="أسنان") == []
    reviewer.decide(1, "عيون")
    assert "أسنان" not in reviewer.get("/v1/review/questions/1").text
    assert admin.get("/v1/review/questions/1").json()["prediction"]["label"] == "أسنان"
    entry = admin.feed()["decisions"][-1]
    assert (entry["spot_check"], entry["predicted"], entry["label"]) == (True, "أسنان", "عيون")
    assert "الضرس" not in str(entry)


def test_the_share_is_drawn_once_for_each_case(model, store):
    client = Client(model, store, spot_check_share=0.2)
    for _ in range(3):
        client.send(*[TOOTHACHE] * 250, ids=list(range(250)))
    assert 30 < len(client.numbers(status="spot_check")) < 70


def test_the_monitor_and_the_metrics_give_what_happened(model, store, monkeypatch):
    client, now = Client(model, store, spot_check_share=1), time.time() // 86400 * 86400 + 100
    monkeypatch.setattr(time, "time", lambda: now)
    *_, usual, urgent, _ = client.send(*[TOOTHACHE] * 20, STRANGE, BLEACH, BLEACH)
    client.service.tally.save()
    client.send(TOOTHACHE)
    for number in range(1, 21):
        client.decide(number, "أسنان" if number > 8 else "عيون", reviewer="r")
    for number, seconds in ((urgent, 60), (usual, 600)):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now + seconds)
        client.decide(number, reviewer="r")
    report = client.get("/v1/monitor?days=2").json()
    assert [(day["texts"], day["automatic"], day["urgent"]) for day in report["days"]] == [(0, 0, 0), (24, 21, 2)]
    assert (report["waits"]["median_seconds"], report["urgent_waits"]["median_seconds"]) == (330, 60)
    assert (report["queue"]["urgent"], report["queue"]["oldest_urgent_seconds"]) == (1, 600)
    precision = report["live_precision"]
    assert (precision["precision"], precision["target"], precision["verdict"]) == (0.6, 0.9, "missed")
    assert precision["interval"] == pytest.approx([0.387, 0.781], abs=0.001)
    metrics = client.get("/metrics").text
    for line in ("live_precision 0.6", "queue_urgent 1.0", 'class_agreed{kind="spot_check",label="أسنان"} 12.0'):
        assert f"farz_{line}\n" in metrics


@pytest.mark.parametrize(("sizes", "has_changed"), [([300, 100, 100], False), ([100, 100, 300], True)])
def test_drift_in_the_class_mix_needs_no_store(unsure_model, sizes, has_changed):
    client, texts = Client(unsure_model), consultations(sizes, 1, 0.3)["text"].to_list()
    for start in (0, 1):
        client.post("/v1/predict", json={"texts": texts[start::2]})
    drift = client.get("/v1/monitor").json()["drift"]
    assert (drift["texts"], drift["class_mix_changed"], drift["unfamiliar_rose"]) == (500, has_changed, False)


def test_a_rise_in_unfamiliar_texts_is_told(model):
    client = Client(model)
    client.post("/v1/predict", json={"texts": [TOOTHACHE] * 60 + ["How do I reset my password?"] * 40})
    drift = client.get("/v1/monitor").json()["drift"]
    assert (drift["unfamiliar_share"], drift["unfamiliar_rose"]) == (0.4, True)


def test_the_sample_is_like_the_traffic_and_calibrates(cli, unsure_model, tmp_path):
    traffic = consultations([600, 200, 200], 2, 0.3)
    texts, labels = traffic["text"].to_list(), traffic["label"].to_list()
    with closing(open_store(tmp_path / "q.db")) as store:
        client, actor = Client(unsure_model, store, spot_check_share=0.3), people.Actor("r", "admin", "user:1")
        receipts = [one for at in range(4) for one in client.send(*texts[at::4], ids=list(range(at, 1000, 4)))]
        while item := client.claim():
            decisions.decide(store, item["number"], decisions.Choice(labels[item["id"]]), actor, replace=True)
        (tmp_path / "sample.csv").write_bytes(client.get("/v1/review/export?sample=true").content)
    alone = {
        id
        for id, receipt in zip((id for at in range(4) for id in range(at, 1000, 4)), receipts, strict=True)
        if not receipt
    }
    sample = [int(row["id"]) for row in read_csv(tmp_path / "sample.csv")]
    assert 0.2 < len(alone) / 1000 < 0.9 and 230 < len(sample) < 370
    assert len(alone.intersection(sample)) / len(sample) == pytest.approx(len(alone) / 1000, abs=0.01)
    unsure_model.save(tmp_path / "model")
    cli("calibrate", tmp_path / "model", tmp_path / "sample.csv", "--out", tmp_path / "calibrated")


def test_context_reaches_the_reviewer_and_the_export(model, store):
    client = Client(model, store)
    (number,) = client.send(STRANGE, context=[{"العمر": "3"}])
    assert client.claim()["context"] == {"age": 3}
    client.decide(number, reviewer="r")
    assert client.get("/v1/review/export?format=jsonl").json()["age"] == 3
