import asyncio
import csv
import io
import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import openpyxl
import pytest
from conftest import TEST, TOOTHACHE, TRAIN, read_csv, workbook
from serving import STRANGE, Client, serving
from synthetic import consultations

import farz
from farz.data.loading import load_examples
from farz.desk.opening import open_store
from farz.model.explanation import CaseTexts
from farz.model.model import Model
from farz.server import limits


@pytest.fixture
def client(model, tmp_path):
    with closing(open_store(tmp_path / "queue.db")) as store:
        yield Client(model, store)


def test_concurrent_predictions_equal_the_command_line(cli, folder):
    texts = [row["text"] for row in read_csv(TEST)]
    with serving(folder) as (address, _), ThreadPoolExecutor(12) as pool, httpx.Client() as http:
        answers = list(pool.map(lambda text: http.post(f"{address}v1/predict", json={"texts": [text]}).json(), texts))
    assert [one["predictions"][0] for one in answers] == [
        cli("predict", folder, "--text", text, "--json").json for text in texts
    ]
    assert answers[0]["model"] == farz.load(folder).fingerprint


def test_ids_come_back_and_metrics_count_reviews(client):
    found = client.post("/v1/predict", json={"texts": [TOOTHACHE, STRANGE], "ids": ["007", 8]}).json()["predictions"]
    assert [(one["id"], one["review"]) for one in found] == [("007", False), (8, True)]
    assert "farz_review_share 0.5" in client.get("/metrics").text


@pytest.mark.parametrize(
    "body",
    [
        {"texts": TOOTHACHE},
        {"texts": [TOOTHACHE * 4000]},
        {"texts": [TOOTHACHE] * 257},
        {"texts": [TOOTHACHE], "ids": []},
    ],
)
def test_errors_quote_no_text(client, body):
    response = client.post("/v1/predict", json=body)
    assert response.status_code == 422
    assert "الضرس" not in response.json()["detail"]


def test_a_failure_logs_no_text(client, monkeypatch, caplog):
    monkeypatch.setattr(Model, "output", lambda self, texts: {}[texts.questions[0]])
    response = client.post("/v1/predict", json={"texts": [TOOTHACHE]})
    assert response.status_code == 500
    assert "KeyError" in caplog.text and "الضرس" not in caplog.text + response.text


def test_a_large_body_is_refused_before_it_is_read(client):
    sent = []

    async def endless():
        while len(sent) < 100:
            sent.append(1)
            yield b" " * 2**20

    assert client.post("/v1/predict", content=endless(), headers={"content-length": "999999999"}).status_code == 413
    assert not sent
    assert client.post("/v1/predict", content=endless()).status_code == 413
    assert len(sent) == 3


def test_overload_is_refused_and_waiting_requests_share_a_batch(model, monkeypatch):
    output, release, sizes, client = Model.output, threading.Event(), [], Client(model)
    monkeypatch.setattr(
        Model,
        "output",
        lambda self, texts: sizes.append(len(texts)) or (release.wait() and output(self, texts)),
    )
    monkeypatch.setattr(limits, "REQUESTS_IN_FLIGHT", 8)

    async def flood():
        calls = [asyncio.create_task(client.call("post", "/v1/predict", json={"texts": [TOOTHACHE]})) for _ in range(9)]
        await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        release.set()
        return sorted(one.status_code for one in await asyncio.gather(*calls))

    assert asyncio.run(flood()) == [200] * 8 + [429]
    assert len(sizes) < 8 == sum(sizes)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "foreign.example"}, 403),
        ({"origin": "https://foreign.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"origin": "http://localhost"}, 200),
        ({"host": "farz.example", "origin": "https://farz.example"}, 200),
    ],
)
def test_foreign_pages_are_refused(model, headers, status):
    assert (
        Client(model, hosts=["farz.example"]).post("/v1/predict", json={"texts": []}, headers=headers).status_code
        == status
    )


