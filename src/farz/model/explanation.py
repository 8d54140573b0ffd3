"""Why a text got its label: its words, its medical concepts, each member's vote and the nearest training cases."""

from dataclasses import dataclass, field

import numpy as np

from farz.arrays import Array, index_of
from farz.components.base import Representation, Trait
from farz.components.capabilities import SupportsConcepts, SupportsNearestCases
from farz.data.columns import Columns
from farz.data.examples import Examples, Id
from farz.data.labels import Label
from farz.data.loading import Data, load_examples, load_inputs
from farz.data.roles import Use
from farz.data.texts import Texts
from farz.errors import DataError
from farz.knowledge.reader import Mention
from farz.model.attribution import WordWeight, word_weights
from farz.model.decisions import NO_CLASS
from farz.model.model import Context, Model, ModelOutput
from farz.model.prediction import DECIMALS
from farz.results import OMIT_IF_NONE, Record, Table, Tabular
from farz.settings import NonNegativeInt, validate
from farz.text.masking import mask


@dataclass(frozen=True)
class MemberVote(Record):
    member: str
    label: Label | None
    """None where the member scores every class alike."""
    name: str | None
    agrees: bool


@dataclass(frozen=True)
class SimilarCase(Record):
    id: Id
    label: Label
    name: str | None
    similarity: float


@dataclass(frozen=True)
class QuotedCase(SimilarCase):
    text: str | None
    """None where the file of cases does not have it."""


@dataclass(frozen=True, kw_only=True)
class Explanation(Tabular, Record):
    """The fields of a `Prediction`, and what lies behind it."""

    id: Id
    label: Label | None
    name: str | None
    confidence: float
    review: bool
    reason: str | None
    candidates: list[Label]
    urgent: bool
    flags: list[str]
    department: str | None = field(default=None, metadata=OMIT_IF_NONE)
    entropy: float | None = field(default=None, metadata=OMIT_IF_NONE)
    words: list[WordWeight]
    concepts: list[Mention]
    members: list[MemberVote]
    cases: list[SimilarCase]

    def main_rows(self) -> list[WordWeight]:
        return self.words

    def tables(self) -> list[Table]:
        return [
            Table.of("Prediction", [self], ["label", "name", "confidence", "review", "reason", "flags", "candidates"]),
            Table.of("Words, by their share of the label's probability", self.words, ["word", "weight"]),
            Table.of("Medical concepts", self.concepts, ["concept", "kind", "words", "denied"]),
            Table.of("Members", self.members, ["member", "label", "agrees"]),
            Table.of("Similar training cases", self.cases, list(self.cases[0]) if self.cases else []),
        ]


@dataclass(frozen=True)
class CaseTexts:
    """The training file, joined to a model's cases by content and so unaffected by the order of its rows."""

    texts: Texts
    keys: Array

    @classmethod
    def of(cls, model: Model, examples: Examples) -> "CaseTexts":
        return cls(examples.texts, model.inputs(examples.texts).keys)

    def lookup(self, keys: Array) -> list[str | None]:
        return [mask(self.texts.text(row)) if row >= 0 else None for row in index_of(keys, self.keys).tolist()]


def explain(
    model: Model,
    text: Data,
    cases: Data = None,
    similar: int = 5,
    *,
    columns: Columns | None = None,
    context: Context = None,
) -> Explanation:
    """The prediction for one text, with its words' weights, its concepts, the members' votes and similar cases.

    Args:
        model: A trained model.
        text: One text, or one row as a dict or an `Example`.
        cases: The training table. Only with it do the similar cases come with their text.
        similar: How many similar cases to give.
        columns: The names of the columns of `cases` and of a row, where they are not the usual ones.
        context: For a text that is not in a row: its context, such as `{"age": 3}`.
    """
    n_similar, columns = validate(similar, NonNegativeInt, "similar"), model.input_columns(columns)
    if cases is not None and not isinstance(cases, CaseTexts):
        cases = CaseTexts.of(model, load_examples(cases, columns, Use.PREDICTING))
    row = load_inputs([text] if text is None or isinstance(text, str) else text, columns)
    texts = model.given_context(context, row.texts)
    if len(texts) != 1:
        raise DataError(f"explain takes one text, not {len(texts)}. Call it for each of them.")
    output = model.output(texts)
    decisions = model.decide(output)
    predicted = int(decisions.predicted[0])
    prediction = model.predictions(decisions, row.ids)[0].to_dict()
    if predicted == NO_CLASS:
        return Explanation(**prediction, words=[], concepts=[], members=[], cases=[])
    return Explanation(
        **prediction,
        words=word_weights(model, texts, predicted, text if isinstance(text, str) else texts.text(0)),
        concepts=_concepts(model, texts),
        members=_votes(model, output, predicted),
        cases=_similar_cases(model, texts, cases, n_similar),
    )


def _concepts(model: Model, row: Texts) -> list[Mention]:
    knowledge = next(model.ensemble.representations_with(SupportsConcepts), None)
    return knowledge.mentions(model.inputs(row)) if knowledge else []


def _votes(model: Model, output: ModelOutput, predicted: int) -> list[MemberVote]:
    votes = []
    for member in model.recipe.voters:
        scores = output.member_scores[member][0]
        best = int(scores.argmax())
        if np.ptp(scores):
            votes.append(MemberVote(member, model.classes.labels[best], model.classes.names[best], best == predicted))
        else:
            votes.append(MemberVote(member, None, None, agrees=False))
    return votes


def case_memory(model: Model) -> tuple[Representation, SupportsNearestCases]:
    """The head that finds similar cases, and its representation. One on dense vectors is preferred."""
    memories = [
        (branch, head)
        for branch in model.ensemble.branches
        for head in branch.heads.values()
        if isinstance(head, SupportsNearestCases)
    ]
    branch, head = max(memories, key=lambda memory: Trait.DENSE in model.recipe.traits(memory[0].name))
    return branch.representation, head


def _similar_cases(model: Model, texts: Texts, case_texts: CaseTexts | None, count: int) -> list[SimilarCase]:
    representation, memory = case_memory(model)
    vectors = representation.transform(model.prepared(model.inputs(texts)))
    numbers, similarities = memory.nearest_cases(vectors, count)
    numbers, similarities = numbers[similarities > 0], similarities[similarities > 0]
    cases = []
    for number, similarity in zip(numbers.tolist(), similarities.tolist(), strict=True):
        position = model.cases.y[number]
        label, name = model.classes.labels[position], model.classes.names[position]
        cases.append(SimilarCase(model.cases.ids[number], label, name, round(similarity, DECIMALS)))
    if case_texts is None:
        return cases
    quotes = case_texts.lookup(model.cases.keys[numbers])
    return [QuotedCase(**case, text=quote) for case, quote in zip(cases, quotes, strict=True)]
