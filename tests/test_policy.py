"""Rules, targets and priors: that they apply, and that none is lost on the way."""

import json
import tomllib

import polars as pl
import pytest
from conftest import ROOT, TEST, TOOTHACHE, TRAIN, read_csv
from synthetic import consultations

import farz
from farz.errors import RecipeError

RULES = ROOT / "sample/rules.toml"


def test_rules_send_classes_and_phrases_to_a_person(cli, folder, tmp_path):
    cli("calibrate", folder, "--rules", RULES, "--no-red-flags", "--out", tmp_path / "m")
    texts = [TOOTHACHE, f"{TOOTHACHE} وألمٌ في صدري", f"{TOOTHACHE} وأفكر بالانتحار", "خفقان في القلب"]
    found = farz.load(tmp_path / "m").predict(texts)
    assert [one.reason for one in found] == [None, "rule", "rule", "rule"]
    assert "ألم في الصدر" in found[1].flags and found[3].flags == ["قلب"]
    assert found[0].department == "عيادة الأسنان"
    with pytest.raises(RecipeError, match="Did you mean 'أسنان'"):
        farz.load(folder).with_policy(rules=farz.Rules(["أسنا"]))


@pytest.mark.parametrize(
    ("phrase", "text", "hit"),
    [
        *(
            ("ألم في الصدر", text, True)
            for text in ("ألم بصدري", "ألم شديد في الصدر", "ألم ف صدري", "آلام في الصدر", "ألم فيالصدر", "صدري فيه ألم")
        ),
        ("ألم في الصدر", "3andi alam f sadri", True),
        ("ألم في الصدر", "ألم في الركبة منذ شهر وصورة الصدر سليمة", False),
        ("ألم بالصدر", "وألم في صدره", True),
        ("آلام المفاصل", "ألم بالمفصل", True),
        ("حرق على اليد", "حروق عاليد", True),
        ("وجع", "أوجاع", True),
        ("تقرير طبي", "تقارير طبية", True),
        ("دواء", "الأدوية", True),
        ("نزيف الدم", "نزيف دم", True),
        ("جلطة", "جلطات", True),
        ("جلطات", "جلطة", True),
        ("chest pain", "Chest pains!", True),
        ("ألم", "المعدة", False),
    ],
)
def test_phrases_match_as_patients_write_them(model, phrase, text, hit):
    ruled = model.with_policy(rules=farz.Rules(review_phrases=[phrase]))
    assert (phrase in ruled.predict([TOOTHACHE[:4], text, "الصدر"])[1].flags) == hit


def test_rules_add_to_the_stored_ones_until_those_are_dropped(cli, folder, tmp_path):
    (more := tmp_path / "more.toml").write_text('[departments]\n"عيون" = "east"', "utf-8")
    cli("calibrate", folder, "--rules", RULES, "--out", tmp_path / "a")
    cli("calibrate", tmp_path / "a", "--rules", more, "--out", tmp_path / "b")
    cli("calibrate", tmp_path / "a", "--rules", more, "--drop-rules", "--out", tmp_path / "c")
    stored, added, replaced = (farz.load(tmp_path / name).policy.rules for name in "abc")
    assert added.review_phrases == stored.review_phrases != [] and added.review_classes == ["قلب"]
    assert added.departments == stored.departments | {"عيون": "east"}
    assert replaced == farz.Rules(departments={"عيون": "east"})
    assert "قلب" in cli("predict", tmp_path / "a", "--rules", more, "--text", "خفقان في القلب", "--json").json["flags"]


def test_the_policy_travels_with_the_recipe(cli, tmp_path):
    shares = {label: 1 + number for number, label in enumerate(sorted({row["category"] for row in read_csv(TRAIN)}))}
    own = farz.Rules(class_precision={"قلب": 0.99}, flags={"eye": {"off": True}})
    first = farz.train(TRAIN, "tfidf", priors=shares, precision=0.8, rules=RULES, red_flags=False)
    first.with_policy(coverage=0.95, rules=own).save(tmp_path / "first")
    first = farz.load(tmp_path / "first")
    (tmp_path / "printed.toml").write_text(cli("recipes", tmp_path / "first").out, "utf-8")
    cli("audit", tmp_path / "first", TEST, "--out", tmp_path / "report.html")
    for recipe in (tmp_path / "printed.toml", tmp_path / "report.next.toml", first.recipe):
        again = farz.train(TRAIN, recipe).policy
        assert (again.precision, again.coverage, again.red_flags, again.rules) == (0.8, 0.95, False, first.policy.rules)
        assert again.priors == pytest.approx(first.policy.priors)
    cli("train", TRAIN, "--recipe", tmp_path / "printed.toml", "--precision", 0.7, "--out", tmp_path / "again")
    again = farz.load(tmp_path / "again")
    assert (again.policy.precision, again.training["priors"]["kind"]) == (0.7, "stated")