def test_a_token_guards_everything_but_the_page_and_health(cli, model, folder, monkeypatch):
    client = Client(model, token="secret")
    assert [client.get(path).status_code for path in ("/", "/healthz", "/metrics", "/v1/model")] == [200, 200, 401, 401]
    assert [
        client.get("/v1/model", headers={"authorization": f"Bearer {token}"}).status_code
        for token in ("secret", "other")
    ] == [200, 401]
    monkeypatch.delenv("FARZ_TOKEN", raising=False)
    cli("serve", folder, "--host", "0.0.0.0", fails="FARZ_TOKEN")


def test_training_text_reaches_callers_only_with_cases(model):
    for cases in (None, CaseTexts.of(model, load_examples(TRAIN))):
        found = Client(model, cases=cases).post("/v1/explain", json={"text": TOOTHACHE}).json()
        assert ("text" in found["cases"][0]) == (cases is not None)


def test_an_upload_comes_back_classified(client, tmp_path):
    response = client.post("/v1/classify-file?format=csv", content=TEST.read_bytes())
    (path := tmp_path / "out.csv").write_bytes(response.content)
    assert [row["text"] for row in read_csv(path)] == [row["text"] for row in read_csv(TEST)]
    assert client.get("/v1/review").json()["waiting"] == sum(row["review"] == "true" for row in read_csv(path))
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "text", "stray"
    book.save(content := io.BytesIO())
    assert "stray cell" in client.post("/v1/classify-file?format=xlsx", content=content.getvalue()).json()["detail"]


def test_a_stop_lets_a_request_in_flight_finish(folder):
    body = f'{{"texts": ["{TOOTHACHE}"]}}'.encode()
    with (
        serving(folder) as (address, process),
        socket.create_connection(("127.0.0.1", httpx.URL(address).port)) as connection,
    ):
        head = "POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        head += f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode())
        assert b"100 Continue" in connection.recv(1000)
        process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        connection.sendall(body)
        assert "أسنان".encode() in connection.makefile("rb").read()
        assert (process.wait(30), process.stderr.read()) == (0, "")


def test_schemathesis_finds_no_server_error(folder, tmp_path):
    with serving(folder, "--review-db", tmp_path / "q.db") as (address, _):
        checks = "--checks=not_a_server_error,response_schema_conformance,status_code_conformance"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{address}openapi.json",
            checks,
            "--max-examples=25",
            "--seed=1",
            "--phases=coverage,fuzzing",
        ]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stdout


def test_an_emergency_is_marked_and_queued(client):
    (prediction,) = client.post("/v1/predict", json={"texts": ["ابني شرب كلور"]}).json()["predictions"]
    assert (prediction["urgent"], prediction["reason"], prediction["flags"]) == (True, "urgent", ["poisoning"])
    assert client.get("/v1/review").json()["items"][0]["prediction"]["flags"] == ["poisoning"]
    assert client.post("/v1/explain", json={"text": "ابني شرب كلور"}).json()["urgent"]
    assert client.get("/v1/model").json()["red_flags"]


def test_replies_name_the_policy(folder):
    models = farz.load(folder), farz.load(folder).with_policy(rules=farz.Rules(["قلب"]))
    plain, ruled = (Client(one).post("/v1/predict", json={"texts": [TOOTHACHE]}).json()["model"] for one in models)
    assert plain == models[0].fingerprint != ruled


def test_the_service_says_when_its_traffic_has_changed():
    client = Client(farz.train(consultations([600, 60, 60], clarity=0.3)))
    texts = consultations([100] * 3, 1, 0.3).sample(fraction=1, shuffle=True, seed=0)["text"].to_list()
    replies = [client.post("/v1/predict", json={"texts": texts[at : at + 10]}).json() for at in range(0, 300, 10)]
    assert "notices" not in replies[0] and "mix of classes" in replies[-1]["notices"][0]
    assert "farz_traffic_changed 1.0" in client.get("/metrics").text


