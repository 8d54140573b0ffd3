"""The desk under strain: two servers on one PostgreSQL, with a reload and a kill, and claims in a full store.

It needs PostgreSQL's server programs, and starts a server of its own on loopback.
"""

import asyncio
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import sqlalchemy as sa
from common import farz, measured, parser, table
from serving import started

from farz import load
from farz.data.loading import load_examples
from farz.data.texts import Texts
from farz.desk import intake, people, tables
from farz.desk.opening import open_store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres import Postgres  # noqa: E402

CLIENTS, REVIEWERS, SECONDS, STORED = 32, 8, 60, 200_000


@dataclass
class Ledger:
    """What the callers were told."""

    queued: dict[str, int] = field(default_factory=dict)
    decided: list[tuple[int, str, str]] = field(default_factory=list)
    collected: list[tuple[int, str, str]] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)
    models: set[str] = field(default_factory=set)
    cut_off: list[float] = field(default_factory=list)
    """When a request met a dead server."""


@dataclass
class Caller:
    """It tries the other server when one does not answer, as a load balancer would."""

    ports: list[int]
    token: str
    ledger: Ledger

    def __post_init__(self) -> None:
        self.http = httpx.AsyncClient(headers={"authorization": f"Bearer {self.token}"}, timeout=60)

    async def call(self, method: str, path: str, body: object = None) -> dict:
        while True:
            try:
                reply = await self.http.request(method, f"http://127.0.0.1:{self.ports[0]}/v1/{path}", json=body)
            except httpx.TransportError:
                self.ledger.cut_off.append(time.monotonic())
                self.ports = self.ports[::-1]
                continue
            self.ledger.statuses[reply.status_code] += 1
            return reply.json()


async def send(caller: Caller, name: str, texts: list[str], until: float) -> None:
    """Every tenth case is sent twice."""
    for number in count():
        body = {"texts": [random.choice(texts)], "ids": [f"{name}-{number}"]}
        for _ in range(1 + (number % 10 == 0)):
            reply = await caller.call("POST", "predict", body)
            caller.ledger.models.add(reply["model"])
            if receipt := reply.get("queue", [None])[0]:
                caller.ledger.queued[body["ids"][0]] = receipt["number"]
        if time.monotonic() > until:
            return


async def review(caller: Caller, name: str, labels: list[str], pause: float, until: float) -> None:
    while time.monotonic() < until:
        if item := (await caller.call("POST", "review/claim")).get("item"):
            await asyncio.sleep(pause)
            reply = await caller.call("POST", f"review/questions/{item['number']}", {"label": random.choice(labels)})
            if "number" in reply:
                caller.ledger.decided.append((reply["number"], reply["label"], name))


async def collect(caller: Caller, working: asyncio.Future) -> None:
    cursor = 0
    while True:
        is_last = working.done()
        reply = await caller.call("GET", f"review/decisions?after={cursor}")
        caller.ledger.collected += [(one["number"], one["label"], one["decided_by"]) for one in reply["decisions"]]
        if is_last and not reply["decisions"]:
            return
        cursor = reply["next"]
        await asyncio.sleep(0.05)


def add_users(address: str) -> dict[str, str]:
    roles = {"admin": "admin", "app": "client"} | {f"r{number}": "reviewer" for number in range(REVIEWERS)}
    with closing(open_store(address)) as store:
        return {name: people.add_user(store, name, role, "benchmark") for name, role in roles.items()}


async def strain(address: str, model: Path, texts: list[str]) -> Iterator[list[object]]:
    tokens, ledger, labels = add_users(address), Ledger(), load(model).classes.labels
    with ExitStack() as stack:
        servers = [stack.enter_context(started(farz("serve", model, "--review-db", address, "--port"))) for _ in "ab"]
        ports = [port for port, _ in servers]

        def caller(user: str, number: int) -> Caller:
            return Caller(ports[:: 1 if number % 2 else -1], tokens[user], ledger)

        until = time.monotonic() + SECONDS
        working = asyncio.gather(
            *(send(caller("app", n), f"c{n}", texts, until) for n in range(CLIENTS)),
            *(review(caller(f"r{n}", n), f"r{n}", labels, 0.02 * n, until) for n in range(REVIEWERS)),
        )
        collecting = asyncio.create_task(collect(caller("app", 1), working))
        await asyncio.sleep(SECONDS / 4)
        change = farz("calibrate", model, "--precision", 0.85, "--out", model, "--force")
        await asyncio.to_thread(measured, change)
        for number in range(2):
            await caller("admin", number).call("POST", "model/reload")
        await asyncio.sleep(SECONDS / 4)
        killed_at = time.monotonic()
        servers[0][1].kill()
        await asyncio.gather(working, collecting)
    return findings(address, ledger, killed_at)


