"""Models saved in each released format still open, whole, and say what they said then.

`python tests/test_formats.py` saves the current format's models, once. A released folder is never written again.
"""

import contextlib
import hashlib
import json
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl
import pytest
from conftest import TOOTHACHE, TRAIN, write_csv
from synthetic import consultations, tiny_bert

import farz
from farz import cache, recipes
from farz.data.texts import Texts
from farz.exporting import export
from farz.knowledge import content
from farz.knowledge.red_flags.prepared import prepared
from farz.model.storage.format import FORMAT, RECORDS
from farz.model.storage.migrations import upgrade_manifest
from farz.text import normaliser, template

FORMATS = Path(__file__).parent / "formats"
MODELS = sorted(path.parent for path in FORMATS.glob("*/*/manifest.json"))


def said(model, texts):
    return [
        farz.explain(model, text, similar=1) | one.to_dict()
        for text, one in zip(texts, model.predict(texts, probabilities=True), strict=True)
    ]


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    # Words of equal weight may come in either order.
    value = {word["start"]: word for word in value} if path.endswith("/words") else value
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in flat(item, f"{path}/{key}").items()}


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_model_says_what_it_said(folder, tmp_path):
    recorded = json.loads(folder.with_suffix(".json").read_bytes())
    # How an explanation weighs the words is no part of a model. The words and their places are.
    expected = {place: value for place, value in flat(recorded["said"]).items() if not place.endswith("/weight")}
    farz.load(folder).save(tmp_path / "again")
    for model in (farz.load(folder), farz.load(tmp_path / "again")):
        found = flat(said(model, recorded["texts"]))
        assert {place: found[place] for place in expected} == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_model_can_still_be_updated(folder):
    model, rows = farz.load(folder), consultations([8], seed=5, clarity=1, first_class=7)
    grown = farz.add(model, rows)
    assert grown.predict(consultations([1], seed=6, clarity=1, first_class=7)["text"])[0].label == "c7"
    assert len(farz.remove(grown, rows).cases.ids) == len(model.cases.ids)
    assert farz.calibrate(model, consultations([20, 20], seed=7)).training["updates"][-1]["calibrated"]


def test_a_format_1_recipe_without_character_ngrams_still_means_that():
    manifest = json.loads((FORMATS / "1/fast/manifest.json").read_bytes())
    manifest["recipe"]["representations"]["ngrams"] |= {"shortest": 5, "longest": 3}
    (structure,) = (FORMATS / "1/fast").glob("*/structure.json")
    upgraded = upgrade_manifest(manifest, lambda: json.loads(structure.read_bytes()))
    assert not recipes.load(upgraded["recipe"]).representations["ngrams"].gram_sizes


@pytest.mark.parametrize("number", sorted({path.parent.name for path in MODELS}))
def test_a_model_finds_its_rows_after_masking_and_normalisation_change(number, monkeypatch, tmp_path):
    folder, sample = FORMATS / number / "fast", pl.read_csv(TRAIN).filter(category="قلب")
    added = [{"text": "رقمي 0501234567 وضرسي يؤلمني", "label": "أسنان"}]
    farz.add(farz.load(folder), added).save(tmp_path / "grown")
    expected = farz.load(tmp_path / "grown").predict([*sample["text"], added[0]["text"]])

    current = normaliser.latest()
    later = replace(current, version=current.version + 1, mask=lambda text, **_: text, fold=str.upper)
    monkeypatch.setitem(normaliser.VERSIONS, later.version, later)
    assert farz.train(TRAIN).normaliser == later
    model = farz.load(tmp_path / "grown")
    assert model.predict([*sample["text"], added[0]["text"]]) == expected
    assert farz.remove(model, sample).training["updates"][-1] == {"removed": len(sample), "not_found": 0}
    assert farz.remove(model, added).training["updates"][-1] == {"removed": 1, "not_found": 0}
    assert farz.add(model, added) is model
    assert (
        farz.evaluate(model, sample).rows_seen_in_training == farz.audit(model, sample).coverage.held_out == len(sample)
    )


def test_a_model_from_a_later_normaliser_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setitem(normaliser.VERSIONS, 99, replace(normaliser.latest(), version=99))
        farz.train(TRAIN).save(tmp_path)
    with pytest.raises(farz.FarzError, match="newer farz"):
        farz.load(tmp_path)


