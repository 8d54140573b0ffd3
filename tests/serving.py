"""The service, in this process or in one of its own."""

import asyncio
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count

import httpx

from farz.desk import people
from farz.server.app import create_app
from farz.server.served import ModelSource, ServedModels
from farz.server.service import Service, Settings

STRANGE, BLEACH = "قطتي تموء طوال الليل", "ابني شرب كلور"
"""One goes to review, and the other is urgent."""


@contextmanager
def serving(*arguments, token="", port=0, **popen):
    """A real `farz serve` on a free loopback port: its address and its process."""
    command = [sys.executable, "-m", "farz", "serve", *map(str, arguments), "--port", str(port)]
    environment = os.environ | {"FARZ_TOKEN": token}
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, **popen)
    try:
        yield next(address[0] for line in process.stderr if (address := re.search(r"http://\S+/", line))), process
    finally:
        process.kill()
        process.communicate()


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Client:
    """Calls the application in this process, without its background chores."""

    _case_numbers = count(1)

    def __init__(self, model, store=None, cases=None, token=None, spot_check_share=0, llm=None, **settings):
        models = ServedModels(ModelSource(model if callable(model) else lambda: model, lambda _: cases))
        self.service = Service(models, store, Settings(token, spot_check_share=spot_check_share, **settings), llm)
        self.transport, self.headers = httpx.ASGITransport(create_app(self.service)), {}

    async def call(self, method, path, **request):
        async with httpx.AsyncClient(transport=self.transport, base_url="http://localhost") as client:
            client.headers.update(self.headers)
            return await client.request(method, path, **request)

    def __getattr__(self, method):
        return lambda path, **request: asyncio.run(self.call(method, path, **request))

    def with_token(self, token):
        other = object.__new__(Client)
        other.service, other.transport, other.headers = self.service, self.transport, bearer(token)
        return other

    def as_new_user(self, name, role):
        token = people.add_user(self.service.database, name, role, "tests")
        time.sleep(people.RECHECK_SECONDS)
        return self.with_token(token)

    def send(self, *texts, **more):
        """Each text's number in the queue, or None. Unless `ids` are given, each is a new case."""
        body = {"texts": texts, "ids": [f"case-{next(self._case_numbers)}" for _ in texts], **more}
        receipts = self.post("/v1/predict", json=body).raise_for_status().json()["queue"]
        return [receipt and receipt["number"] for receipt in receipts]

    def claim(self, **body):
        return self.post("/v1/review/claim", json=body or None).raise_for_status().json()["item"]

    def decide(self, number, label="قلب", **more):
        return self.post(f"/v1/review/questions/{number}", json={"label": label, **more})

    def numbers(self, **filters):
        reply = self.get("/v1/review", params={"limit": 100, **filters}).raise_for_status()
        return [item["number"] for item in reply.json()["items"]]

    def feed(self, after=0):
        return self.get("/v1/review/decisions", params={"after": after}).raise_for_status().json()


def bearer(token):
    return {"authorization": f"Bearer {token}"}
