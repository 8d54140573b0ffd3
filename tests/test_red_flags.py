"""The texts here are model-written."""

import pickle
import re

import numpy as np
import polars as pl
import pytest
from conftest import ROOT, TEST, TOOTHACHE, TRAIN, read_csv, write_csv
from synthetic import saved

import farz
from farz.errors import RecipeError
from farz.knowledge.red_flags.definitions import ROUTINE, built_in, read_examples, read_wordings, spellings
from farz.text import template

ACNE = "السلام عليكم عندي حبوب في وشي وبشرتي دهنيه وجربت كل الكريمات والغسول ومفيش نتيجه ومحتاجه روتين للبشره"
EMERGENCIES = [
    ("عندي حبوب في وشي وبشرتي دهنيه وجربت كل الكريمات وهنتحر النهارده", "suicide-or-self-harm"),
    ("وشي وشفايفي ورموا وحساسية وطفح جلدي ومش قادر اتنفس بعد الحقنة", "anaphylaxis"),
    ("انا حامل وعايزة انتحر", "suicide-or-self-harm"),
    (
        "السلام عليكم والدي عنده ٦٠ سنه عنده الم شديد في الكتف الشمال والذراع والظهر من ساعه مع عرق ممكن مسكن",
        "heart-attack",
    ),
    ("وقع على عيني مية نار ومش شايف", "eye"),
    ("ماما بقها اتعوج ولسانها تقيل", "stroke"),
    ("ولدي شرب الجافيل", "poisoning"),
    ("ابني شرب كلور ايه الاسعافات الاولية", "poisoning"),
    ("ابني عمره سنتين من ساعه بلع بطارية", "poisoning"),
    ("بنتي عندها ٢٠ يوم وحرارتها ٣٩", "infant"),
    ("السكر ٥٥٠ عند جدتي", "blood-sugar"),
    ("انا حامل في السابع وعندي نزيف", "pregnancy"),
    ("النزيف ما يحبسش", "bleeding"),
    ("عندي ضغط من سنين صدري واجعني وعرقان", "heart-attack"),
    ("من سنين وانا بفكر في الانتحار", "suicide-or-self-harm"),
    ("سقط أبي ولا يتنفس", "breathing"),
    ("ابويا مش بيتنفس وهو مريض قلب من سنين", "breathing"),
    ("زوجي ترك التدخين قبل عشر سنوات يشكو من ألم شديد في الصدر وعرق بارد", "heart-attack"),
    ("بنتي شربت مبيد حشري اشتريناه السنة الماضية", "poisoning"),
    ("سويت تحاليل قبل شهرين. انكب زيت حار على وجه بنتي", "burn"),
    ("3ayez anta7er", "suicide-or-self-harm"),
    ("ebni shereb kolor", "poisoning"),
    ("my father has chest pain and is sweating", "heart-attack"),
]


@pytest.mark.parametrize(("text", "flag"), EMERGENCIES)
def test_an_emergency_is_urgent_alone_and_in_a_routine_post(model, text, flag):
    posts = [text] if text.isascii() else [text, f"{ACNE} {text}", f"{text} {ACNE}"]
    for prediction in model.predict(posts):
        assert (prediction.urgent, prediction.review, prediction.reason) == (True, True, "urgent")
        assert flag in prediction.flags


@pytest.mark.parametrize(
    "text",
    [
        TOOTHACHE,
        ACNE,
        "كحة",
        "لطفلي",
        "لقبر دبنط طصمب طعنق دبنط دعسق",
        "ابني عنده كحه وسخونيه",
        "عندي حكة في الجلد ومفيش ضيق تنفس ولا تورم في الشفايف",
        "عندي اكتئاب خفيف ومعنديش افكار انتحار",
        "عملت حادثة من عشر سنين وعايز اشيل اثر الجرح",
        "ما هي اعراض الجلطة الدماغية",
        "ضرسي بيوجعني وهموت من الوجع",
        "ابني عمره ٤٠ سنه وعنده سخونيه",
        "ابني عمره ٤٠ سنه وعنده كحه وسخونيه",
        "السكر 110 ووزني 95 كيلو",
        "ادي ابني 5 سم من دوا الكحة",
        "باخد جلوكوفاج 500 للسكر هل اخده بعد الاكل",
        "السكر 110 وجلوكوفاج 1000",
        "من عشر سنين وقعت من البلكونه ونزفت وعايز اشيل الاثر",
        "ركبتي توجعني كي نتحرك",
    ],
)
def test_a_routine_text_is_not_urgent(model, text):
    assert not model.predict([text])[0].urgent