@pytest.mark.parametrize(("version", "expected"), [(1, "b4df296121e912eb"), (2, "49e7fc519ccfe4d2")])
def test_a_released_normaliser_never_changes(version, expected):
    """If this fails, add a version in farz/text/normaliser.py, and put this one back as it was."""
    letters = [*range(0x20, 0x250), *range(0x600, 0x700), *range(0x2000, 0x2070), *range(0xFE70, 0xFF00)]
    separators = ["", " ", "-", ".", "/", "_", "،", "ـ", "\u202f", " - ", "()"]
    texts = [
        *(f"اa{letter * 3}ب{letter}1" for letter in map(chr, letters)),
        *(
            separator.join(digits)
            for separator in separators
            for digits in (["050", "123", "4567"], ["٠٥٠", "١٢٣", "٤"])
        ),
        "السكر 110 140 180 في 2024-03-12 عمري25سنة سكرtype2 &nbsp; <br> _x000D_ 3andi waga3",
        "a.b@example.com some.name @ example.com https://example.com/a www.example.org example.sa",
    ]
    released = normaliser.VERSIONS[version]
    digest = hashlib.sha256(json.dumps([(released.normalise(text), released.clean(text)) for text in texts]).encode())
    digest.update(Texts(texts, texts[::-1], normaliser=released).keys.astype("<u8").tobytes())
    assert digest.hexdigest()[:16] == expected


def test_every_stored_record_has_a_name_for_each_attribute():
    for record_type, attributes in RECORDS.values():
        assert sorted(attributes.values()) == sorted(field.name for field in fields(record_type))


def test_the_current_format_is_guarded():
    saved = {path.name for path in MODELS if path.parent.name == str(FORMAT)}
    assert saved == {"fast", "knowledge", "encoder", "onnx", "stack"}


def save_current_format():
    """Between them, the five models hold every kind of representation, head and blend."""
    (target := FORMATS / str(FORMAT)).mkdir(parents=True)
    prepared()  # the red flags need the whole knowledge
    cache.cache_path = Path(mkdtemp()).joinpath  # what is made from a part of the knowledge must not be kept
    content.built_in_files = lambda: [content.TABLES / "specialties.csv"]  # the whole knowledge takes megabytes
    sample = pl.read_csv(TRAIN).select("text", label="category").filter(pl.col("label").is_in(["أسنان", "قلب"]))
    few, many = (consultations(sizes, clarity=0.4, answers=True) for sizes in ([25, 15, 5], [130, 60, 15]))
    texts = [
        *consultations([1, 1, 1], seed=1, clarity=0.4, answers=True)["text"],
        *consultations([1, 1, 1, 1], seed=2, clarity=0.4)["text"],
        TOOTHACHE,
        template.join("ضِرْسـي يؤلمنيييي ولِثّتى منتفخة ٣ أيام، Panadol؟ 0501234567", "راجع طبيب الأسنان"),
        "3andi wja3 f darsi, ابني عمره ٤٠ سنه وما عنده خفقان",
        "",
    ]
    rules = farz.Rules(review_classes=["قلب"], review_phrases=["منتفخة"], departments={"c0": "first"})
    fast = farz.train(
        pl.concat([many, sample]), settings={"max_features": 600}, rules=rules, descriptions={"c1": "one"}
    )
    small = {"epochs": 3, "lr": 5e-3, "head_lr": 1e-2, "arithmetic": "fp32"}
    every_head = recipes.load("best").changed(small | {"max_features": 200, "whiten": True}).to_dict()
    every_head["members"] |= {
        "vote": {"head": "vote", "on": "encoder"},
        "boosted": {"head": "boosted", "on": "encoder", "trees": 2},
        "projection": {"head": "projection", "on": "encoder", "dimensions": 4},
    }
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        tiny_bert(encoder := Path("tiny-bert"), width=16, layers=1)
        terms = [["Toothache", "symptom", "أسنان", "ألم الضرس | وجع ضرسي"], ["Palpitations", "symptom", "قلب", "خفقان"]]
        write_csv("terms.csv", ["concept", "kind", "specialty", "wordings"], terms)
        models = {
            "knowledge": farz.train(
                pl.concat([few, sample]), classes=["عيون"], knowledge="terms.csv", settings={"max_features": 200}
            ),
            "fast": farz.add(fast, consultations([4], first_class=3)),
            "encoder": farz.train(few, recipes.Recipe.from_dict(every_head), encoder=encoder),
            "onnx": export(farz.train(few, "tfidf-e5", encoder=encoder, settings={"max_features": 200})),
            "stack": farz.train(few, "ml-ensemble", settings={"method": "stack", "max_features": 200}),
        }
    for name, model in models.items():
        model.save(target / name)
        record = {"texts": texts, "said": said(model, texts)}
        (target / f"{name}.json").write_text(json.dumps(record, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    save_current_format()
