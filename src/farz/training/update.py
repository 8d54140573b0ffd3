"""Change a trained model without its training file: add cases, remove them, or calibrate it anew."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from farz.arrays import Array, find
from farz.components.heads.base import Examples, Growable
from farz.components.heads.neighbours import Memory
from farz.components.representations.ngram_counts import Counts
from farz.components.representations.ngrams import Vocabulary
from farz.data import folds
from farz.data.columns import Columns
from farz.data.examples import read
from farz.data.labels import near_identical
from farz.data.texts import Texts
from farz.errors import DataError
from farz.evaluation.evaluate import headline, labelled_rows
from farz.model.blend import widened
from farz.model.calibration import FEWEST_DECIDED
from farz.model.model import Model
from farz.model.parts import ANSWERED, QUESTION, Branch, Cases
from farz.training import calibrate as calibrating
from farz.training.descriptions import class_names
from farz.training.priors import ClassMix
from farz.training.split import usable_rows
from farz.training.train import Pathish

log = logging.getLogger(__name__)
ROWS_TO_TRUST = 10
"""A class that was not calibrated in training leaves review once a calibration sample has this many of its rows."""


def _changed(model: Model, update: dict[str, Any], **parts: Any) -> Model:
    training = model.training | {"updates": [*model.training.get("updates", []), update]}
    return replace(model, training=training, fingerprint=None, **parts)


def add(
    model: Model, data: Any, columns: Columns | None = None, descriptions: Pathish | Mapping[Any, str] | None = None
) -> Model:
    """A model that also knows these cases and their classes. Only the members that can grow take them in."""
    rows, _ = usable_rows(read(data, columns))
    classes = model.classes.extended(rows.labels, rows.names)
    for alike in near_identical(classes.labels):
        if classes.positions(map(str, alike)).max() >= len(model.classes):
            raise DataError(
                f"These labels look like one class: {alike}. Spell it as the model "
                "does, or give the new class another name."
            )
    texts, y, old = model.usable_part(rows.texts), classes.positions(rows.labels), model.cases
    last = len(y) - 1 - find(texts.keys, texts.keys[::-1])
    if conflicts := int((y != y[last]).sum()):
        log.warning("%d rows are repeated further down with another label. The last label counts.", conflicts)
    latest = find(texts.keys, old.keys[::-1])
    known = (latest >= 0) & (np.append(old.y[::-1], -1)[latest] == y)
    fresh = np.flatnonzero(~known & (last == np.arange(len(y))))
    if known.any():
        log.info("%d rows are already in the model with the same label.", known.sum())
    if not len(fresh):
        if descriptions:
            raise DataError(
                "Descriptions come in with new rows, and there are none. To change them alone, train again."
            )
        return model
    classes = model.classes.extended(*([column[row] for row in fresh] for column in (rows.labels, rows.names)))
    y = classes.positions(rows.labels)
    rows, texts, y = rows.take(fresh), texts.take(fresh), y[fresh]
    # A case that comes again with another label is a correction: the old one leaves the memory.
    model = _without(model, np.isin(old.keys, texts.keys))
    old, sizes = model.cases, widened(model.sizes, len(classes)) + np.bincount(y, minlength=len(classes))
    names, owners = class_names(classes, descriptions, len(model.classes)), folds.bundles(texts, rows.groups)
    numbers, new_classes = len(old.keys) + np.arange(len(y)), np.arange(len(model.classes), len(classes))

    def grown(branch: Branch) -> Branch:
        made = branch.representation
        if not any(isinstance(head, Growable) for head in branch.heads.values()):
            return branch
        if isinstance(made, Vocabulary):
            made = made.extended(Counts.of(texts, made.settings), y, sizes, owners, Counts.of(names, made.settings))
        named = new_classes[names.has_question[new_classes] & made.settings.learn_names]
        examples = Examples(
            made.vectors(texts + names.take(named)),
            np.r_[y, named],
            np.r_[numbers, np.full(len(named), -1)],
            made.vectors(names),
            model.training["seed"],
        )
        heads = {
            name: head.grown(examples) if isinstance(head, Growable) else head for name, head in branch.heads.items()
        }
        return Branch(branch.name, made, heads)

    cases = Cases(
        np.r_[old.keys, texts.keys],
        np.r_[old.question_keys, texts.question_keys],
        np.r_[old.y, y],
        np.r_[old.added, np.ones(len(y), bool)],
        Cases.pack(old.ids + rows.ids),
    )
    update = {"added": len(y), "new_classes": classes.labels[len(model.classes) :]}
    branches = [grown(branch) for branch in model.branches]
    return _changed(model, update, classes=classes, sizes=sizes, cases=cases, branches=branches)


def remove(model: Model, data: Any, columns: Columns | None = None) -> Model:
    """A model without these cases in its retrieval memory. A question without an answer matches it with any answer."""
    rows = read(data, columns, labelled=False)
    texts, cases = model.usable_part(rows.texts), model.cases
    texts = texts.take(np.flatnonzero(texts.word_counts))
    asked = texts.question_keys[texts.has_question]
    # A bare question's key is its question's, so it meets its answered copy whichever side it is on.
    gone = np.isin(cases.keys, np.r_[texts.keys, asked]) | np.isin(cases.question_keys, texts.keys)
    if not gone.any():
        raise DataError(
            f"No text in {rows.source} is in this model. Cases are found by their text, so give it as it was trained."
        )
    missing = ~(np.isin(texts.keys, np.r_[cases.keys, cases.question_keys]) | np.isin(texts.question_keys, cases.keys))
    return _changed(_without(model, gone), {"removed": int(gone.sum()), "not_found": int(missing.sum())})


def _without(model: Model, gone: Array) -> Model:
    cases, kept = model.cases, np.flatnonzero(~gone)
    renumbered = np.where(gone, -1, np.cumsum(~gone) - 1)
    branches = [
        replace(
            branch,
            heads={
                name: head.renumbered(renumbered) if isinstance(head, Memory) else head
                for name, head in branch.heads.items()
            },
        )
        for branch in model.branches
    ]
    held_out = {view: held.take(~np.isin(held.keys, cases.keys[gone])) for view, held in model.held_out.items()}
    ids = Cases.pack([cases.ids[at] for at in kept.tolist()])
    left = Cases(cases.keys[kept], cases.question_keys[kept], cases.y[kept], cases.added[kept], ids)
    return replace(model, branches=branches, held_out=held_out, cases=left)


def calibrate(model: Model, data: Any, columns: Columns | None = None) -> Model:
    """A model whose confidence, review and candidates fit this labelled sample of real traffic.

    Answered texts refit both views; bare questions refit theirs alone. The members and the blend stay as they are.
    """
    rows, classes, y = labelled_rows(model, usable_rows(read(data, columns))[0])
    texts = model.usable_part(rows.texts)
    seen = np.isin(texts.question_keys, model.cases.question_keys) & texts.has_question
    if any("removed" in update for update in model.training.get("updates", [])):
        log.warning("The model cannot recognise the rows that were removed from it. Keep them out of this sample.")
    if seen.any():
        log.info("Left out %d rows that the model learned from: it is too sure of those.", seen.sum())
    if len(classes) > len(model.classes):
        strangers = classes.labels[len(model.classes) :]
        raise DataError(
            f"{rows.source} has classes that the model lacks: {strangers[:5]}. Correct their spelling, "
            "or take them in with `farz add` and calibrate on other rows."
        )
    subsets = {ANSWERED: texts.has_answer & ~seen, QUESTION: texts.has_question & ~seen}
    views, summary = dict(model.views), {}
    for name, view in model.views.items():
        at = np.flatnonzero(subsets[name])
        keys = texts.keys if name == ANSWERED else texts.question_keys
        at = at[np.sort(np.unique(keys[at], return_index=True)[1])]  # a repeat is no further evidence
        if len(at) < FEWEST_DECIDED:
            log.info("The %s view keeps its calibration: the sample has %d rows for it.", name, len(at))
            continue
        logits, signals = _read(model, texts.take(at, bare=name == QUESTION))
        before = view.calibration
        trusted = widened(before.trusted, len(classes)) | (np.bincount(y[at], minlength=len(classes)) >= ROWS_TO_TRUST)
        # The sample is the traffic, so its rows count as they are.
        mix = ClassMix.of("train", classes, model.sizes)
        after = calibrating.fit(
            logits, signals, y[at], mix, trusted, False, 0, before.scale if before.scale.by_probability else None
        )
        views[name] = replace(view, calibration=after)
        summary[name] = headline(y[at], after.decide(logits, signals, model.sizes, model.policy))
    if not summary:
        raise DataError(
            f"{rows.source} has {len(set(texts.keys[~seen]))} different rows that the model has not "
            "learned from; calibration needs at least "
            f"{FEWEST_DECIDED}, and a few hundred to be of use. To change only the target, leave the file out."
        )
    return _changed(model, {"calibrated": summary}, views=views)


def _read(model: Model, texts: Texts) -> tuple[Array, Array]:
    readings = [model.read(batch) for _, batch in texts.batches()]
    return np.vstack([one.logits for one in readings]), np.vstack([one.signals for one in readings])
