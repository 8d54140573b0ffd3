"""Apply the red flags and the operator's rules to decisions."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat

import numpy as np

from farz.arrays import Array
from farz.data.column_names import AGE
from farz.data.labels import Classes
from farz.data.texts import Texts
from farz.knowledge.red_flags.detector import Alarm, Detector, detector_with
from farz.model.context import numbers
from farz.model.decisions import Decisions, Reason
from farz.model.phrases import Phrase
from farz.recipes.policy import Rules

_WEEKS_A_YEAR = 52


def check_rules(rules: Rules, classes: Classes) -> None:
    """A rule that could never apply is an error, since the operator relies on it."""
    classes.require(rules.named_classes, "the rules")
    if rules.flags or rules.signs:
        detector_with(rules.flags, rules.signs)


def _fire(reasons: Array, flags: Array, name: str, rows: Array, reason: Reason) -> None:
    reasons[rows] = np.maximum(reasons[rows], reason.value)
    for row in rows.tolist():
        flags[row] += () if name in flags[row] else (name,)


@dataclass(frozen=True)
class Screen:
    """All that can send a text to a person, however sure the model is."""

    rules: Rules
    classes: Classes
    is_medical: bool
    """Whether the model is of medical questions, so that a text without a complaint is not for it to decide."""
    has_red_flags: bool

    @property
    def uses_tables(self) -> bool:
        """Those of the red flags, which also tell what a complaint is."""
        return self.is_medical or self.has_red_flags or bool(self.rules.flags)

    @property
    def detector(self) -> Detector:
        """It is kept for the process and not here, so that it stays out of a model's pickle."""
        return detector_with(self.rules.flags, self.rules.signs, self.has_red_flags)

    @cached_property
    def _phrases(self) -> dict[str, Phrase]:
        return {phrase: Phrase.of(phrase) for phrase in self.rules.review_phrases}

    def apply(self, decisions: Decisions, texts: Texts, candidates: Array) -> Decisions:
        """`candidates` are the classes that `review_classes` goes by."""
        reasons = decisions.reasons.copy()
        flags = np.fromiter(repeat(()), object, len(texts))
        fire = partial(_fire, reasons, flags)
        spellings = [texts]
        if self.uses_tables:
            in_arabic_letters = self.detector.in_arabic_letters(texts)
            spellings += [] if in_arabic_letters is texts else [in_arabic_letters]
            findings = self.detector.find(in_arabic_letters)
            for alarm in findings.alarms + self._alarms_by_age(in_arabic_letters):
                fire(alarm.flag, alarm.rows, Reason.URGENT if alarm.is_urgent else Reason.RULE)
            if self.is_medical:
                lacks_a_complaint = ~findings.has_complaint & ~decisions.is_answered
                np.maximum(reasons, Reason.UNFAMILIAR.value * lacks_a_complaint, out=reasons)
        for name, phrase in self._phrases.items():
            for spelling in spellings:
                fire(name, np.flatnonzero(phrase.is_in(spelling.words)) // 2, Reason.RULE)  # a row is two texts
        screened = replace(decisions, reasons=reasons, flags=flags)
        return self.with_class_rules(screened, candidates)

    def with_class_rules(self, decisions: Decisions, candidates: Array) -> Decisions:
        reasons, flags = decisions.reasons.copy(), decisions.flags.copy()
        for position in self.classes.require(self.rules.review_classes, "the rules"):
            if position < candidates.shape[1]:  # in training, a class without rows is no candidate yet
                rows = np.flatnonzero(candidates[:, position])
                _fire(reasons, flags, str(self.classes.labels[position]), rows, Reason.RULE)
        return replace(decisions, reasons=reasons, flags=flags)

    def of_automatic(self, decisions: Decisions, texts: Texts) -> Decisions:
        """`apply`, where only the share that is decided alone matters. It spares the rows that are in review anyway."""
        rows, reasons = np.flatnonzero(decisions.is_automatic), decisions.reasons.copy()
        for places, batch in texts.take(rows).batches():
            automatic = decisions.take(rows[places])
            reasons[rows[places]] = self.apply(automatic, batch, automatic.candidates).reasons
        return replace(decisions, reasons=reasons)

    def _alarms_by_age(self, texts: Texts) -> list[Alarm]:
        """A fever is an emergency in a newborn, also where the age is in a column and not in the text."""
        ages = numbers(AGE, texts.context_values(AGE)) if texts.context else np.zeros(0)
        rows = np.flatnonzero(ages <= max(self.detector.vocabulary.reading.ages.values()))
        if not len(rows):
            return []
        stated = [f"عمره {max(round(ages[row] * _WEEKS_A_YEAR), 1)} اسبوع. {texts.questions[row]}" for row in rows]
        alarms = self.detector.find(Texts.of_questions(stated).normalised_by(texts.normaliser)).alarms
        return [replace(alarm, rows=rows[alarm.rows]) for alarm in alarms]

    @cached_property
    def departments(self) -> dict[int, str]:
        """By the class's position."""
        departments = self.rules.departments
        return dict(zip(self.classes.require(departments, "the rules"), departments.values(), strict=True))
