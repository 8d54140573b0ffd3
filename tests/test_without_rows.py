"""A platform's first day: the built-in model, classes that have only a name, and which rows to label."""

import subprocess
import sys

import polars as pl
import pytest
from conftest import TEST, TOOTHACHE, TRAIN, read_csv, write_csv
from synthetic import consultations

import farz

CLINICS = ["أسنان", "عيون", "جلدية"]
QUESTIONS = [TOOTHACHE, "عيني حمراء ونظري ضعيف", "حكة وطفح على الجلد"]


def labels(model, texts=QUESTIONS):
    return [prediction.label for prediction in model.predict(texts)]


def test_the_built_in_model_suggests_and_decides_nothing(cli, tmp_path):
    found = cli("predict", "builtin", "--text", TOOTHACHE, "--json").json
    assert (found["label"], found["name"], found["reason"]) == ("Dentistry", "الأسنان", "uncertain")
    assert len(found["candidates"]) < 8
    cli("predict", "builtin", TEST, "--precision", 0.01, "--out", tmp_path / "out.csv")
    assert {row["review"] for row in read_csv(tmp_path / "out.csv")} == {"true"}


def test_the_built_in_model_is_kept_and_mended(cache_folder):
    expected = farz.load("builtin").predict(QUESTIONS)
    code = "import farz, sys; farz.load('builtin'); assert 'farz.training' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    (arrays,) = cache_folder.rglob("arrays.safetensors")
    arrays.write_bytes(b"damaged")
    assert farz.load("builtin").predict(QUESTIONS) == expected
    assert arrays.stat().st_size > 1000


