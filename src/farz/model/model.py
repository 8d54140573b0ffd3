"""A trained model, and the way from a text to a prediction: ensemble, blend, calibration, rules."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import to_builtins

from farz.arrays import Array, padded_to
from farz.components.base import Trait
from farz.data.column_names import AGE, context_key, is_plain_name, same_context
from farz.data.columns import Columns
from farz.data.examples import Examples, Id
from farz.data.in_memory import is_sequence
from farz.data.loading import Data, load_examples, load_inputs
from farz.data.own_vectors import OwnVectors, VectorSource, attach_vectors, vector_source
from farz.data.roles import Use
from farz.data.texts import Texts, context_of
from farz.errors import DataError, ModelError, TableError
from farz.knowledge.red_flags.prepared import tables_version
from farz.model import consulting
from farz.model.calibration import give_lead, likeliest_classes
from farz.model.context import ContextEvidence, count_unread, warn_of_unread
from farz.model.decisions import NO_CLASS, Decisions
from farz.model.ensemble import MemberScores
from farz.model.opinions import Adviser
from farz.model.parts import ModelParts
from farz.model.prediction import Prediction, Predictions, make_predictions
from farz.model.screen import Screen, check_rules
from farz.model.storage import folder
from farz.model.subject import knows_medical_words
from farz.model.traffic import Traffic
from farz.model.views import ANSWERED, rows_by_view, without_context
from farz.probabilities import entropy, softmax
from farz.recipes.policy import Policy, Rules
from farz.results import Table
from farz.settings import PathLike

Context = Mapping[str, Any] | Iterable[Mapping[str, Any] | None] | None
_WITHDRAWN_LOGIT = -60
"""So low that the class is never predicted and never a candidate."""


@dataclass(frozen=True)
class ModelOutput:
    """What the members and the blend make of some texts, before any decision."""

    texts: Texts
    """As they were given, with any answers."""
    member_scores: MemberScores
    evidence: ContextEvidence
    out_of_scope: Array
    logits: Array
    rows_by_view: dict[str, Array]
    corrections: Array | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Model(ModelParts):
    """A trained model, from `farz.train` or `farz.load`. It never changes: what would change it returns a new one."""

    vector_source: VectorSource | None = None
    """Where the user's own vectors come from. It is not saved."""
    recent_traffic: Traffic | None = None
    """What `following_traffic` keeps from one call to the next. It is not saved."""
    adviser: Adviser | None = None
    """The language model that `with_llm` gave. It is not saved."""
    origin: folder.Origin | None = None

    def __repr__(self) -> str:
        return f"<farz.Model {self.recipe.name}: {len(self.classes)} classes, {self.sizes.sum()} rows>"

    def _repr_html_(self) -> str:
        title = f"{self.recipe.name}: {len(self.classes)} classes, {self.sizes.sum()} rows. Scores on held-out rows"
        rows = [{"input": view, **scores} for view, scores in self.training["validation"].items()]
        columns = ["input", "rows", "macro_f1", "accuracy", "automatic_share", "automatic_precision"]
        return Table.of(title, rows, columns).to_html()

    def save(self, path: PathLike, force: bool = True) -> None:
        """Write a model folder.

        Args:
            path: The folder. One that exists and is not a model is never replaced.
            force: Whether a model that is already there is replaced, which happens in one step. If this model
                comes from that folder, and another writer has changed the folder since, it is refused.
        """
        training = self.training.copy()
        if self.screen.uses_tables:
            training["red_flags_version"] = tables_version()
        folder.save(replace(self, training=training), path, force, self.origin)

    @property
    def policy(self) -> Policy:
        return self.recipe.policy

    def with_policy(
        self,
        precision: float | None = None,
        coverage: float | None = None,
        rules: PathLike | Rules | None = None,
        *,
        red_flags: bool | None = None,
        drop_rules: bool = False,
    ) -> "Model":
        """The same model with other targets or more rules. Nothing is refitted, and None keeps what it has.

        Args:
            precision: How often automatic decisions must be right, between 0 and 1.
            coverage: How often the candidates must hold the right class, between 0 and 1.
            rules: A `Rules`, or the path of a TOML file. They are added to the model's rules.
            red_flags: Whether the built-in red flags apply.
            drop_rules: Whether the model's own rules are dropped first.
        """
        policy = self.policy.changed(precision, coverage, rules, red_flags, drop_rules)
        if policy == self.policy:
            return self
        check_rules(policy.rules, self.classes)
        fingerprint = self.fingerprint and folder.fingerprint_of(
            {"model": self.fingerprint, "policy": to_builtins(policy)}
        )
        return replace(self, recipe=replace(self.recipe, policy=policy), fingerprint=fingerprint, recent_traffic=None)

    def following_traffic(self) -> "Model":
        """The same model, for a service: `predict` then judges each call together with the latest texts before it.

        Call it after any other change to the model, and predict from one thread at a time.
        """
        return replace(self, recent_traffic=self.traffic())

    def with_llm(self, llm: Adviser | None) -> "Model":
        """The same model, asking a language model about the texts that go to review, except the urgent ones.

        `predict` and `farz.evaluate` then send those texts to it, masked. `farz.calibrate` measures what its opinions
        are worth, and until then they are only shown.

        Args:
            llm: A `farz.LanguageModel`, or None to ask nobody.
        """
        return replace(self, adviser=llm)

    def with_vectors(self, vectors: OwnVectors) -> "Model":
        """The same model, taking your own vectors from here. A loaded model needs this, since no function is saved.

        Args:
            vectors: A function from a list of texts to an array, or a `PrecomputedVectors`.
        """
        if not self.recipe.takes_own_vectors:
            raise ModelError("This model was not trained with your own vectors. Leave out `vectors`.")
        return replace(self, vector_source=vector_source(vectors))

    def predict(
        self,
        texts: Data,
        ids: Iterable[Id] | None = None,
        probabilities: bool = False,
        *,
        columns: Columns | None = None,
        context: Context = None,
        vectors: OwnVectors = None,
    ) -> Predictions:
        """One prediction for each text or row, in order. A label is never read.

        Args:
            texts: One text, several texts, or any table: a path, a frame, a Hugging Face dataset or a list of dicts.
                A text is a question, or a question and its answer in AbjadMed's template.
            ids: One id for each text. By default they come from a table's id column, or else count from 0.
            probabilities: Whether each prediction also has every class's probability.
            columns: The names of a table's columns, where they are not the usual ones.
            context: For texts that are not in a table: one dict for each, such as `[{"age": 3}, {}]`.
            vectors: For a model that was trained with your own vectors: those of these texts, or a function.
        """
        examples = self.load_rows(texts, columns, Use.PREDICTING)
        parsed, row_ids = self.given_context(context, examples.texts), examples.ids
        if ids is not None:
            row_ids = [id.item() if isinstance(id, np.generic) else id for id in ids]
        if len(row_ids) != len(parsed):
            raise DataError(f"There are {len(row_ids)} ids for {len(parsed)} texts. Give one id for each text.")
        model = self.given_vectors(vectors, parsed)
        if self.recent_traffic is None:  # a service tells its caller instead
            warn_of_unread(self.unread_context(parsed))
        predictions, traffic = Predictions(), self.recent_traffic or self.traffic()
        predictions.pandas_index = texts.index if hasattr(type(texts), "iloc") and len(texts) == len(parsed) else None
        for rows, batch in parsed.batches():
            decisions = model.consulted(batch, traffic.review(model.decide(model.output(batch))), traffic)
            predictions += model.predictions(decisions, row_ids[rows[0] : rows[-1] + 1], probabilities)
        return predictions

    # The methods below are the steps of `predict`. Evaluation, explanations and updates use them one by one.

    def given_vectors(self, vectors: OwnVectors, texts: Texts) -> "Model":
        """Apply the optional `vectors` argument of a call about these texts."""
        return self if vectors is None else self.with_vectors(vector_source(vectors, self.inputs(texts)))

    def given_context(self, context: Context, texts: Texts) -> Texts:
        """Apply the optional `context` argument of a call about these texts."""
        if context is None:
            return texts
        rows = [context] if isinstance(context, Mapping) else list(context) if is_sequence(context) else []
        if len(rows) != len(texts) or not all(isinstance(row, Mapping | None) for row in rows):
            raise DataError(f'context needs one dict for each of the {len(texts)} texts, such as [{{"age": 3}}].')
        given = context_of(rows)
        self.check_context(given)
        return texts.with_context({**texts.context, **given})

    def unread_context(self, texts: Texts) -> dict[str, int]:
        return count_unread(self.context, texts, reads_age=self.has_red_flags) if texts.context else {}

    def input_columns(self, columns: Columns | None) -> Columns:
        """The user's columns, and for any other role those that the model was trained with."""
        columns = Columns.of(columns)
        self.check_context(columns.named.get("context", ()))
        return columns.remembering(self.training["data"].get("columns", {}))

    @cached_property
    def context_names(self) -> list[str]:
        """The context that it takes, each kind once. The red flags always read an age."""
        names = self.training["data"].get("columns", {}).get("context", []) + [AGE] * self.has_red_flags
        return list({context_key(name): name for name in reversed(names)}.values())[::-1]

    def check_context(self, names: Iterable[str]) -> None:
        """A name that the model does not know would be passed over in silence."""
        choices = self.context_names
        for name in names:
            if not any(same_context(name, other) for other in choices):
                has = f"It takes {', '.join(map(repr, choices))}" if choices else "It takes none"
                given = f"named {name!r}" if is_plain_name(name) else "of that name"
                message = f"This model was trained with no context {given}. {has}. Train it with --context-column."
                raise TableError("unknown_context", message, choices=choices)

    def load_rows(self, data: Data, columns: Columns | None, use: Use) -> Examples:
        """A table by this model's columns, with its labels spelled as the model's classes are."""
        load = load_examples if use in (Use.LEARNING, Use.SCORING) else load_inputs
        return load(data, self.input_columns(columns), use, self.classes.without(self.withdrawn_classes.tolist()))

    def inputs(self, texts: Texts) -> Texts:
        """The texts as this model reads them: by its own normaliser, and without answers if it learned from none."""
        texts = texts.normalised_by(self.normaliser)
        return texts if ANSWERED in self.views or not texts.has_answer.any() else texts.without_answers()

    def prepared(self, inputs: Texts) -> Texts:
        """The inputs as the representations take them: with any own vectors, and as the knowledge reads them."""
        return self.ensemble.read(self.attach_vectors(inputs))

    def attach_vectors(self, inputs: Texts, optional_rows: Array | None = None) -> Texts:
        """The inputs with the user's own vectors, if this model takes any."""
        if self.vector_source:
            return attach_vectors(inputs, self.vector_source, optional_rows)
        if self.recipe.takes_own_vectors:
            raise ModelError(
                "This model was trained with your own vectors, and needs them for every text. In Python, pass "
                "`vectors` or call model.with_vectors(function). The farz command cannot be given a function: "
                "write it as a representation instead, and train again."
            )
        return inputs

    @cached_property
    def learned_sizes(self) -> Array:
        """The class sizes that the blend and the calibration go by. A row that was trained on counts after its removal
        too, because the weights still hold it."""
        return np.maximum(self.sizes, padded_to(self._trained_sizes, len(self.sizes)))

    @property
    def _trained_sizes(self) -> Array:
        return next(iter(self.views.values())).trained_class_sizes

    def output(self, texts: Texts, view: str | None = None) -> ModelOutput:
        """Each row in the view that suits it, unless `view` names one for all."""
        inputs = self.inputs(texts)
        member_scores, out_of_scope = self.ensemble.score(self.prepared(inputs))
        evidence = ContextEvidence.of(self.context, inputs)
        rows = {view: np.arange(len(inputs))} if view else rows_by_view(inputs, self.views, evidence)
        logits, corrections = self._blended(member_scores, evidence, rows, len(inputs)), self.cases.corrections(inputs)
        if corrections is not None:
            give_lead(logits, corrections)
        return ModelOutput(texts, member_scores, evidence, out_of_scope, logits, rows, corrections)

    def _blended(
        self,
        member_scores: MemberScores,
        evidence: ContextEvidence,
        rows_by_view: dict[str, Array],
        n_rows: int,
        switched_off: Collection[str] = (),
    ) -> Array:
        logits = np.zeros((n_rows, len(self.classes)), np.float32)
        for view, rows in rows_by_view.items():
            view_scores = {member: scores[rows] for member, scores in member_scores.items()}
            logits[rows] = self.views[view].logits(view_scores, evidence.take(rows), self.learned_sizes, switched_off)
        logits[:, self.withdrawn_classes] = _WITHDRAWN_LOGIT
        return logits

    @property
    def n_erased(self) -> int:
        """How many cases `remove` has taken out. The weights may have learned from them."""
        return sum(update.get("removed", 0) for update in self.training.get("updates", []))

    @cached_property
    def withdrawn_classes(self) -> Array:
        """The added classes that have lost all their cases again."""
        added = np.arange(len(self._trained_sizes), len(self.classes))
        listed = [self.classes.find(label) for label in self.training["data"].get("classes_without_rows", [])]
        return np.setdiff1d(added, np.r_[self.cases.y, listed]) if len(added) else added

    def without_retrieval(self, output: ModelOutput) -> ModelOutput:
        return self.blended_again(output, set(self.recipe.voters) - set(self.recipe.voters_without_retrieval))

    def blended_again(self, output: ModelOutput, switched_off: Collection[str] = ()) -> ModelOutput:
        """The same members' scores through this model's blends, without the corrections that people made."""
        n_rows = len(output.texts)
        logits = self._blended(output.member_scores, output.evidence, output.rows_by_view, n_rows, switched_off)
        return replace(output, logits=logits, corrections=None)

    def decide(self, output: ModelOutput) -> Decisions:
        """Each text by itself. A `Traffic` may then send more of them to review."""
        decisions = self.classify(output)
        if self.entropy_member:
            entropies = entropy(softmax(output.member_scores[self.entropy_member].astype(float)))
            decisions = replace(decisions, entropy=entropies)
        candidates = decisions.candidates
        if output.corrections is not None and self.policy.rules.review_classes:
            # A person's label for a text does not lift a rule on the classes that the text would otherwise have.
            is_corrected = output.corrections[:, None] != NO_CLASS
            candidates = candidates | (is_corrected & self.classify(self.without_retrieval(output)).candidates)
        return self.screen.apply(decisions, output.texts, candidates)

    def consulted(self, texts: Texts, decisions: Decisions, traffic: Traffic) -> Decisions:
        """With any language model's opinions."""
        return consulting.consulted(self, self.adviser, texts, decisions, traffic) if self.adviser else decisions

    def classify(self, output: ModelOutput) -> Decisions:
        """Before the red flags and the rules, which change no label and no probability."""
        pieces = []
        for view, rows in output.rows_by_view.items():
            corrections = None if output.corrections is None else output.corrections[rows]
            pieces.append((rows, self.decide_in(view, output.logits[rows], output.out_of_scope[rows], corrections)))
        return Decisions.assemble(pieces, len(output.texts), len(self.classes))

    def decide_in(self, view: str, logits: Array, out_of_scope: Array, corrections: Array | None = None) -> Decisions:
        """By one view's calibration alone, before the red flags and the rules."""
        decisions = self.views[view].calibration.decide(
            logits, out_of_scope, self.learned_sizes, self.policy, self.thresholds[view], corrections
        )
        if self.rests_on_names(view):
            decisions = replace(decisions, candidates=likeliest_classes(decisions, self.policy.coverage))
        is_answered, place = without_context(view) == ANSWERED, list(self.views).index(view)
        return replace(decisions, is_answered=np.full(len(decisions), is_answered), view=np.full(len(decisions), place))

    @cached_property
    def thresholds(self) -> dict[str, Array]:
        """By view: for each class, the least confidence that is decided automatically."""
        return {
            name: view.calibration.thresholds(self.policy, self.classes, self.learned_sizes)
            for name, view in self.views.items()
        }

    def rests_on_names(self, view: str) -> bool:
        """Whether it was made from class names alone, and no real rows have calibrated it since."""
        return not self._trained_sizes.any() and not len(self.views[view].calibration.calibration_set.confidence)

    def decide_texts(self, texts: Texts) -> Decisions:
        return self._in_batches(self.decide, texts)

    def classify_texts(self, texts: Texts) -> Decisions:
        return self._in_batches(self.classify, texts)

    def _in_batches(self, step: Callable[[ModelOutput], Decisions], texts: Texts) -> Decisions:
        pieces = ((rows, step(self.output(batch))) for rows, batch in texts.batches())
        return Decisions.assemble(pieces, len(texts), len(self.classes))

    def traffic(self) -> Traffic:
        """Something new to follow one file or one service with."""
        return Traffic.of(self.views, self.thresholds, self.policy.precision, bool(self.trust and self.trust.views))

    @cached_property
    def is_medical(self) -> bool:
        recorded = self.training["data"].get("medical")
        return knows_medical_words(self.ensemble, self.normaliser) if recorded is None else recorded

    @property
    def has_red_flags(self) -> bool:
        return self.is_medical if self.policy.red_flags is None else self.policy.red_flags

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.policy.rules, self.classes, self.is_medical, self.has_red_flags)

    @property
    def fingerprint_in_use(self) -> str | None:
        """The red flags come with farz. Where they have changed since the model was saved, so does this."""
        if (
            not (self.fingerprint and self.screen.uses_tables)
            or self.training.get("red_flags_version") == tables_version()
        ):
            return self.fingerprint
        return folder.fingerprint_of({"model": self.fingerprint, "red_flags": tables_version()})

    @cached_property
    def entropy_member(self) -> str | None:
        """The member that averages passes with dropout on, if there is one."""
        recipe = self.recipe
        members = (name for name in recipe.voters if Trait.DROPOUT_PASSES in recipe.traits(recipe.members[name].on))
        return next(members, None)

    def predictions(self, decisions: Decisions, ids: Sequence[Id], probabilities: bool = False) -> list[Prediction]:
        return make_predictions(decisions, ids, self.classes, self.screen.departments, probabilities)


def open_folder(path: PathLike) -> Model:
    parts = folder.load(path)
    return Model(**vars(parts), origin=folder.Origin(Path(path).resolve(), parts.fingerprint))
