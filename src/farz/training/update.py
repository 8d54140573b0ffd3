"""Add cases to a trained model and take them out again, without its training file."""

import copy
import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farz.arrays import Array, index_of, last_index_of, padded_to
from farz.components.base import NOT_A_CASE, Head, HeadData
from farz.components.capabilities import SupportsNearestCases, SupportsNewFeatures, SupportsPartialFit, SupportsUndo
from farz.data.columns import Columns
from farz.data.folds import target_groups
from farz.data.labels import Classes
from farz.data.loading import Data
from farz.data.own_vectors import OwnVectors
from farz.data.plausibility import refuse_sentences
from farz.data.roles import Use
from farz.data.targets import Labelled
from farz.data.texts import Texts
from farz.errors import DataError
from farz.model.case_matching import corrected_by
from farz.model.cases import Cases
from farz.model.ensemble import Branch, check_class_count, checked_head
from farz.model.model import Model
from farz.model.record import UpdateRecord
from farz.training.descriptions import class_name_texts, load_descriptions, with_descriptions
from farz.training.training_data import usable_examples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Lesson:
    """The rows that the members take in, one for each label."""

    texts: Texts
    y: Array
    groups: Array
    cases: Array


def add(
    model: Model, data: Data, columns: Columns | None = None, descriptions: Data = None, *, vectors: OwnVectors = None
) -> Model:
    """A model that also knows these cases and their classes. Only the members with `partial_fit` take them in.

    Args:
        model: A trained model.
        data: The labelled rows. A text that the model has under another label is corrected.
        columns: The names of the columns, where they are not the usual ones.
        descriptions: Keywords for some classes, as a mapping from label to text or as a table.
        vectors: For a model that was trained with your own vectors: those of these rows, or a function.
    """
    given = model.load_rows(data, columns, Use.LEARNING)
    examples, _ = usable_examples(given.with_texts(given.texts.normalised_by(model.normaliser)))
    labelled = Labelled.of(examples.with_texts(model.inputs(examples.texts)), model.classes)
    refuse_sentences(labelled.examples, model.classes.labels)
    is_new = _is_new(labelled, model.cases)
    if not is_new.any():
        if descriptions is not None:
            raise DataError(
                "Descriptions come in with new rows, and there are none. To change them alone, train again."
            )
        return model

    new = Labelled.of(labelled.examples.where(is_new), model.classes)
    texts = new.examples.texts
    # A text that comes again with another label is a correction, so its old case leaves first.
    matches = corrected_by(model.cases, new.examples)
    reduced = without_cases(model.given_vectors(vectors, given.texts), matches.is_case_met, texts)
    added = Cases.of(new.examples, new.targets, added=True)
    cases = reduced.cases + added.with_ids_of(model.cases, matches.case_of_row[new.targets.examples])
    grown = replace(reduced, classes=new.classes, cases=cases, sizes=np.bincount(cases.y, minlength=len(new.classes)))
    class_names = class_name_texts(
        new.classes, load_descriptions(descriptions, new.classes), n_existing=len(model.classes)
    )
    lesson = _Lesson(
        texts=grown.prepared(texts).take(new.targets.examples),
        y=new.targets.y,
        groups=target_groups(new),
        cases=np.arange(len(reduced.cases), len(cases)),
    )
    branches = _taught_branches(grown, lesson, class_names.normalised_by(model.normaliser), len(model.classes))
    grown = replace(grown, training=with_descriptions(grown.training, new.classes, class_names))
    update = UpdateRecord(
        added=len(texts),
        corrected=int((matches.case_of_row >= 0).sum()),
        new_classes=new.classes.labels[len(model.classes) :],
    )
    return updated(
        grown, update, ensemble=replace(model.ensemble, branches=branches), vector_source=model.vector_source
    )


def with_classes_without_rows(model: Model, classes: Classes, class_names: Texts) -> Model:
    """`classes` are the model's and then new ones, each of which is added as if its name were its one row."""
    new = np.arange(len(model.classes), len(classes))
    if not len(new):
        return model
    training = model.training.copy()
    training["data"] = {**training["data"], "classes_without_rows": classes.labels[len(model.classes) :]}
    grown = replace(model, classes=classes, sizes=padded_to(model.sizes, len(classes)), training=training)
    names = grown.attach_vectors(class_names.take(new), optional_rows=np.arange(len(new)))
    lesson = _Lesson(names, y=new, groups=new, cases=np.full(len(new), NOT_A_CASE))
    branches = _taught_branches(grown, lesson, class_names, len(model.classes))
    return replace(grown, ensemble=replace(model.ensemble, branches=branches))


def updated(model: Model, update: UpdateRecord, **changes: Any) -> Model:
    """The model with these changes, and with the update in its record. It is no longer the one that was loaded."""
    training = model.training.copy()
    training["updates"] = [*training.get("updates", []), update]
    return replace(model, training=training, fingerprint=None, recent_traffic=None, **changes)


def _is_new(labelled: Labelled, cases: Cases) -> Array:
    """Whether each example tells the model something. Of a repeated text, only the last counts."""
    keys = labelled.examples.texts.keys
    labels = [set(labelled.classes.positions(example_labels).tolist()) for example_labels in labelled.examples.labels]
    last_rows = last_index_of(keys, keys)
    if n_conflicts := sum(labels[row] != labels[last] for row, last in enumerate(last_rows.tolist())):
        log.warning("Rows that come again with another label, of which the last counts: %d.", n_conflicts)

    labels_in_model = defaultdict(set)
    for case in np.flatnonzero(np.isin(cases.keys, keys)):
        labels_in_model[cases.keys[case]].add(int(cases.y[case]))
    is_known = np.array([labels_in_model[key] == row_labels for key, row_labels in zip(keys, labels, strict=True)])
    if is_known.any():
        log.info("Rows that are already in the model with the same label: %d.", is_known.sum())
    return ~is_known & (last_rows == np.arange(len(keys)))


