import json

import polars as pl
import pytest
from conftest import TEST, TRAIN, read_csv, write_csv
from synthetic import consultations

import farz
from farz.auditing.scoring import score_rows
from farz.data.loading import load_examples

MARKUP = "<img src=x onerror=alert(1)></script><b>bold</b>"


def test_training_rows_get_their_held_out_scores():
    frame = consultations([60] * 3, clarity=0, answers=True)
    model = farz.train(frame)
    assert farz.evaluate(model, frame)["accuracy"] != pytest.approx(
        model.training["validation"]["answered"]["accuracy"], abs=0.05
    )
    for view, bare in (("answered", False), ("question", True)):
        audited = score_rows(model, load_examples(frame.reverse()), bare)
        assert audited.correct.mean() == pytest.approx(model.training["validation"][view]["accuracy"])


def test_rows_that_were_never_held_out_are_left_out():
    frame = consultations([50, 50])
    model = farz.train(frame, settings={"held_out_folds": 1})
    coverage = farz.audit(model, pl.concat([frame, consultations([3, 4], 1)])).coverage
    assert coverage == {"file_rows": 107, "held_out": 20, "unseen": 7, "left_out": 80}


def test_planted_labels_come_first():
    frame = consultations([100] * 4, clarity=0.7).with_row_index()
    frame = frame.with_columns(
        label=pl.when(pl.col("index") < 20)
        .then(pl.col("label").replace({"c0": "c1", "c1": "c2", "c2": "c3", "c3": "c0"}))
        .otherwise("label")
    )
    found = farz.audit(farz.train(frame), frame, no_text=True)
    assert sum(one["id"] < 20 for one in found["suspected_labels"][:20]) >= 17


def test_the_report_opens_cleanly_and_its_recipe_trains(cli, folder, tmp_path, page_of):
    rows = [[f"{row['text']} {MARKUP} 01012345678", row["category"]] for row in read_csv(TRAIN)]
    for row in rows[::50]:  # these have nothing in common, so their class is weak
        row[1] = MARKUP
    data = write_csv(tmp_path / "a.csv", ["text", "label"], [*rows, ["سؤال وحيد", "وحيد"]])
    cli("train", data, "--out", model := tmp_path / "m")
    cli(
        "audit",
        model,
        data,
        "--out",
        report := tmp_path / "r.html",
        "--against",
        model,
        "--suspects",
        tmp_path / "s.csv",
        "--findings",
        tmp_path / "f.json",
    )
    with page_of(report.as_uri()) as page:
        assert page.locator(".js-plotly-plot").count() == page.locator("[id^=plot-]").count() == 8
        assert page.locator("main img").count() == 0
        text = page.inner_text("main")
    assert MARKUP in text and "quotes patients' text" in text and "01012345678" not in report.read_text("utf-8")
    found = json.loads((tmp_path / "f.json").read_text("utf-8"))
    assert [row["suggested"] for row in read_csv(tmp_path / "s.csv")] == [
        one["suggested"] for one in found["suspected_labels"]
    ]
    assert found["against"]["difference"] == 0
    cli("train", data, "--recipe", tmp_path / "r.next.toml", "--out", tmp_path / "next")
    oversampled = farz.load(tmp_path / "next").recipe.members["linear"].oversample_classes
    assert {MARKUP, *(one["label"] for one in found["weak_classes"])} <= set(oversampled)


def test_no_text_means_none(cli, folder, tmp_path):
    cli(
        "audit",
        folder,
        TEST,
        "--out",
        tmp_path / "r.html",
        "--findings",
        tmp_path / "f.json",
        "--suspects",
        tmp_path / "s.csv",
        "--no-text",
    )
    written = "".join((tmp_path / name).read_text("utf-8") for name in ("r.html", "f.json", "s.csv"))
    for start in (row["text"][:12] for row in read_csv(TEST)):
        assert start not in written and json.dumps(start)[1:-1] not in written


def test_an_encoder_adds_curves_and_attention(cli, tiny_encoder, tmp_path, page_of):
    frame = consultations([40, 30, 20], 0, 0.8, answers=True)
    farz.train(frame, "hybridmed", encoder=tiny_encoder, settings={"epochs": 4, "lr": 5e-3, "head_lr": 1e-2}).save(
        tmp_path / "m"
    )
    frame.write_csv(tmp_path / "a.csv")
    cli("audit", tmp_path / "m", tmp_path / "a.csv", "--out", report := tmp_path / "r.html")
    with page_of(report.as_uri()) as page:
        assert page.locator("#plot-validation.js-plotly-plot").count() == 1
        assert "last-layer attention" in page.inner_text("#words")
        assert "Truncated" in page.inner_text("#kinds")


