"""A bounded load test on loopback: farz, and a plain FastAPI wrapper round the tuned SVM, on `triage`'s questions."""

import asyncio
import json
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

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
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


async def load(port: int, texts: list[str], clients: int, requests: int) -> Row:
    """Requests a second, p50 and p99 in ms, and failures. Each client sends one question and waits for the answer."""
    bodies = [json.dumps({"texts": [text]}).encode() for text in texts]
    head = (
        b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )
    numbers, waits, good = iter(range(requests)), [], []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            body, sent = bodies[number % len(bodies)], time.perf_counter()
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
    servers = {"tuned SVM wrapper": peer("serve", "tuned-svm", at / "svm")}
    for name, command in (
        servers | {path.name: farz("serve", path, "--port") for path in [at / "fast", *others]}
    ).items():
        with started(command) as (port, process):
            asyncio.run(load(port, texts, 4, 20))
            light = name in ("fast", *servers)
            for clients, requests in [(1, 1000), (32, 3000)] if light else [(1, 100), (32, 320)]:
                yield [
                    name,
                    clients,
                    requests,
                    *asyncio.run(load(port, texts, clients, requests)),
                    process.memory_info().rss >> 20,
                ]
            if name == "fast":
                yield [name, 32, 50_000, *asyncio.run(load(port, texts, 32, 50_000)), process.memory_info().rss >> 20]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="*", type=Path, help="further model folders to serve, such as an encoder's")
    args = arguments.parse_args()
    with TemporaryDirectory() as folder:
        header = ["server", "clients", "requests", "a second", "p50 ms", "p99 ms", "failed", "MiB after"]
        table(header, rows(args.data, Path(folder), args.models))
