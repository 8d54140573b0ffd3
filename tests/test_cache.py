"""What farz prepares from its own tables is kept in the user's cache folder, which never changes a result."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import TRAIN

from farz import cache
from farz.cache import cached_state


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "farz"


def counting(calls):
    def make():
        calls.append(True)
        return {"sizes": [3, 4], "inner": {"array": np.arange(4000, dtype=np.float32), "bias": np.array(0.5)}}

    return make


def test_a_state_is_made_once_and_comes_back_whole(folder):
    calls = []
    made, kept = (cached_state("example", counting(calls)) for _ in range(2))
    assert len(calls) == 1
    np.testing.assert_equal(kept, made)
    assert (kept["inner"]["array"].dtype, kept["inner"]["bias"].shape) == (np.float32, ())


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[:1000],
        lambda whole: whole[:3000] + bytes(100) + whole[3100:],
        lambda whole: whole.replace(b"F32", b"I32"),
    ],
    ids=["cut short", "other values", "another type"],
)
def test_a_damaged_copy_is_made_again(folder, damage):
    calls = []
    cached_state("example", counting(calls))
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    cached_state("example", counting(calls))
    assert len(calls) == 2 and path.read_bytes() == whole


@pytest.fixture
def code(tmp_path, monkeypatch):
    """The one source file of a package that stands in for farz."""
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    (tmp_path / ".#editors-lock.py").symlink_to("nowhere")
    (path := tmp_path / "code.py").touch()
    os.utime(path, (time.time() + 3600,) * 2)  # another machine's clock is no upgrade
    monkeypatch.setattr(cache, "_IMPORTED_AT", path.stat().st_ctime)
    return path


def test_a_change_to_any_source_file_makes_the_state_again(folder, code):
    calls = []
    cached_state("example", counting(calls))
    cached_state("example", counting(calls))
    assert len(calls) == 1
    code.write_text("changed = True")
    cached_state("example", counting(calls))
    assert len(calls) == 2


@pytest.mark.parametrize("times", [None, (0, 0)], ids=["written now", "copied with its old time"])
def test_a_process_that_outlives_an_upgrade_keeps_nothing(folder, code, times):
    cached_state("before", counting([]))
    while code.stat().st_ctime == cache._IMPORTED_AT:  # a file's clock moves in steps
        os.utime(code, times)
    assert cached_state("after", counting([]))["sizes"] == [3, 4]
    assert [path.name.split("-")[0] for path in folder.iterdir()] == ["before"]


def test_a_cache_that_cannot_be_written_is_mentioned_once(folder, caplog):
    caplog.set_level("INFO", "farz")
    folder.parent.touch()
    for name in ("first", "second"):
        assert cached_state(name, counting([]))["sizes"] == [3, 4]
    assert caplog.text.count("XDG_CACHE_HOME") == 1


def train(out, *options):
    command = [sys.executable, "-m", "farz", "train", TRAIN, "--out", out, "--no-red-flags", *options]
    subprocess.run(command, check=True, capture_output=True)
    return (out / "manifest.json").read_bytes()


def test_the_first_training_and_a_later_one_give_the_same_model(folder, tmp_path):
    first = train(tmp_path / "first")
    assert len(list(folder.glob("knowledge-*"))) == 2
    assert train(tmp_path / "later") == first


def test_a_users_own_knowledge_is_not_kept(folder, tmp_path):
    (tmp_path / "own.csv").write_text("specialty,question\nأسنان,متى أغير الطقطوقة؟\n", "utf-8")
    train(tmp_path / "model", "--knowledge", tmp_path / "own.csv")
    assert not list(folder.glob("knowledge-*"))
