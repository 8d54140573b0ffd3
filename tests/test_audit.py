import json
import re

import numpy as np
import polars as pl
import pytest
from conftest import TEST, TRAIN, assert_fits_a_phone, read_csv, write_csv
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
        assert page.locator("#words .legend span").count() == 2
        text = page.inner_text("main")
        assert_fits_a_phone(page)
        labels = page.locator("#plot-confusions .xtick text").evaluate_all("all => all.map(one => one.getCTM().e)")
        assert min(np.diff(labels)) > 14, "they would overprint"
    assert not re.search(r"\b1 (rows|classes)|-0\.000", text)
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
    farz.train(
        frame, "hybridmed", encoder=tiny_encoder, settings={"epochs": 4, "lr": 5e-3, "head_lr": 1e-2, "max_tokens": 12}
    ).save(tmp_path / "m")
    frame.write_csv(tmp_path / "a.csv")
    cli("audit", tmp_path / "m", tmp_path / "a.csv", "--out", report := tmp_path / "r.html")
    with page_of(report.as_uri()) as page:
        assert [page.locator(f"#plot-{name} .point").count() for name in ("losses", "validation")] == [8, 4]
        assert page.locator("#words div:has(> p:text('last-layer attention')) .marked span").count() > 10
        cells = page.locator("#kinds tr", has_text="Truncated").locator("td").all_inner_texts()
        assert cells[1] == str(farz.load(tmp_path / "m").training["validation"]["answered"]["rows"])
        assert "max_tokens" in page.inner_text("#next")
        assert_fits_a_phone(page)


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


def test_evaluate_audit_and_compare_give_one_figure(plain_model):
    rows = [*read_csv(TEST), *read_csv(TRAIN)[:2], {"text": "؟", "category": "قلب"}, {"text": "بلا تصنيف"}]
    evaluated, audited = farz.evaluate(plain_model, rows), farz.audit(plain_model, rows, no_text=True)
    assert audited.scores == {name: evaluated[name] for name in audited.scores}
    assert audited.notes == evaluated.notes and len(audited.notes) == 3
    compared = farz.compare(TRAIN, "fast", test=rows, settings={"knowledge.use": "never"}).results[0]
    assert (compared.macro_f1, compared.interval) == (evaluated.macro_f1, evaluated.macro_f1_interval)


def test_train_and_audit_give_one_figure_after_the_flags_and_the_rules():
    model = farz.train(TRAIN, rules=farz.Rules(review_classes=["أسنان"], review_phrases=["حكة"]))
    trained, audited = model.training["validation"]["question"], farz.audit(model, TRAIN, no_text=True).scores
    assert trained == pytest.approx({name: audited[name] for name in trained})


def test_weighted_scores_say_so_on_both_sides(cli, tmp_path):
    consultations([150, 30, 10], clarity=0.3).write_csv(data := tmp_path / "a.csv")
    said = cli("train", data, "--priors", "uniform", "--out", tmp_path / "m").out
    trained, audit = farz.load(tmp_path / "m").training["validation"]["question"], farz.audit(tmp_path / "m", data)
    assert abs(trained["macro_f1"] - audit.scores.macro_f1) > 0.01
    assert f"macro-F1 is {audit.scores.macro_f1:.3f}" in said
    assert f"macro-F1 is then {trained['macro_f1']:.3f}" in audit.notes[-1]


def test_erased_rows_are_not_scored_as_new():
    frame = consultations([80] * 3, clarity=0.2)
    model = farz.train(frame)
    audit = farz.audit(farz.remove(model, frame.head(60)), frame, against=model, no_text=True)
    assert (audit.coverage.unseen, audit.against.rows, audit.against.difference) == (0, 180, 0)
    assert "60 rows that may be among those erased" in audit.notes[0]
    with pytest.raises(farz.FarzError, match="compared fairly"):
        farz.audit(farz.remove(model, frame.head(150)), frame.head(150), against=model, no_text=True)


def test_a_lead_that_may_come_from_erased_rows_is_no_verdict():
    frame = consultations([80] * 3, clarity=0.15).sample(fraction=1, shuffle=True, seed=0)
    erased, stranger = farz.remove(farz.train(frame), frame.head(150)), farz.train(frame.tail(90))
    for one, other in ((erased, stranger), (stranger, erased)):
        audit = farz.audit(one, frame.head(150), against=other, no_text=True)
        assert audit.against.is_significant and audit.summary[0].startswith("There is no verdict")
    assert farz.audit(erased, frame, no_text=True).coverage.unseen == 0