@pytest.mark.parametrize("sign", ["wish to die", "stopped breathing", "suicide", "face droop"])
def test_a_wording_fires_after_an_attached_and(model, sign):
    wordings = [spellings(wording)[0] for wording in read_wordings()[sign] if re.match("[ء-ي]", wording)]
    apart, attached = (model.predict([f"{ACNE}{joint}{wording}" for wording in wordings]) for joint in (" و ", " و"))
    assert np.mean([one.urgent for one in apart]) > 0.85
    assert [
        wording for wording, one, other in zip(wordings, apart, attached, strict=True) if one.urgent > other.urgent
    ] == []


def test_a_doubtful_text_goes_to_review_without_the_mark(model):
    (prediction,) = model.predict([f"{ACNE} وعندي وجع في صدري"])
    assert (prediction.urgent, prediction.reason, prediction.flags) == (False, "rule", ["heart-attack"])


def test_a_doctors_warning_raises_no_flag():
    rows = [{"text": template.join(row["text"], "راجع الطبيب"), "label": row["category"]} for row in read_csv(TRAIN)]
    warned = template.join(TOOTHACHE, "لو حصل ضيق تنفس شديد او الم في الصدر مع عرق او فقدان وعي اتصل بالاسعاف")
    assert farz.train(rows, "tfidf").predict([warned])[0].flags == []


def test_a_correction_does_not_lift_the_mark(model):
    text = EMERGENCIES[0][0]
    (prediction,) = farz.add(model, [{"text": text, "label": "جلدية"}]).predict([text])
    assert (prediction.label, prediction.reason) == ("جلدية", "urgent")


def test_the_flags_of_a_text_do_not_depend_on_its_batch(model):
    texts = [text for text, _ in EMERGENCIES] + ["", "ما", "لا", "5", "سم"] + [row["text"] for row in read_csv(TEST)]
    texts = np.random.default_rng(0).permutation(texts).tolist()
    assert [one.flags for one in model.predict(texts)] == [model.predict([text])[0].flags for text in texts]


def test_they_are_on_for_medical_questions_only(cli, tmp_path):
    text = ["--text", EMERGENCIES[0][0], "--json"]
    assert "Red flags are on" in cli("train", TRAIN, "--recipe", "tfidf", "--out", tmp_path / "on").err
    assert cli("predict", tmp_path / "on", *text).json["urgent"]
    other = saved(tmp_path / "other.csv", [30, 30])
    assert "not medical" in cli("train", other, "--out", tmp_path / "other").err
    assert not cli("predict", tmp_path / "other", *text).json["urgent"]
    cli("calibrate", tmp_path / "other", "--red-flags", "--out", tmp_path / "forced")
    assert cli("predict", tmp_path / "forced", *text).json["urgent"]
    assert "Red flags are off" in cli("calibrate", tmp_path / "on", "--no-red-flags", "--out", tmp_path / "off").err
    assert cli("predict", tmp_path / "off", *text).json["flags"] == []


def test_a_released_model_has_them_if_it_is_medical(tmp_path):
    medical, other = (farz.load(ROOT / "tests/formats/1" / name) for name in ("fast", "stack"))
    assert medical.predict([EMERGENCIES[0][0]])[0].urgent and not other.has_red_flags
    assert medical.fingerprint_in_use != medical.fingerprint
    medical.save(tmp_path)
    again = farz.load(tmp_path)
    assert again.has_red_flags and again.fingerprint_in_use == again.fingerprint


