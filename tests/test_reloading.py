"""Another model takes the served one's place, in one process or in several."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from conftest import TOOTHACHE
from serving import STRANGE, eventually, serving

import farz


def saved(model, folder):
    model.save(folder)
    return farz.load(folder).fingerprint


@contextmanager
def under_load(address):
    """The replies to predictions that go on for as long as the block does."""
    replies, stop = [], threading.Event()

    def predict():
        with httpx.Client(timeout=60) as http:
            while not stop.is_set():
                replies.append(http.post(f"{address}v1/predict", json={"texts": [TOOTHACHE, STRANGE]}))

    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(predict) for _ in range(2)]
        try:
            yield replies
        finally:
            stop.set()
    for one in running:
        one.result()


def served_by_all(address):
    """Each request has a connection of its own, so that any worker may answer it."""
    with ThreadPoolExecutor(6) as pool, httpx.Client(headers={"connection": "close"}, timeout=60) as http:
        return set(pool.map(lambda _: http.get(f"{address}v1/model").json()["model"], range(30)))


@pytest.mark.parametrize("workers", [1, 2])
def test_reload_undo_and_a_damaged_model(model, plain_model, tmp_path, workers):
    old = saved(model, folder := tmp_path / "model")
    with serving(folder, "--workers", workers, "--review-db", tmp_path / "q.db") as (address, process):

        def post(action):
            return httpx.post(f"{address}v1/model/{action}", timeout=60).json()

        with under_load(address) as replies:
            assert post("undo")["code"] == "nothing_to_undo"
            new = saved(plain_model, folder)
            assert post("reload") == {"model": new, "previous": old, "changed": True}
            assert served_by_all(address) == {new}
            assert post("reload") == {"model": new, "previous": old, "changed": False}
            next(folder.glob("parts-*/arrays.safetensors")).write_bytes(b"cut")
            assert "damaged" in post("reload")["detail"]
            assert served_by_all(address) == {new}
            assert post("undo")["model"] == old
            assert served_by_all(address) == {old}
            saved(plain_model, folder)
            process.send_signal(signal.SIGHUP)
            eventually(lambda: served_by_all(address) == {new})
        assert {reply.status_code for reply in replies} == {200}
        assert {reply.json()["model"] for reply in replies} == {old, new}
        assert f'farz_predictions_total{{outcome="automatic"}} {len(replies)}.0' in httpx.get(f"{address}metrics").text
        eventually(lambda: httpx.get(f"{address}v1/monitor").json()["days"][-1]["texts"] == 2 * len(replies))
        events = httpx.get(f"{address}v1/review/events").json()["events"]
        assert [(one["action"], one["by"]) for one in events] == [
            ("reloaded", "SIGHUP"),
            ("reload_undone", "local"),
            ("reloaded", "local"),
        ]
        process.terminate()
        assert process.wait(60) == 0


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {int(child) for child in children if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes()}


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")
def test_a_killed_worker_comes_back_with_the_served_model_and_none_outlives_the_service(model, tmp_path):
    fingerprint = saved(model, folder := tmp_path / "model")
    with serving(folder, "--workers", 2) as (address, process):
        (folder / "manifest.json").unlink()
        for worker in (first := workers_of(process)):
            os.kill(worker, signal.SIGKILL)
        assert served_by_all(address) == {fingerprint}
        eventually(lambda: len(workers_of(process) - first) == 2)
    # Leaving the block kills the supervisor, and reads its standard error until the last worker has closed it.
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{address}healthz")