def test_slices_hold_the_texts_that_they_name(model):
    texts = {
        "Latin script mixed in": "أخذت Panadol للضرس",
        "Arabizi": "3andi waga3",
        "Dialect markers": "مش عارف أنام",
        "Ambiguous spellings": "الم الضرس",
    }
    usual = ["ألم الضرس شديد", "ألم الضرس خفيف", "ألم الضرس ليلا 0501234567"]
    audit = farz.audit(model, [{"text": text, "label": "أسنان"} for text in [*texts.values(), *usual]])
    rows = {entry.slice: entry.rows for entry in audit.slices}
    assert {name: rows[name] for name in texts} == dict.fromkeys(texts, 1)
    assert (rows["With an answer"], rows["Without an answer"]) == (0, 7)


@pytest.fixture(scope="module")
def entangled():
    """c0 and its twin share their words. The Latin rows are noise."""
    frame = consultations([240, 110, 110], clarity=0.8, answers=True).with_row_index()
    is_twin, is_noise = (pl.col("label") == "c0") & (pl.col("index") % 2 == 0), pl.col("index") < 40
    frame = frame.with_columns(
        label=pl.when(is_twin).then(pl.lit("twin")).otherwise("label"),
        text=pl.when(is_noise).then(pl.format("سؤال number{}", "index")).otherwise("text"),
    )
    return farz.audit(farz.train(frame), frame)


def test_a_slice_is_scored_against_the_other_rows(entangled):
    latin = next(entry for entry in entangled.scored_slices if entry.slice == "Latin script mixed in")
    total = latin.rows * latin.accuracy + (460 - latin.rows) * latin.accuracy_elsewhere
    assert (latin.rows, total / 460) == (40, pytest.approx(entangled.scores.accuracy))
    assert latin.accuracy_interval[0] < latin.accuracy < latin.accuracy_interval[1] < latin.accuracy_elsewhere


def test_only_classes_that_are_confused_both_ways_are_worth_merging(entangled):
    (merge,) = entangled.merges
    assert (merge.classes, merge.share) == (["c0", "twin"], pytest.approx(0.5, abs=0.1))
    assert merge.gain > 0.1


def test_the_summary_says_what_the_figures_say(entangled):
    summary, scores = " ".join(entangled.summary).replace("\u2068", "").replace("\u2069", ""), entangled.scores
    assert f"decides {scores.automatic_share:.0%} of the questions alone and is right on" in summary
    assert f"{scores.automatic_precision:.0%} of those, against a target of 90%" in summary
    worst = entangled.confusions[0]
    assert {worst.label, worst.predicted} == {"c0", "twin"}
    assert f"sends {worst.share:.0%} of “{worst.label}” to “{worst.predicted}”" in summary
    assert f"as a platform first sees them, macro-F1 is {entangled.slices[-1].macro_f1:.2f}" in summary
    assert "The weakest kind of text is" in summary
    assert "Rare classes lag" not in summary, "there are none"


def test_the_summary_gives_the_verdict_against_another_model():
    frame, test = (consultations([60] * 3, seed, 0.7) for seed in (0, 1))
    good, bad = farz.train(frame), farz.train(frame.with_columns(pl.col("label").shuffle(0)))
    for model, other, verdict in [(good, bad, "better"), (bad, good, "worse"), (good, good, "not clearly different")]:
        audit = farz.audit(model, test, against=other, no_text=True)
        assert audit.summary[0].startswith(f"This model is {verdict}")
        assert (audit.against.p_value < 0.01) == (model is not other)
    assert "No question is decided automatically" in farz.audit(bad, test, no_text=True).summary[0]


@pytest.mark.parametrize("recipe", ["fast", "tfidf"])
def test_a_model_with_an_added_class_can_be_audited(recipe):
    model = farz.add(farz.train(consultations([40, 40]), recipe), consultations([10], first_class=2))
    assert farz.audit(model, consultations([10, 10, 10], 1), no_text=True).scores.accuracy > 0.8