def findings(address: str, ledger: Ledger, killed_at: float) -> Iterator[list[object]]:
    with closing(open_store(address)) as store, store.connection() as connection:
        rows = connection.execute(sa.select(tables.questions)).all()
    stored, decided = {(row.case_id, row.number) for row in rows}, {(r.number, r.label, r.decided_by) for r in rows}
    yield ["requests answered", ledger.statuses.total()]
    yield ["answered with an error", ledger.statuses.total() - ledger.statuses[200]]
    yield ["models that answered", len(ledger.models)]
    yield ["cut off before the kill", sum(moment < killed_at for moment in ledger.cut_off)]
    yield ["cut off by the kill, and sent again", sum(moment >= killed_at for moment in ledger.cut_off)]
    yield ["questions acknowledged", len(ledger.queued)]
    yield ["questions lost", len(set(ledger.queued.items()) - stored)]
    yield ["questions stored twice", len(rows) - len({row.case_id for row in rows})]
    yield ["decisions acknowledged", len(ledger.decided)]
    yield ["decisions lost", len(set(ledger.decided) - decided)]
    yield ["decided twice", len(ledger.collected) - len({number for number, _, _ in ledger.collected})]
    yield ["missing from the feed", len(set(ledger.decided) - set(ledger.collected))]


def fill(address: str, model: Path, texts: list[str], n_waiting: int) -> None:
    predictions, parsed = load(model).predict(texts), Texts.of_questions(texts)
    with closing(open_store(address)) as store:
        for start in range(0, STORED, len(texts)):
            origins = [intake.Origin("app", start + row, start + row) for row in range(len(texts))]
            intake.put(store, intake.arrivals(parsed, predictions, origins, "model", 1)[: STORED - start])
        questions, decision = tables.questions, {"decider_key": "name:r", "decided_by": "r", "decided_at": time.time()}
        with store.transaction() as connection:
            old = questions.update().where(questions.c.number <= STORED - n_waiting)
            connection.execute(old.values(label=questions.c.predicted, waited_seconds=60, **decision))
        if address.startswith("postgresql"):  # over a year, it would have done so by itself
            with store.connection() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")


def full_store(name: str, address: str, model: Path, texts: list[str], n_waiting: int) -> list[object]:
    """Times over HTTP, in ms."""
    fill(address, model, texts, n_waiting)
    with started(farz("serve", model, "--review-db", address, "--port")) as (port, _):
        http, label = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/", timeout=60), load(model).classes.labels[0]

        def timed(method: str, path: str, body: object = None) -> tuple[float, dict]:
            began = time.perf_counter()
            reply = http.request(method, path, json=body).raise_for_status().json()
            return 1000 * (time.perf_counter() - began), reply

        claims = []
        for _ in range(300):
            took, reply = timed("POST", "review/claim", {"reviewer": "r"})
            claims.append(took)
            timed("POST", f"review/questions/{reply['item']['number']}", {"reviewer": "r", "label": label})
        others = [
            timed("GET", "review/status"),
            timed("POST", "review/search", {"status": "all", "search": "صداع"}),
            timed("GET", "monitor"),
            timed("DELETE", "review/questions/5"),
        ]
    claim_times = (f"{ms:.1f}" for ms in np.quantile(claims, [0.5, 0.99, 1]))
    return [name, n_waiting, *claim_times, *(f"{ms:.0f}" for ms, _ in others)]


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    questions = load_examples(data / "triage/test.csv").texts.questions
    with TemporaryDirectory() as folder, Postgres() as postgres:
        trained = Path(folder) / "model"
        measured(farz("train", data / "triage/train.csv", "--out", trained))
        table(["two servers", "count"], asyncio.run(strain(postgres.new_database(), trained, questions)))
        header = ["store", "open", "claim p50 ms", "p99 ms", "worst ms", "status", "search", "monitor", "erase one"]
        table(
            header,
            (
                full_store(name, address, trained, questions, n_open)
                for n_open in (2000, STORED)
                for name, address in (("SQLite", f"{folder}/{n_open}.db"), ("PostgreSQL", postgres.new_database()))
            ),
        )
