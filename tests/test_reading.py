"""Language as patients type it: concepts, denials, ages and Arabizi."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import farz
from farz.components.representations.knowledge import Knowledge
from farz.data.texts import Texts
from farz.text.ages import AgeReader


@pytest.fixture(scope="module")
def reader(model):
    return next(model.ensemble.representations_with(Knowledge)).reader


def as_read(reader, text):
    return reader.read(Texts.parse([text])).words.lists()[0]


def concepts(reader, text):
    return {mention.concept: mention.denied for mention in reader.mentions(Texts.parse([text]))}


@pytest.mark.parametrize("text", ["ألم في الأسنان", "بالأسنان ألم شديد", "wja3 f snani", "toothache", "mal aux dents"])
def test_a_concept_is_found_in_any_wording_and_order(reader, text):
    assert concepts(reader, text)["Toothache"] is False


def test_a_wording_does_not_span_two_clauses(reader):
    assert "Toothache" not in concepts(reader, "عندي ألم. الأسنان سليمة")


@pytest.mark.parametrize(
    ("text", "gone", "kept"),
    [
        ("مش حامل والدورة متأخرة", "حامل", "والدوره"),
        ("ليس عندي ألم في الأسنان لكن ركبتي تؤلمني", "الاسنان", "ركبتي"),
        ("معنديش سخونية ولا كحة، عندي إسهال", "كحه", "اسهال"),
        ("لا يوجد نزيف أو تورم، فقط حكة", "تورم", "حكه"),
        ("ابني بدون حرارة مع تشنجات", "حراره", "تشنجات"),
        ("مش حامل الدورة متأخرة", "حامل", "متاخره"),
        ("لا حرارة ولا كحة، عندي إسهال", "كحه", "اسهال"),
        ("لا أعاني من أي أمراض مزمنة مثل السكري أو الضغط وعندي صداع", "السكري", "صداع"),
        ("ليس عندي ألم في الأسنان ولا اللثة، مشكلتي في الركبة", "الثه", "الركبه"),
        ("انا مش حامل ومفيش دورة متأخرة، عندي بس كحة", "متاخره", "كحه"),
        ("صداع بدون حرارة", "حراره", "صداع"),
        ("ما عندي سكري وعندي ضغط", "سكري", "ضغط"),
        ("mesh 7amel bas 3andi soda3", "حمل", "صداع"),
    ],
)
def test_what_is_denied_is_not_read(reader, text, gone, kept):
    words = as_read(reader, text)
    assert kept in words and gone not in words


@pytest.mark.parametrize(
    "text",
    [
        "لا أستطيع النوم",
        "مش قادر اتنفس",
        "الصداع لا يزول",
        "ما في علاج للصداع؟",
        "3andi la fièvre w wja3",
        "عندي لا ميغران بزاف",
        "لا الم الصدر لسه موجود",
        "مش عارف ده طبيعي ولا لا عندي الم في الصدر",
        "لا أشعر بألم في الصدر إلا عند المشي",
        "مش بحس بتنميل غير بالليل",
        "كل ما احس بالم في الصدر اخاف",
        "وبعد ما احس بخفقان يغمى علي",
        "كثيرا ما أعاني من الإمساك",
        "ما عندي هو الم في الاسنان",
        "بحس وانا ماشي بالم في الركبة",
        "ليس عندي ألم في الصدر فقط بل ضيق تنفس أيضا",
        "ما عندي كحة بالنهار بس بالليل بتصير قوية",
        "مفيش دورة من شهرين",
        "مفيش يوم من غير صداع",
        "لا استطيع المشي بدون الم في الركبة",
        "مش الم صدر بسيط ده بيموتني",
        "لا يوجد حمل بعد ٣ سنوات زواج",
    ],
)
def test_a_complaint_with_a_negation_is_no_denial(reader, text):
    texts = Texts.parse([text])
    assert reader.read(texts, ages=False).words.lists() == reader.in_arabic_letters(texts).words.lists()


@pytest.mark.parametrize("text", ["مش حامل", "انا مش حامل", "أنا لست حاملاً", "وانا مو حامل", "not pregnant"])
def test_a_denied_concept_is_marked(reader, text):
    assert concepts(reader, text) == {"Pregnancy": True}


@pytest.mark.parametrize(
    ("text", "age"),
    [
        ("ابني عمره ٤٠ سنه", "Aged 40"),
        ("بنتي عندها سنتين", "Aged 2"),
        ("طفلي عمره 6 شهور", "Aged under 1"),
        ("عمري خمسة وعشرين سنة", "Aged 25"),
        ("عندي صداع من ٣ سنين", None),
        ("ابني عنده سخونية بقاله يومين", None),
        ("ابني يبلغ من العمر 3 سنوات", "Aged 3"),
        ("بنتي عمرها أحد عشر عاما", "Aged 11"),
        ("السن ٣٦", "Aged 36"),
        ("ابني عمره 20 اسبوعا", "Aged under 1"),
        ("طفلي عمره 36 ساعة", "Aged under 1"),
        ("بنتي عندها سن مسوس", None),
        ("سني ٣ ايام يوجعني", None),
        ("سني ٦ مكسور", None),
        ("حجم الكيس يبلغ 4 سم", None),
        ("ابني حرارته تبلغ 39", None),
        ("عندي جرح عمره اسبوعين", None),
        ("عمر الحمل ٥ شهور", None),
    ],
)
def test_an_age_is_told_from_a_duration(reader, text, age):
    assert [name for name in concepts(reader, text) if name.startswith("Aged")] == [age] * bool(age)


def test_denials_and_ages_change_the_route():
    def chance(text, label):
        return builtin.predict(text, probabilities=True)[0].probabilities[label]

    builtin = farz.load("builtin")
    child, adult = (chance(f"ابني عمره {age} سنه وعنده كحة وسخونية", "Pediatrics") for age in ("٤", "٤٠"))
    assert child > 3 * adult
    assert chance("ولدي عمره 30 سنة ما ياكل ووزنه ضعيف", "Pediatrics") < 0.05
    assert chance("عمري 30 سنة وابني ما ياكل ووزنه ضعيف", "Pediatrics") > 0.3
    pregnant, not_pregnant = (
        chance(f"أنا {state} وعندي صداع", "Obstetrics and gynecology") for state in ("حامل", "مش حامل")
    )
    assert pregnant > 3 * not_pregnant


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("darsi bywg3ni w el letha warma", "أسنان"),
        ("3andi 7akka w 7boub fel geld", "جلدية"),
        ("عندي wja3 fel rokba", "عظام"),
        ("3ENI 7AMRA W BETDAMMA3", "عيون"),
    ],
)
def test_arabizi_is_routed_like_arabic(model, text, label):
    assert model.predict(text)[0].label == label


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I have a bad headache and my son has fever since Monday", None),
        ("J'ai mal au ventre depuis hier soir", None),
        ("باخد Cefix و zink و viotic", None),
        ("تحليل TSH و B12 و T3 و NaOH ووزني 80kg", None),
        ("3andi wja3 f batni w ba5od Augmentin 500mg w Panadol 2 ml", ["Augmentin", "500mg", "Panadol", "ml"]),
    ],
)
def test_foreign_words_drugs_and_units_stay(reader, text, kept):
    arabic = reader.transliterator.to_arabic(text)
    assert arabic == text if kept is None else [word for word in arabic.split() if word in kept] == kept


def test_words_that_were_looked_up_stay_out_of_a_pickle(model):
    model.predict("3andi soda3 w esmi shamandoufar")
    assert b"shamandoufar" not in pickle.dumps(model)


PIECES = [
    "مش",
    "لا",
    "ولا",
    "حامل",
    "ألم",
    "الأسنان",
    "ابني",
    "عمره",
    "٤٠",
    "سنه",
    "3andi",
    "wja3",
    "el",
    "7",
    "'",
    ".",
    "،",
    "\n",
    "😀",
    "mg",
    "[",
    "A",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join), min_size=1, max_size=4))
def test_reading_keeps_every_question_and_ignores_the_batch(reader, questions):
    texts = Texts.of_questions(questions)
    read = reader.read(texts)
    assert read.has_question.tolist() == texts.has_question.tolist()
    assert read.words.lists()[::2] == [as_read(reader, question) for question in questions]


AGE_PIECES = [
    "عمري",
    "وعمره",
    "سن",
    "حوالي",
    "3",
    "25",
    "120",
    "خمسة",
    "وعشرين",
    "سنة",
    "5سنين",
    "شهر",
    "يومين",
    "ابني",
]


@given(st.lists(st.lists(st.sampled_from([*AGE_PIECES, "منذ", "old", "ألم"]), max_size=9).map(" ".join), max_size=4))
def test_no_age_is_lost_by_searching_only_some_stretches(reader, questions):
    words, ages = Texts.of_questions(questions).words, AgeReader(reader.language.age)
    everywhere = [
        (start + age.start, start + age.end, age.years)
        for start, text in zip(words.offsets.tolist(), words.lists(), strict=False)
        for age in ages._ages_among(text, 0, len(text))
    ]
    assert [(age.start, age.end, age.years) for age in ages.ages(words)] == everywhere
