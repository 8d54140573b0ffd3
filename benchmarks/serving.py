"""A bounded load test on loopback: farz, and a plain FastAPI wrapper round the tuned SVM, on `triage`'s questions."""

import asyncio
import json
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np
import psutil
from common import farz, measured, parser, peer, table

from farz.data.loading import load_examples

Row = list[object]


@contextmanager
def started(command: list[object]) -> Iterator[tuple[int, psutil.Process]]:
    """Run a server whose command ends where its port goes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen([*map(str, command), str(port)], stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/openapi.json"):
                break
            time.sleep(0.1)
        yield port, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


async def load(port: int, texts: list[str], clients: int, requests: int) -> Row:
    """Requests a second, p50 and p99 in ms, and failures. Each client sends one question and waits for the answer.

    Every request has an id of its own, so that each is a new case to the queue.
    """
    run = secrets.token_hex(4)
    bodies = [json.dumps({"texts": [texts[n % len(texts)]], "ids": [f"{run}-{n}"]}).encode() for n in range(requests)]
    head = (
        b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )
    numbers, waits, good = iter(range(requests)), [], []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            body, sent = bodies[number], time.perf_counter()
            writer.write(head % len(body) + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
            waits.append(time.perf_counter() - sent)
            good.append(answer.startswith(b"HTTP/1.1 200"))
        writer.close()

    began = time.perf_counter()
    async with asyncio.timeout(600):
        await asyncio.gather(*(client() for _ in range(clients)))
    rate = requests / (time.perf_counter() - began)
    return [f"{rate:.0f}", *(f"{1000 * wait:.1f}" for wait in np.quantile(waits, [0.5, 0.99])), good.count(False)]


def rows(data: Path, at: Path, others: list[Path]) -> Iterator[Row]:
    train, texts = data / "triage/train.csv", load_examples(data / "triage/test.csv").texts.questions
    measured(farz("train", train, "--out", at / "fast"))
    measured(peer("train", "tuned-svm", train, at / "svm"))
    queue = ("--review-db", at / "queue.db")
    light = {
        "tuned SVM wrapper": peer("serve", "tuned-svm", at / "svm"),
        "fast": farz("serve", at / "fast", "--port"),
        "fast, SQLite queue": farz("serve", at / "fast", *queue, "--port"),
        "fast, SQLite queue, 2 workers": farz("serve", at / "fast", *queue, "--workers", 2, "--port"),
    }
    for name, command in (light | {path.name: farz("serve", path, "--port") for path in others}).items():
        with started(command) as (port, process):
            asyncio.run(load(port, texts, 4, 20))
            # In the first run every text is new to the server. The others go through the same texts again.
            runs = [(32, len(texts)), (32, 5000), (1, 1000)] if name in light else [(32, 320), (1, 100)]
            for clients, requests in runs + [(32, 50_000)] * (name == "fast, SQLite queue"):
                figures = asyncio.run(load(port, texts, clients, requests))
                memory = sum(one.memory_info().rss for one in [process, *process.children()])
                yield [name, clients, requests, *figures, memory >> 20]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="*", type=Path, help="further model folders to serve, such as an encoder's")
    args = arguments.parse_args()
    with TemporaryDirectory() as folder:
        header = ["server", "clients", "requests", "a second", "p50 ms", "p99 ms", "failed", "MiB after"]
        table(header, rows(args.data, Path(folder), args.models))
