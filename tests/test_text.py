import unicodedata
from unittest.mock import patch

import pytest
from conftest import TOOTHACHE
from hypothesis import example, given
from hypothesis import strategies as st

import farz
from farz.data.texts import Texts
from farz.text import template
from farz.text.folding import in_normal_form
from farz.text.masking import mask
from farz.text.normaliser import VERSIONS, latest, normalise
from farz.text.tokens import Tokens
from farz.text.words import Words

PLAIN = template.join("أعاني من ألم في الركبة إلى الكاحل منذ 3 أيام ممكن علاج", "راجع طبيب العظام")
_FORMS = {unicodedata.normalize("NFKC", chr(code)): chr(code) for code in range(0xFE80, 0xFEF5)}
RESPELLINGS = {
    "diacritics": lambda text: "".join(letter + "\u064e" * letter.isalpha() for letter in text),
    "tatweel": lambda text: text.replace("ل", "لـــ"),
    "presentation forms": lambda text: "".join(_FORMS.get(letter, letter) for letter in text),
    "direction marks": lambda text: "\u202b" + "\u200f".join(text) + "\u202c",
    "alef, ya and ta marbuta": lambda text: text.translate(str.maketrans("أإىة", "اايه")),
    "Persian keyboard": lambda text: text.translate(str.maketrans("يك", "یک")),
    "Arabic-Indic digits": lambda text: text.replace("3", "٣"),
    "stretched letters": lambda text: text.replace("ا", "اااا").replace("م", "ممم"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "lost line breaks": lambda text: text.replace("\n", " "),
}


@pytest.mark.parametrize("change", RESPELLINGS)
def test_spelling_changes_neither_the_words_nor_the_result(model, change):
    respelled = RESPELLINGS[change](PLAIN)
    assert respelled != PLAIN
    texts = Texts.parse([PLAIN, respelled])
    assert texts.keys[0] == texts.keys[1]
    assert texts.has_answer.all()
    assert model.predict([respelled], probabilities=True) == model.predict([PLAIN], probabilities=True)


def test_drug_names_units_and_single_letters_survive():
    assert normalise("Allopurinol 50 µg و فيتامين د type III") == "allopurinol 50 μg و فيتامين د type iii"


@pytest.mark.parametrize(
    "contact",
    [
        "01012345678",
        "+966 55 123 4567",
        "٠١٠-١٢٣٤-٥٦٧٨",
        "(02) 2345 6789",
        *(mark.join(["050", "123", "4567"]) for mark in ("/", "_", "،", ",", "\u202f", ".", " - ", "\\", "*")),
        "٠٥٠ـ١٢٣ـ٤٥٦٧",
        "06.12.34.56.78",
        "05/12/11/22/33",
        "0 5 0 1 2 3 4 5 6 7",
        "00966501234567",
        "966 50 123 45 67",
        "212 612 345 678",
        "99123456",
        "9912 3456",
        "22 123 456",
        "501 234 567",
        "4567 123 050",
        "50 123 4500",
        "912 345 678",
        "99123000",
        "050|123|4567",
        "some.name @ mail.example.fr",
        "a.b@mail.example",
        "some.name @ example.com",
        "some.name@ example . com",
        "https://x.example/p?q=1",
        "www.clinic.example",
        "wa.me/2010",
    ],
)
def test_contact_details_are_masked(contact):
    assert normalise(f"راسلني {contact} شكرا") in {f"راسلني {kind} شكرا" for kind in ("phone", "email", "link")}


@pytest.mark.parametrize(
    "text",
    [
        "الضغط 120/80 والصفائح 150000 وجرعة 2.5 mg",
        "السكر 110 140 180",
        "كانت ١١٠، ١٤٠، ١٨٠، ٢١٠",
        "ضغطي 140-90 150-100",
        "120/80 130/85 145/95",
        "الصفائح 150000 - 450000",
        "كرات الدم 4500000",
        "كرات الدم 4563210",
        "4,050,000",
        "TSH 0.005 (0.27-4.2)",
        "الحرارة 38.5 39.2 40.1",
        "2024-03-12",
        "٠٣/٠٥/٢٠٢٤ 09:30",
        "12.03.2024 - 15.03.2024",
        "من 2019 - 2023",
        "500 mg @ 8.30",
        "take 5mg @ night.then sleep",
        "والاكسجين 85 82 80 79",
        "السكر متواصل 450 500 520",
        "السكر + 110 140 180",
        "الدورة 12/03 14/04 15/05",
        "النظر 6/6 6/12 6/18 6/9",
        "التراكمي 7,5 8,05 9,1",
        "فصيلتي O+ 12/03/2024",
        "عدد الحيوانات المنوية 150000000",
        "الصفائح 152340 - 448300",
    ],
)
def test_readings_counts_and_dates_are_not_masked(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("السكر 180 0501234567", "السكر 180 [phone]"),
        ("2024-03-12 050 123 4567", "2024-03-12 [phone]"),
        ("السكر عالي ورقمي 110 140 180", "السكر عالي ورقمي [phone]"),
        ("السكر عالي 050 123 4567", "السكر عالي [phone]"),
        ("عندي سكر 555 123 4567", "عندي سكر [phone]"),
        ("السكر مرتفع كلموني 771 234 567", "السكر مرتفع كلموني [phone]"),
        ("رقمي 050 12.34 567", "رقمي [phone]"),
        ("السكر عالي 99123456", "السكر عالي [phone]"),
    ],
)
def test_a_phone_number_beside_a_reading_is_masked(text, masked):
    assert mask(text) == masked
    assert len(mask(text, keep_length=True)) == len(text)