def test_the_built_in_model_needs_no_place_to_be_kept(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert labels(farz.load("builtin")) == ["Dentistry", "Ophthalmology", "Dermatology"]


def test_a_users_model_called_builtin_comes_first(model, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    model.save("builtin")
    assert farz.load("builtin").classes == model.classes


@pytest.mark.parametrize(
    "content",
    [
        "label\nأسنان\nعيون\nجلدية\n",
        "أسنان\nعيون\nجلدية\n",
        "قائمة العيادات\n\nالعيادة;الوصف\nأسنان;\nعيون;نظارات، ليزك\n\nجلدية;\nالعيون;\n",
        "label\nأسنان\nعيون\nجلدية\nعيادة الأسنان\n",
        "ours,about\nأسنان,\nعيون,\nجلدية,\n",
    ],
)
def test_a_list_of_classes_is_read_as_people_type_it(cli, tmp_path, content):
    (tmp_path / "classes.csv").write_text(content, "utf-8")
    result = cli("train", "--classes", tmp_path / "classes.csv", "--out", tmp_path / "m")
    assert "decides nothing alone" in result.err
    model = farz.load(tmp_path / "m")
    assert (labels(model), model.sizes.tolist()) == (CLINICS, [0, 0, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label\nأسنان\n", "only one class"),
        ("label,description\n", "lists no class"),
        ("label\n1\n2\n", "a number says nothing"),
        ("label,description\nأسنان,\n,نظارات\n", "row without a label"),
        ("Our clinics\nours,about\nDentistry,teeth\nUrology,kidneys\n", "which row"),
        (f"text,label\n{TOOTHACHE},أسنان\nعيني,عيون\n", "Give it as DATA"),
        (f"label,text\nأسنان,{TOOTHACHE}\nعيون,عيني\n", "Give it as DATA"),
        (f"post,label\n{TOOTHACHE},أسنان\nعيني,عيون\n", "later column"),
        (f"{TOOTHACHE}\nما علاج ألم الضرس؟\nعيني\n", "Give it as DATA"),
        ("label\nأسنان\nعيون\nN/A\n", "such as N/A"),
        (f"id,text,label\n1,{TOOTHACHE},أسنان\n2,عيني,عيون\n", "Give it as DATA"),
    ],
)
def test_a_doubtful_list_is_refused(cli, tmp_path, content, message):
    (tmp_path / "classes.csv").write_text(content, "utf-8")
    assert (
        "الضرس" not in cli("train", "--classes", tmp_path / "classes.csv", "--out", tmp_path / "m", fails=message).err
    )


def test_classes_go_by_their_descriptions_and_keep_their_names():
    described = {"A": "ضرس، لثة، تقويم", "B": "نظر ضعيف، نظارات", "C": ["حب الشباب", "أكزيما"]}
    assert labels(farz.train(classes=described)) == ["A", "B", "C"]
    numbered = farz.train(classes=[{"label": number, "name": name} for number, name in enumerate(CLINICS)])
    assert [(one.label, one.name) for one in numbered.predict(QUESTIONS)] == list(enumerate(CLINICS))


def test_a_list_gives_names_to_numbered_rows():
    rows = [{"text": text, "label": number} for number, text in enumerate(QUESTIONS)]
    model = farz.train(rows, classes={"م": [0, 1, 2], "اسم العيادة": CLINICS})
    assert [prediction.name for prediction in model.predict(QUESTIONS)] == CLINICS


def test_a_numbered_list_adds_no_second_class_of_a_name():
    listed = {"رقم العيادة": [101, 102], "اسم العيادة": ["الأسنان", "أورام"]}
    rows = [{"text": text, "label": label} for text, label in zip(QUESTIONS, CLINICS, strict=True)]
    classes = farz.train(rows, classes=listed).classes
    assert (classes.labels, classes.names) == ([*sorted(CLINICS), "102"], [None, None, None, "أورام"])


def test_classes_that_are_no_specialties_leave_the_knowledge_on(caplog):
    assert labels(farz.train(classes=["أسنان", "VIP", "أخرى", "استفسارات", "C01"]), [TOOTHACHE]) == ["أسنان"]
    assert "describe them: C01, VIP" in caplog.text


def test_adding_to_the_built_in_model_starts_no_second_class_of_a_name():
    builtin = farz.load("builtin")
    grown = farz.add(builtin, [{"text": TOOTHACHE, "label": "أسنان"}])
    assert (grown.classes, grown.classes.labels[grown.cases.y[0]]) == (builtin.classes, "Dentistry")


def test_what_names_cannot_do_is_refused():
    for arguments, message in [({}, "nothing to learn"), ({"classes": CLINICS, "recipe": "tfidf"}, "names alone")]:
        with pytest.raises(farz.FarzError, match=message):
            farz.train(**arguments)


def test_real_rows_let_a_model_of_names_decide_and_every_command_takes_it(cli, tmp_path):
    named = farz.train(classes=sorted({row["category"] for row in read_csv(TRAIN)}))
    assert farz.evaluate(named, TEST).macro_f1 > 0.8
    assert farz.evaluate(named, TEST).automatic_share == 0
    assert farz.audit(named, TEST, no_text=True).scores.automatic_share == 0
    calibrated = farz.evaluate(farz.calibrate(named, TRAIN), TEST)
    assert calibrated.automatic_share > 0.3 and calibrated.automatic_precision > 0.85
    grown = farz.add(named, TRAIN)
    assert farz.evaluate(grown, TEST).automatic_share == 0
    assert labels(farz.remove(grown, TRAIN)) == CLINICS


def test_a_class_without_rows_joins_the_others_and_goes_to_review(cli, model, tmp_path):
    listed = write_csv(tmp_path / "classes.csv", ["label"], [["الأسنان"], ["أورام"]])
    (rules := tmp_path / "rules.toml").write_text('[departments]\n"أورام" = "east"', "utf-8")
    result = cli("train", TRAIN, "--classes", listed, "--rules", rules, "--out", tmp_path / "m")
    assert "always to review: أورام" in result.out
    grown = farz.load(tmp_path / "m")
    assert grown.classes.labels == [*model.classes.labels, "أورام"]
    tumour, tooth = grown.predict(["عندي ورم خبيث وأحتاج جلسات كيماوي", TOOTHACHE])
    assert (tumour.label, tumour.review, tumour.department) == ("أورام", True, "east")
    assert (tooth.label, tooth.review) == ("أسنان", False)


def test_stated_priors_may_name_a_class_without_rows():
    model = farz.train(consultations([20, 20]), classes={"new": "polio"}, priors={"c0": 3, "c1": 1, "new": 1})
    assert model.training["priors"]["shares"] == [0.75, 0.25]
    assert labels(model, ["polio"]) == ["new"]


def test_suggest_finds_the_rare_class():
    model, pool = farz.train(consultations([60, 60, 2])), consultations([200, 200, 10], seed=1)
    picked = [suggestion.id for suggestion in farz.suggest(model, pool["text"], rows=10)]
    assert len(set(picked)) == 10 and (pool["label"][picked] == "c2").sum() >= 3, "by chance it would be 0.25"


def test_suggest_finds_a_specialty_that_the_model_lacks():
    rows = pl.read_csv(TRAIN)
    model = farz.train(rows.filter(pl.col("category") != "عيون"))
    assert "عيون" in [read_csv(TEST)[one.id]["category"] for one in farz.suggest(model, pl.read_csv(TEST)["text"], 3)]


def test_suggest_writes_only_open_rows_in_a_file_that_add_takes(cli, folder, tmp_path):
    known = read_csv(TRAIN)[0]["text"]
    rows = [
        ["a", known, ""],
        ["b", "", ""],
        ["c", "كتفي يؤلمني", "عظام"],
        ["d", "أذني تطن", ""],
        ["e", "اذني تطن!", ""],
    ]
    pool, out = write_csv(tmp_path / "pool.csv", ["id", "text", "label"], rows), tmp_path / "next.csv"
    cli("suggest", folder, pool, "--rows", 5, "--out", out)
    (row,) = read_csv(out)
    assert (row["id"], row["text"], row["label"]) == ("d", "أذني تطن", "")
    write_csv(out, list(row), [(row | {"label": "عظام"}).values()])
    cli("suggest", folder, pool, "--out", out, fails="may hold someone's labels")
    assert "Added 1 case and" in cli("add", folder, out, "--out", tmp_path / "m").out
