import errno
import json
import shutil
import signal
import subprocess
import sys

import polars as pl
import pytest
from conftest import TOOTHACHE, TRAIN, read_csv
from synthetic import consultations

import farz
from farz.data.texts import Texts
from farz.errors import ModelError
from farz.model.storage import folder as storage
from farz.model.storage.format import FORMAT


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def test_a_model_predicts_the_same_once_loaded(model, folder):
    assert farz.load(folder).predict([TOOTHACHE], probabilities=True) == model.predict([TOOTHACHE], probabilities=True)


def test_the_folder_holds_no_text_and_no_pickle(model, folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    content, labels = b"".join(file.read_bytes() for file in files), " ".join(model.classes.labels)
    words = {word for row in read_csv(TRAIN) for word in row["text"].split() if len(word) > 3 and word not in labels}
    assert not [word for word in words for code in ("utf-8", "utf-16-le", "utf-32-le") if word.encode(code) in content]


def test_a_word_that_one_patient_used_is_not_even_hashed():
    private = pl.DataFrame({"text": ["اسمي Zwyxq", "اسمي Zwyxq", "أنا Jhvku", "هو Jhvku"], "label": ["c0"] * 4})
    vocabulary = farz.train(pl.concat([consultations([20, 20]), private])).ensemble.branches[0].representation
    assert [len(vocabulary.transform(Texts.parse([word])).active_features) > 0 for word in ("Zwyxq", "Jhvku")] == [
        False,
        True,
    ]


def test_only_a_model_is_replaced_and_only_when_forced(cli, copy, tmp_path):
    cli("train", TRAIN, "--out", copy, fails="--force")
    (copy / "notes.txt").write_text("mine")
    cli("train", TRAIN, "--out", copy, "--force", "--seed", 1)
    assert (farz.load(copy).training["seed"], len(list(copy.iterdir()))) == (1, 3)
    (tmp_path / "manifest.json").write_text('{"name": "an app"}')
    cli("train", TRAIN, "--out", tmp_path, "--force", fails="never replaced")


def test_a_full_disk_leaves_the_previous_model(copy, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = farz.load(copy).fingerprint
    monkeypatch.setattr(storage, "flush_to_disk", full)
    with pytest.raises(ModelError, match="No space"):
        farz.train(TRAIN, seed=1).save(copy)
    assert (farz.load(copy).fingerprint, len(list(copy.iterdir()))) == (before, 2)


@pytest.mark.parametrize("moment", ["arrays.safetensors", "structure.json", "manifest.json"])
def test_a_kill_leaves_the_previous_model(copy, moment):
    before = farz.load(copy)
    script = (
        "import os, sys, farz, farz.model.storage.folder as f\n"
        f"f.flush_to_disk = lambda path: path.name == {moment!r} and os.kill(os.getpid(), 9)\n"
        "farz.load(sys.argv[1]).with_policy(0.5).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, copy]).returncode == -signal.SIGKILL
    assert farz.load(copy).fingerprint == before.fingerprint
    before.with_policy(0.6).save(copy)
    assert len(list(copy.iterdir())) == 2


def edit_manifest(path, **changes):
    (path / "manifest.json").write_text(json.dumps(json.loads((path / "manifest.json").read_bytes()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: next(path.rglob("*.safetensors")).write_bytes(b"x"), "does not match its hash"),
        (lambda path: next(path.rglob("structure.json")).unlink(), "is missing"),
        (lambda path: (path / "manifest.json").write_text("{"), "cut short"),
        (lambda path: (path / "manifest.json").unlink(), "no manifest.json"),
        (lambda path: edit_manifest(path, seed=7), "was changed"),
        (lambda path: edit_manifest(path, farz_format=FORMAT + 1), "newer farz"),
        (shutil.rmtree, "no model at"),
    ],
)
def test_a_bad_folder_is_refused(cli, copy, damage, message):
    damage(copy)
    cli("predict", copy, "--text", "ضرس", fails=message)