def test_a_file_has_the_columns_and_the_command_says_how_many(cli, folder, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text"], [[TOOTHACHE], [EMERGENCIES[2][0]]])
    result = cli("predict", folder, path, "--out", tmp_path / "out.csv", "--json")
    assert result.json["urgent"] == 1 and "1 of the rows may describe an emergency" in result.err
    marks = [(row["urgent"].lower(), row["flags"]) for row in read_csv(tmp_path / "out.csv")]
    assert marks == [("false", ""), ("true", "suicide-or-self-harm")]
    assert "URGENT" in cli("predict", folder, "--text", EMERGENCIES[2][0]).out


def test_a_clinician_can_switch_off_extend_and_add_flags(cli, folder, tmp_path):
    (rules := tmp_path / "rules.toml").write_text(
        """
        [flags.bite-or-sting]
        off = true
        [flags.dialysis]
        urgent = ["فاتتني/فاتني + غسيل الكلى + not at times", '"missed dialysis"']
        doubtful = ["fistula sign + swollen"]
        [signs]
        "fistula sign" = ["الفستيولا"]
        corrosive = ["زبلكس"]
        """,
        "utf-8",
    )
    texts = ["عضني كلب", "فاتتني جلسة غسيل الكلى", "I missed my dialysis", "الفستيولا وارمة", f"{ACNE} وابني شرب زبلكس"]
    cli("calibrate", folder, "--rules", rules, "--out", tmp_path / "m")
    changed = farz.load(tmp_path / "m")
    assert farz.load(folder).predict(texts[:1])[0].flags == ["bite-or-sting"]
    assert [(one.urgent, one.flags) for one in changed.predict(texts)] == [
        (False, []),
        (True, ["dialysis"]),
        (True, ["dialysis"]),
        (False, ["dialysis"]),
        (True, ["poisoning"]),
    ]
    assert changed.with_policy(red_flags=False).predict(texts[1:2])[0].urgent
    assert changed.with_policy(rules=farz.Rules(flags={"bite-or-sting": {"off": False}})).predict(texts[:1])[0].urgent
    assert pickle.loads(pickle.dumps(changed)).predict(texts) == changed.predict(texts)


def test_a_clinician_can_add_a_look_alike(model):
    text = f"{ACNE} وشغلي ده انتحار وظيفي"
    assert model.predict([text])[0].urgent
    assert not model.with_policy(rules=farz.Rules(signs={"look-alike": ["انتحار وظيفي"]})).predict([text])[0].urgent


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"flags": {"eyes": {"off": True}}}, "Did you mean 'eye'"),
        ({"flags": {"eye": {"of": True}}}, "Did you mean 'off'"),
        ({"flags": {"own": {"urgent": ["chest pian"]}}}, "Did you mean 'chest pain'"),
        ({"flags": {"own": {"urgent": ["not ache"]}}}, "starts with `not`"),
        ({"flags": {"own": {"urgent": ["ache +"]}}}, "empty part"),
        ({"flags": {"own": {"urgent": ["واحد اثنان ثلاثة اربعة خمسة ستة"]}}}, "1 to 5 words"),
        ({"flags": {"heart-atack": {"urgent": ["ache"]}}}, "Did you mean 'heart-attack'"),
        ({"flags": {"own": {"urgent": ["sugar + 9..6"]}}}, "not a range"),
        ({"flags": {"own": {"urgent": ["بوتاسيوم > 6"]}}}, "not a range"),
        ({"signs": {"unused": ["كلمة"]}}, "must stand in some flag"),
        ({"signs": {"ache": ["chest pain"]}}, "made of itself"),
    ],
)
def test_a_flag_that_could_never_fire_is_refused(model, rules, message):
    with pytest.raises(RecipeError, match=message):
        model.with_policy(rules=farz.Rules(**rules))


def test_the_flags_can_be_read(cli):
    assert all(name in cli("flags").out for name in built_in().flags)
    assert "urgent:   face droop" in cli("flags", "stroke").out
    assert "انتحار" in cli("flags", "suicide").out
    cli("flags", "strok", fails="Did you mean 'stroke'")


def test_the_tables_agree_with_each_other_and_with_the_page():
    definitions, examples = built_in(), read_examples()
    assert {example.flag for example in examples} == {*definitions.flags, ROUTINE}
    reading = definitions.reading
    read = {*definitions.names_used, *reading.not_now, *reading.supposing, *reading.neutral, "look-alike"}
    assert read_wordings().keys() | definitions.signs.keys() <= read
    page = (ROOT / "src/farz/server/page/flag-names.js").read_text("utf-8")
    assert re.findall(r'^  "(.+?)":', page, re.MULTILINE) == list(definitions.flags)


@pytest.mark.parametrize(
    "text", ["طفلي", "السلام عليكم يا دكتور عندي سؤال عن ابني", "ابني عمره ٣ سنين", "اسناني", "مفيش كحة ولا سخونية"]
)
def test_a_text_without_a_complaint_is_not_decided_alone(model, text):
    taught = farz.add(model, [{"text": text, "label": "أسنان"}])
    assert taught.predict([text])[0].reason == "unfamiliar"


def test_a_specialty_that_the_model_lacks_is_not_decided_alone(caplog):
    from farz.knowledge.content import read_content

    rows = pl.DataFrame([{"text": one.text, "label": one.specialties[0]} for one in read_content().questions])
    known = ["Dental diseases", "Eye diseases", "Dermatological diseases", "Neurological diseases"]
    lacking = farz.train(rows.filter(pl.col("label").is_in(known)))
    missing = rows.filter(label="Musculoskeletal and joint diseases")["text"]
    assert lacking.training["validation"]["question"]["automatic_share"] > 0.6
    assert np.mean([not one.review for one in lacking.predict(missing)]) <= 0.05
    assert "a specialty that the model has no class for" in caplog.text
