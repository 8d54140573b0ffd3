"""Whether a model of format 1, which did not record it, is of medical questions."""

from farz.data.texts import Texts
from farz.model.ensemble import Ensemble
from farz.text.normaliser import Normaliser

_MEDICAL_WORDS = """ألم الم وجع صداع حرارة سخونية التهاب كحة سعال إسهال دوخة غثيان حساسية تحليل أشعة حبوب مضاد مسكن جرعة
تورم نزيف حكة انتفاخ خفقان تنميل المعدة البطن الصدر الركبة الأسنان اللثة الضرس الجلد الكلى الكبد الغدة الرحم الأعصاب
douleur pain fever symptoms"""
"""Words that medical questions of any specialty use, and other subjects seldom."""
_ENOUGH_WORDS = 3


def knows_medical_words(ensemble: Ensemble, normaliser: Normaliser) -> bool:
    """It keeps no text, but its guard can tell whether it has met a word. In doubt, the model is medical."""
    known_words = next(guard_input for guard_input in ensemble.guard_inputs if guard_input.name == "known_words")
    branch = next(branch for branch in ensemble.branches if branch.name == known_words.representation)
    probes = Texts.of_questions(sorted({normaliser.fold(word) for word in _MEDICAL_WORDS.split()}))
    measured = branch.score(branch.representation.transform(probes.normalised_by(normaliser)), [known_words])
    return bool((measured.out_of_scope[known_words.name] > 1 / 2).sum() >= _ENOUGH_WORDS)