def test_a_recipe_adds_to_the_rules_of_the_one_that_it_extends(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "fast"\n[policy.rules]\nreview_phrases = ["one"]', "utf-8")
    (tmp_path / "b.toml").write_text('extends = "a.toml"\n[policy.rules]\nreview_phrases = ["two"]', "utf-8")
    (tmp_path / "c.toml").write_text('extends = "b.toml"\n[policy]\nrules = false', "utf-8")
    phrases = [farz.recipes.load(tmp_path / f"{name}.toml").policy.rules.review_phrases for name in "bc"]
    assert phrases == [["one", "two"], []]


def test_a_released_models_rules_are_in_its_recipe(cli):
    rules = tomllib.loads(cli("recipes", ROOT / "tests/formats/1/fast").out)["policy"]["rules"]
    assert (rules["review_classes"], rules["review_phrases"]) == (["قلب"], ["منتفخة"])
    assert rules["departments"] == {"c0": "first"}


def test_a_rule_on_a_class_outlasts_a_correction(model):
    ruled, text = model.with_policy(rules=farz.Rules(["قلب"])), "عندي خفقان وضربات قلب سريعة مع القهوة"
    (prediction,) = farz.add(ruled, [{"text": text, "label": "أسنان"}]).predict([text])
    assert prediction.label == "أسنان" and prediction.review and "قلب" in prediction.flags


def test_the_fingerprint_covers_the_policy(folder):
    model = farz.load(folder)
    assert model.fingerprint_in_use == json.loads((folder / "manifest.json").read_bytes())["fingerprint"]
    changes = [{}, {"precision": 0.95}, {"coverage": 0.95}, {"rules": RULES}, {"red_flags": False}]
    assert len({model.with_policy(**change).fingerprint_in_use for change in changes}) == len(changes)
    assert model.with_policy(rules=RULES).fingerprint == farz.load(folder).with_policy(rules=RULES).fingerprint


def precision_into(evaluation, label):
    score = next(score for score in evaluation.per_class if score.label == label)
    return 1 - score.wrongly_routed_in / score.routed_in


def test_a_class_can_have_its_own_target():
    model, traffic = farz.train(consultations([400] * 4, clarity=0.25)), consultations([1500] * 4, 1, 0.25)
    strict = model.with_policy(rules=farz.Rules(class_precision={"c1": 0.98}))
    before, after = (farz.evaluate(one, traffic) for one in (model, strict))
    assert precision_into(before, "c1") < 0.95 and precision_into(after, "c1") > 0.97
    assert precision_into(after, "c2") == precision_into(before, "c2")
    barely_stricter = model.with_policy(rules=farz.Rules(class_precision={"c1": 0.901}))
    assert (barely_stricter.thresholds["question"] >= model.thresholds["question"]).all()
    with pytest.raises(RecipeError, match="under 1"):
        model.with_policy(rules=farz.Rules(class_precision={"c1": 98}))


def test_a_class_that_falls_short_gets_a_stricter_threshold():
    """Two classes of eight share a third of their rows, and the sure ones make up for them on average."""

    def rows(size, seed):
        frame = consultations([size] * 8, seed, 0.5).with_row_index()
        is_moved = (pl.col("label") == "c0") & (pl.col("index") % 3 == 0)
        return frame.select("text", label=pl.when(is_moved).then(pl.lit("c1")).otherwise("label"))

    result = farz.evaluate(farz.train(rows(200, 0)), rows(400, 1))
    assert result.automatic_share > 0.7
    assert all(score.wrongly_routed_in <= 0.25 * score.routed_in for score in result.per_class if score.routed_in >= 20)