def _taught_branches(model: Model, lesson: _Lesson, class_names: Texts, n_old_classes: int) -> list[Branch]:
    """`model` already lists the new classes and the new cases."""
    texts, y = lesson.texts, lesson.y
    class_names = model.attach_vectors(class_names, optional_rows=np.arange(len(class_names)))
    new_classes, sizes = np.arange(n_old_classes, len(model.classes)), np.maximum(model.learned_sizes, 1)

    def taught(branch: Branch) -> Branch:
        if not any(isinstance(head, SupportsPartialFit) for head in branch.heads.values()):
            return branch
        representation, n_trained_features = branch.representation, branch.n_trained_features
        if isinstance(representation, SupportsNewFeatures):
            if n_trained_features is None:
                n_trained_features = representation.transform(class_names).n_features
            representation = representation.with_new_features(texts, y, lesson.groups, sizes, class_names)
        learns_names = model.recipe.representations[branch.name].learn_names
        named = new_classes[class_names.has_question[new_classes] & learns_names]
        data = HeadData(
            vectors=representation.transform(texts + class_names.take(named)),
            y=np.r_[y, named],
            cases=np.r_[lesson.cases, np.full(len(named), NOT_A_CASE)],
            classes=model.classes,
            class_names=representation.transform(class_names),
            has_name=class_names.has_question,
            seed=model.training["seed"],
        )
        heads = _changed_heads(branch, SupportsPartialFit, "partial_fit", data)
        one_row = representation.transform(texts.take(np.arange(1)))
        for member, head in heads.items():
            if isinstance(head, SupportsPartialFit):
                check_class_count(member, np.atleast_2d(head.scores(one_row)), len(model.classes))
        return Branch(branch.name, representation, heads, n_trained_features)

    return [taught(branch) for branch in model.ensemble.branches]


def without_cases(model: Model, is_removed: Array, texts: Texts) -> Model:
    """The model without some cases. Those that came through `add` are also unlearned, where `texts` has them whole."""
    if not is_removed.any():
        return model
    cases = model.cases
    new_numbers = np.where(is_removed, NOT_A_CASE, np.cumsum(~is_removed) - 1)
    branches = [
        replace(branch, heads=_changed_heads(branch, SupportsNearestCases, "renumber_cases", new_numbers))
        for branch in _unlearned_branches(model, np.flatnonzero(is_removed & cases.is_added), texts)
    ]
    remaining = cases.take(np.flatnonzero(~is_removed))
    return replace(
        model,
        ensemble=replace(model.ensemble, branches=branches),
        held_out={
            view: rows.take(~np.isin(rows.keys, cases.keys[is_removed])) for view, rows in model.held_out.items()
        },
        cases=remaining,
        sizes=np.bincount(remaining.y, minlength=len(model.classes)),
    )


def _unlearned_branches(model: Model, case_numbers: Array, texts: Texts) -> list[Branch]:
    """Without this, a row that is added, removed and added again would count twice."""
    rows = index_of(model.cases.keys[case_numbers], texts.keys)
    if n_kept := int((rows < 0).sum()):
        log.warning("Added cases that stay in the class profiles, since their whole text was not given: %d.", n_kept)
    case_numbers, texts = case_numbers[rows >= 0], texts.take(rows[rows >= 0])
    if not len(texts):
        return model.ensemble.branches
    no_names = Texts([""] * len(model.classes), [""] * len(model.classes), normaliser=model.normaliser)
    # A case is erased even where its vector is not among those that were given.
    if model.vector_source:
        texts = model.attach_vectors(texts, optional_rows=np.arange(len(texts)))
    texts = model.ensemble.read(texts)
    if model.recipe.takes_own_vectors and (texts.own_vectors is None or not texts.own_vectors.any(axis=1).all()):
        log.warning("The added cases stay in the class profiles of your own vectors. Pass `vectors` to unlearn them.")

    def unlearned(branch: Branch) -> Branch:
        representation = branch.representation
        lacks_vectors = representation.reads_own_vectors and texts.own_vectors is None
        if lacks_vectors or not any(isinstance(head, SupportsUndo) for head in branch.heads.values()):
            return branch
        data = HeadData(
            vectors=representation.transform(texts),
            y=model.cases.y[case_numbers],
            cases=case_numbers,
            classes=model.classes,
            class_names=representation.transform(no_names),
            has_name=no_names.has_question,
            seed=model.training["seed"],
        )
        return replace(branch, heads=_changed_heads(branch, SupportsUndo, "undo_partial_fit", data))

    return [unlearned(branch) for branch in model.ensemble.branches]


def _changed_heads(branch: Branch, capability: Any, method: str, argument: Any) -> dict[str, Head]:
    """Call a method on the heads that have it. Each is copied first, so that the model it came from never changes."""
    heads = dict(branch.heads)
    for member, head in branch.heads.items():
        if isinstance(head, capability):
            heads[member] = checked_head(member, method, getattr(copy.deepcopy(head), method)(argument))
    return heads
