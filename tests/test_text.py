import unicodedata

import pytest
from conftest import TOOTHACHE
from hypothesis import given
from hypothesis import strategies as st

from farz.data.texts import Texts
from farz.text import template
from farz.text.masking import mask
from farz.text.normaliser import latest, normalise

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
        "a.b@mail.example",
        "https://x.example/p?q=1",
        "www.clinic.example",
        "wa.me/2010",
    ],
)
def test_contact_details_are_masked(contact):
    assert normalise(f"راسلني {contact} شكرا") in {f"راسلني {kind} شكرا" for kind in ("phone", "email", "link")}


def test_doses_and_readings_are_not_masked():
    assert mask(text := "الضغط 120/80 والصفائح 150000 وجرعة 2.5 mg") == text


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