def test_new_rows_among_the_training_rows_are_counted(plain_model):
    audit = farz.audit(plain_model, read_csv(TRAIN) + read_csv(TEST), no_text=True)
    assert f"{len(read_csv(TEST))} new rows among its training rows" in audit.notes[-1]


def test_no_text_hides_a_sentence_in_two_label_cells_or_beside_a_number():
    private, rows = "اسمي عمر وعندي ايدز", read_csv(TRAIN)[:90]
    twice = [row | {"category": private} for row in rows[:2]] + rows[2:]
    numbers = {name: number for number, name in enumerate(sorted({row["category"] for row in rows}))}
    numbered = [{"text": row["text"], "label": numbers[row["category"]], "category": None} for row in rows]
    numbered[0]["category"] = private
    for table in (twice, numbered):
        model = farz.train(table)
        assert private in json.dumps(farz.audit(model, table), ensure_ascii=False)
        assert private not in json.dumps(farz.audit(model, table, no_text=True), ensure_ascii=False)


def test_no_output_replaces_a_table_or_another_output(plain_model, tmp_path):
    table = write_csv(tmp_path / "mine.csv", ["note"], [["keep"]])
    farz.audit(plain_model, TEST, suspects=tmp_path / "s.json", no_text=True)
    for path in (table, tmp_path / "s.json"):
        with pytest.raises(farz.FarzError, match="someone's edits"):
            farz.audit(plain_model, TEST, findings=path, no_text=True)
    for _ in range(2):
        farz.audit(plain_model, TEST, findings=table, force=True, no_text=True)


def test_two_models_of_one_recipe_are_told_apart(folder, plain_model, tmp_path):
    plain_model.save(tmp_path / "plain")
    audit = farz.audit(folder, TEST, against=tmp_path / "plain", no_text=True)
    assert f"plain (fast, {farz.load(tmp_path / 'plain').fingerprint[:8]})" in audit.summary[0]


def test_no_text_also_hides_what_is_in_ids_and_labels(tmp_path):
    rows = [row | {"id": f"05012345{number:02}"} for number, row in enumerate(read_csv(TRAIN)[:90])]
    rows[0] |= {"id": "omar@example.com", "category": "اسمي عمر وعندي ايدز"}
    model = farz.train(rows)
    rows[1] |= {"category": "كلمني 0507654321"}
    rows[2] |= {"category": "عيون" if rows[2]["category"] != "عيون" else "قلب"}
    paths = {"out": "r.html", "findings": "f.json", "suspects": "s.csv", "next_recipe": "n.toml"}
    farz.audit(model, rows, **{name: tmp_path / file for name, file in paths.items()}, no_text=True)
    written = "".join((tmp_path / file).read_text("utf-8") for file in paths.values())
    for private in ("0501234", "0507654321", "omar@", "ايدز", json.dumps("ايدز")[1:-1]):
        assert private not in written
    assert "hidden label" in written and "2" in [row["row"] for row in read_csv(tmp_path / "s.csv")]


def test_suspects_have_the_sheets_row_and_the_whole_text_and_keep_a_reviewers_notes(cli, folder, tmp_path):
    text = "عندي ألم في الضرس واللثة " * 30
    data = write_csv(tmp_path / "a.csv", ["تقرير"], [["text", "label"], [], ["حكة في الجلد", "جلدية"], [text, "قلب"]])
    suspects, arguments = tmp_path / "s.csv", ["audit", folder, data, "--out", tmp_path / "r.html"]
    for _ in range(2):
        cli(*arguments, "--suspects", suspects)
    (suspect,) = read_csv(suspects)
    assert (suspect["row"], suspect["text"]) == ("5", text.strip())
    write_csv(suspects, suspect, [(suspect | {"id": "", "label": "أسنان"}).values()])
    cli(*arguments, "--suspects", suspects, fails="someone's edits")
    assert farz.relabel(data, tmp_path / "fixed.csv", suspects).corrected == 1
    cli(*arguments, "--findings", tmp_path / "r.html", fails="a file of its own")
    cli(*arguments, "--next-recipe", tmp_path / "next.txt", fails=".toml")


def test_a_change_that_did_not_help_is_not_proposed_again():
    frame = consultations([120, 120, 12], clarity=0.12)
    model = farz.train(frame)
    first = farz.audit(model, frame, no_text=True)
    changed = farz.train(frame, settings={change.key: change.value for change in first.next_run})
    for one, other in ((changed, model), (model, changed)):
        audit = farz.audit(one, frame, against=other, no_text=True)
        assert first.next_run and not audit.against.is_significant
        assert not {change.key for change in audit.next_run} & {change.key for change in first.next_run}
