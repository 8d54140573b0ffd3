"""The knowledge as a part of a model: when it is on, what it gives, and a user's own."""

import logging

import polars as pl
import pytest
from conftest import TEST, TOOTHACHE, TRAIN, read_csv, write_csv
from synthetic import consultations

import farz
from farz.components.representations import knowledge
from farz.knowledge.content import read_content
from farz.knowledge.naming import SpecialtyNames


@pytest.fixture(scope="module")
def names():
    return SpecialtyNames.of(read_content().specialties)


@pytest.mark.parametrize(
    ("title", "specialties"),
    [
        ("عيادة العيون", ["Eye diseases"]),
        ("OPHTHALMOLOGY", ["Eye diseases"]),
        ("جراحة", ["General surgery"]),
        ("جراحة الأطفال", ["Pediatric surgery"]),
        *((title, []) for title in ("", "7", "فشل التعبئة", "غير طوارئ", "Non-emergency", "Not cancer", "Clinic")),
        *((title, []) for title in ("Internal transfer", "ضغط العمل")),
    ],
)
def test_a_title_names_its_specialties_in_any_usual_way(names, title, specialties):
    assert [names.specialties[number] for number in names.named_by(title)] == specialties


def test_it_helps_classes_that_are_only_numbered():
    def numbered(path):
        return [{"text": row["text"], "label": labels.index(row["category"])} for row in read_csv(path)]

    labels = sorted({row["category"] for row in read_csv(TRAIN)})
    few = pl.DataFrame(numbered(TRAIN)).group_by("label", maintain_order=True).head(3)
    on, off = (farz.evaluate(farz.train(few, settings={"use": use}), numbered(TEST)) for use in ("auto", "never"))
    assert on.macro_f1 > off.macro_f1 + 0.2


def test_it_switches_itself_off_on_other_subjects_and_says_so(caplog):
    wishes, subjects = ["أريد تغيير", "لا أجد", "ما هي", "أين"], ["بطاقتي الجديدة", "كلمة المرور", "رسوم التحويل"]
    rows = [{"text": f"{wish} {subject}", "label": subject} for wish in wishes for subject in subjects]
    with caplog.at_level(logging.INFO):
        model = farz.train(rows)
    assert "medical knowledge is switched off" in caplog.text
    assert list(model.recipe.used_representations) == ["ngrams"]
    assert "knowledge" in farz.train(rows, settings={"knowledge.use": "always"}).recipe.used_representations


def test_only_farzs_own_recipes_use_it():
    assert [name for name in farz.recipes.names() if farz.recipes.load(name).knowledge_files] == ["fast", "best"]


def test_a_saved_model_never_reads_the_tables(model, folder, monkeypatch):
    def use(model):
        grown = farz.add(model, [{"text": "ورم في الثدي", "label": "Oncology"}])
        return farz.explain(model, text), grown.predict(text, probabilities=True)

    text = "3andi wja3 f darsi, مش حامل وعمري ٣٠ سنة"
    expected = use(farz.load(folder))
    for reader in ("_source", "read_content", "read_language"):
        monkeypatch.setattr(knowledge, reader, None)
    assert use(farz.load(folder)) == expected


def test_adding_and_removing_rows_restores_the_scores(model):
    rows = [{"text": "3andi wja3 f rokbti, مش حامل", "label": "عظام"}]
    before, after = (
        one.predict(TOOTHACHE, probabilities=True)[0].probabilities
        for one in (model, farz.remove(farz.add(model, rows), rows))
    )
    assert after == pytest.approx(before, abs=1e-4)


def test_explain_names_the_concepts(cli, folder):
    text = "ليس عندي ألم في الأسنان، لكن ركبتي تؤلمني"
    found = cli("explain", folder, "--text", text, "--json").json["concepts"]
    assert (found[0]["concept"], found[0]["denied"], found[0]["words"]) == ("Toothache", True, "الم في الاسنان")
    assert not any(concept["denied"] for concept in found[1:])
    assert "Toothache (denied)" in cli("explain", folder, "--text", text).out


def test_a_users_terms_and_questions_route_words_that_no_row_has(cli, tmp_path):
    terms = write_csv(
        tmp_path / "terms.csv", ["concept", "kind", "specialty", "gulf"], [["Zarq", "drug", "عيون", "قطرونين، زرقولين"]]
    )
    rows = [["أسنان", f"{opening} الطقطوقة"] for opening in ("انكسرت", "سقطت", "تحركت")]
    questions = write_csv(tmp_path / "questions.csv", ["Specialty", "Question"], [*rows, ["أسنان", "اسمي شمندوفر"]])
    cli("train", TRAIN, "--knowledge", terms, "--knowledge", questions, "--out", tmp_path / "m")
    terms.unlink(), questions.unlink()
    model = farz.load(tmp_path / "m")
    assert [one.label for one in model.predict(["زرقولين", "الطقطوقة"])] == ["عيون", "أسنان"]
    assert [concept.concept for concept in farz.explain(model, "زرقولين").concepts] == ["Zarq"]
    # A user's question may be a patient's.
    kept = next(model.ensemble.representations_with(knowledge.Knowledge))
    assert {"شمندوفر", "الطقطوقه"}.isdisjoint([*kept.reader.transliterator.arabic_words, *kept.reader.matcher.stems])
    assert kept.scorer.ngrams.transform(farz.components.Texts.parse(["شمندوفر"])).known_words[0] == 0


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        (["text", "label"], [TOOTHACHE, "أسنان"], "not a table of knowledge"),
        (["specialty", "question", "notes"], ["أسنان", TOOTHACHE, "x"], "a column 'notes'"),
        (["specialty", "question"], ["", TOOTHACHE], "row 2, names no specialty"),
        (["specialty", "wordings", "kind"], ["أسنان", "ضرس", "thing"], "unknown kind"),
    ],
)
def test_a_faulty_table_is_refused_without_quoting_it(cli, tmp_path, header, row, message):
    table = write_csv(tmp_path / "k.csv", header, [row])
    assert "الضرس" not in cli("train", TRAIN, "--knowledge", table, "--out", tmp_path / "m", fails=message).err


def test_a_recipe_without_knowledge_refuses_a_table():
    with pytest.raises(farz.FarzError, match="uses no knowledge"):
        farz.train(consultations([5, 5]), "tfidf", knowledge="terms.csv")