def test_an_upload_says_what_was_read_or_what_would_settle_it(client):
    def upload(content, query=""):
        return client.post(f"/v1/classify-file?format=csv{query}", content=content.encode())

    table = f"العنوان,التفاصيل\nضرس,{TOOTHACHE}\n"
    assert upload(table).json() | {"detail": ""} == {
        "detail": "",
        "code": "no_text_column",
        "choices": ["العنوان", "التفاصيل"],
        "row": None,
    }
    read = json.loads(upload(table, "&text_column=العنوان&text_column=التفاصيل").headers["Farz-Read"])
    assert (read["columns"], read["rows_used"]) == ({"text": ["العنوان", "التفاصيل"]}, 1)
    assert "Omar" not in upload("Omar Example,0501234567,diabetes\nMona,0507654321,asthma").text
    assert client.post("/v1/classify-file?format=xlsx", content=b"PK\x03\x04").json()["code"] == "damaged_file"


def test_errors_about_a_table_name_parameters_and_not_options(client):
    reply = client.post("/v1/classify-file?format=csv", content=f"العنوان,التفاصيل\nضرس,{TOOTHACHE}\n".encode()).json()
    assert reply["detail"].endswith("Name the column with text_column.")
    assert client.post("/v1/classify-file?format=csv&shet=a", content=b"text\nx").json()["code"] == "invalid_request"


def test_a_preview_shows_what_would_be_read_and_stores_nothing(client, tmp_path):
    rows = [["رقم المريض", "العمر", "ملاحظة"], [7, 30, STRANGE]]
    content = workbook(tmp_path / "two.xlsx", rows, rows).read_bytes()

    def preview(query):
        return client.post(f"/v1/preview-file?format=xlsx{query}", content=content).json()

    unsettled, settled = preview("&sheet=s1"), preview("&sheet=s1&text_column=ملاحظة")
    assert (unsettled["problem"]["code"], unsettled["columns"]) == ("no_text_column", rows[0])
    assert (settled["problem"], settled["sheets"], settled["rows"]) == (None, ["s0", "s1"], 1)
    assert settled["roles"] == {"text": ["ملاحظة"], "patient": ["رقم المريض"]}
    assert (settled["first_rows"], settled["context_choices"]) == ([["7", "30", STRANGE]], ["العمر"])
    assert client.numbers() == []


def test_a_field_that_is_not_read_is_named(client):
    reply = client.post("/v1/predict", json={"texts": [TOOTHACHE], "patient": ["p"], TOOTHACHE: 1}).json()
    assert "patient, ?" in reply["notices"][0]


def test_a_connection_that_never_finishes_its_headers_is_closed(folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("from farz.server import limits\nlimits.HEADER_SECONDS = 0.5")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        with serving(folder) as (address, _):
            whole = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
            for first, rest in ((b"", b""), (b"", b"GET / HTTP/1.1\r\nHo"), (whole, b"GET /")):
                with socket.create_connection(("127.0.0.1", httpx.URL(address).port), timeout=30) as connection:
                    connection.sendall(first)
                    while first and b"ok" not in connection.recv(1000):
                        pass
                    connection.sendall(rest)
                    assert connection.recv(1000) == b""


def test_no_patient_is_taken_for_a_header_and_any_column_can_be_chosen(client):
    def post(route, table, query=""):
        return client.post(f"/v1/{route}-file?format=csv{query}", content=table.encode())

    preview = post("preview", f"{STRANGE}\n{TOOTHACHE}\n{TOOTHACHE}").json()
    assert (preview["problem"]["code"], preview["columns"]) == ("no_header", [])
    table = f"السؤال,السؤال,\nضرس,{TOOTHACHE},{STRANGE}\n"
    assert post("preview", table, "&header_row=1").json()["columns"] == ["السؤال", "السؤال_B", "column_C"]
    for name in ("السؤال", "السؤال_B"):
        assert post("preview", table, f"&header_row=1&text_column={name}").json()["roles"] == {"text": [name]}
    assert post("classify", table, "&header_row=1&text_column=column_C&id_column=column_C").status_code == 422
    (row,) = csv.DictReader(io.StringIO(post("classify", table, "&header_row=1&text_column=column_C").text))
    assert [item["id"] for item in client.get("/v1/review").json()["items"]] == [row["review_id"]]