def test_marker_words_in_a_sentence_are_not_markers():
    question, answer = "السؤال هو متى يأتي الجواب\nوسطر آخر", "الجواب أن السؤال\nواضح"
    assert template.split(template.join(question, answer)) == (question, answer)
    assert template.split(question) == (question, "")


def test_a_question_is_the_same_with_or_without_its_marker(model):
    assert model.predict([template.QUESTION_MARKER + TOOTHACHE]) == model.predict([TOOTHACHE])


@given(st.lists(st.text(st.characters(max_codepoint=0x700) | st.sampled_from("ﷺﻻ ﹰ😀\ud800")), min_size=1, max_size=4))
def test_the_batch_path_agrees_with_the_normaliser(texts):
    words = Texts(texts, [""] * len(texts)).words
    lexicon = "".join(map(chr, words.letters)).split()
    for row, text in enumerate(texts):
        own = words.ids[words.offsets[2 * row] : words.offsets[2 * row + 1]]
        assert " ".join(lexicon[word] for word in own) == normalise(text)


MASKED_PIECES = [
    *["050", "1", "٢٣", "４", "-", " - ", "()", "\u200f", ".", ":", "/", "@", "_", "\\", "n", " ", "\n", "،", "\u2003"],
    *["www", "http", "://", "a", "com", "ſa", "İo", "<", "b", ">", "&", "lt;", "#49;", "_x000D_", "رقم", "سكر", "ا"],
]
MASKED_TEXTS = st.lists(st.lists(st.sampled_from(MASKED_PIECES), max_size=14).map("".join), min_size=1, max_size=6)


@pytest.mark.parametrize("version", VERSIONS)
@given(texts=MASKED_TEXTS)
@example(texts=["0 - 5 - 0 - 1 - 2 - 3 - 4", "0501234", "a.ſa", "www.ا", "ftp://ا", "ا@ا.ا", "ا\\nب", "ا_x0009_ب"])
def test_the_batch_path_masks_all_that_each_version_masks(version, texts):
    normaliser = VERSIONS[version]
    assert Words.of(texts, normaliser).lists() == [normaliser.normalise(text).split() for text in texts]


@given(MASKED_TEXTS)
def test_words_are_the_same_in_however_many_blocks_they_are_cut(texts):
    whole = Words.of(texts, latest())
    with patch("farz.text.tokens._BLOCK_CHARACTERS", 3), patch("farz.arrays._RUNS_AT_ONCE", 2):
        in_blocks = Words.of(texts, latest())
    assert [part.tolist() for part in vars(in_blocks).values()] == [part.tolist() for part in vars(whole).values()]


def test_every_kind_of_space_parts_words():
    spaces = [chr(code) for code in range(0x110000) if chr(code).isspace()]
    assert Tokens.of_text("".join(f"ا{space}" for space in spaces)).distinct == "ا\n"


@given(
    *[st.lists(st.sampled_from(["ألم", "الجواب", "السؤال", "\n", " ", "---", "<p>", "&#45;"]), max_size=8).map("".join)]
    * 2
)
def test_the_usual_template_is_split_where_its_spans_are(question, answer):
    text = template.QUESTION_MARKER + question + template.ANSWER_MARKER + answer
    assert template.split(text) == tuple(text[span].strip() for span in template.spans(text))


@given(*[st.lists(st.text("ابت ab", max_size=12), max_size=4)] * 2)
def test_joined_texts_keep_the_words_that_they_would_be_given_anew(first, second):
    parts = [Texts.parse(texts) for texts in (first, second)]
    assert len(parts[0].keys) == len(first)
    joined, anew = (parts[0] + parts[1]).words, Texts.parse(first + second).words
    assert [part.tolist() for part in vars(joined).values()] == [part.tolist() for part in vars(anew).values()]


def test_word_spans_point_at_the_text_as_typed():
    text = "ضِرْسـي، 01012345678 يؤلمني"
    assert [(text[start:end], folded) for start, end, folded in latest().word_spans(text)] == [
        ("ضِرْسـي", "ضرسي"),
        ("يؤلمني", "يولمني"),
    ]


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("ألم&nbsp;في&amp;nbsp;الضرس", "ألم في الضرس"),
        ("&#1593;&#x64A;ني حمراء", "عيني حمراء"),
        ('<p dir="rtl">ألم<br/>في <b>الض</b>رس</p>', "ألم في الضرس"),
        ("ألم&lt;br&gt;الضرس", "ألم الضرس"),
        ("ألم_x000D_\nالضرس\\r\\nمنذ\\tيومين", "ألم الضرس منذ يومين"),
        ("عمري٢٥سنة وعندي سكرtype2", "عمري 25 سنة وعندي سكر type2"),
        ("رقمي 050&nbsp;123&nbsp;4567", "رقمي 0501234567"),
        ("السكر <70 أو >200 a<b or c>d", "السكر 70 أو 200 a b or c d"),
        ("السؤال\\n-------\\nضرس<br><br>الجواب<br>-------<br>اخلعه", template.join("ضرس", "اخلعه")),
    ],
)
def test_text_from_a_web_form_reads_as_typed(pasted, typed):
    assert Texts.parse([pasted]).words.lists() == Texts.parse([typed]).words.lists()


def test_an_explanation_points_past_the_markup(model):
    pasted = '<p dir="rtl">ألم&nbsp;&#1590;رس</p>'
    assert sorted(word.word for word in farz.explain(model, pasted).words) == ["&#1590;رس", "ألم"]


def test_a_long_text_is_normalised_as_a_whole_one_would_be():
    text = "ا\u0654لَمٌّ ﻻ é " * 500
    for form in ("NFC", "NFKC", "NFKD"):
        assert in_normal_form(form, text) == unicodedata.normalize(form, text)
