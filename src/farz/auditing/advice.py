"""From findings to the recipe for the next run.

A proposal goes to whichever parts of the recipe have the setting, whatever their type.
"""

import json
import textwrap
from collections.abc import Iterator

from farz.auditing.anonymity import QUESTIONS_OF_A_TRUE_CLASS, is_hidden
from farz.auditing.results import WEAK_F1, Audit, Findings, ProposedChange
from farz.auditing.slices import TRUNCATED
from farz.recipes import Recipe, to_toml

_FAR_BEHIND = 0.15
"""Where no class is weak, those that are this far under the macro-F1 are helped instead."""
_RECALL_GAP = 0.05
"""Rare classes count as missed too often once their mean precision is this far above their recall."""
_TRUNCATED_SHARE, _TOKEN_LIMIT = 0.1, 512
"""Longer inputs are proposed once this share of the texts is cut, up to what BERT can read."""
_SPARE_EPOCHS = 2
_COMMENT_WIDTH = 110


def propose_changes(recipe: Recipe, findings: Findings, other: Recipe | None) -> list[ProposedChange]:
    """Nothing is proposed that the recipe already has, or that it was just compared on without a gain."""
    changes = [*_for_weak_classes(recipe, findings), *_for_long_texts(recipe, findings), *_for_epochs(recipe, findings)]
    changes = [change for change in changes if any(value != change.value for value in recipe.values_of(change.key))]
    if (
        other is None
        or findings.against is None
        or (findings.against.is_significant and findings.against.difference > 0)
    ):
        return changes
    return [change for change in changes if other.values_of(change.key) in ([], recipe.values_of(change.key))]


def _for_weak_classes(recipe: Recipe, findings: Findings) -> Iterator[ProposedChange]:
    scored = [
        score
        for score in findings.scores.per_class
        if score.rows and score.train_rows >= QUESTIONS_OF_A_TRUE_CLASS and not is_hidden(score.label)
    ]
    limit = WEAK_F1 if findings.weak_classes else findings.scores.macro_f1 - _FAR_BEHIND
    weak = [score.label for score in sorted(scored, key=lambda score: score.f1 or 0) if (score.f1 or 0) < limit]
    if any(not set(weak) <= set(already) for already in recipe.values_of("oversample_classes")):
        reason = f"These classes have an F1 under {limit:.2f}, so their rows count more."
        yield ProposedChange("oversample_classes", weak, reason)

    gaps = [score.precision - (score.recall or 0) for score in scored if score.band == "tail"]
    if not gaps or sum(gaps) / len(gaps) <= _RECALL_GAP:
        return
    reason = "Rare classes are missed more often than they are wrongly given"
    for name, member in recipe.members.items():
        balance = getattr(member, "balance", None)
        if isinstance(balance, float) and balance < 1:
            yield ProposedChange(f"members.{name}.balance", 1.0, f"{reason}, so weight them up fully.")
    for name, settings in recipe.finetuned.items():
        if getattr(settings, "loss", None) in ("cross-entropy", "focal"):
            yield ProposedChange(f"representations.{name}.loss", "class-balanced-focal", f"{reason}.")


def _for_long_texts(recipe: Recipe, findings: Findings) -> Iterator[ProposedChange]:
    share = sum(entry.rows for entry in findings.slices if entry.slice == TRUNCATED) / findings.scores.rows
    for name, settings in recipe.encoders.items():
        if share > _TRUNCATED_SHARE and (max_tokens := getattr(settings, "max_tokens", _TOKEN_LIMIT)) < _TOKEN_LIMIT:
            reason = f"{share:.0%} of the texts are cut off at {max_tokens} tokens."
            yield ProposedChange(f"representations.{name}.max_tokens", min(_TOKEN_LIMIT, 2 * max_tokens), reason)


def _for_epochs(recipe: Recipe, findings: Findings) -> Iterator[ProposedChange]:
    for name, settings in recipe.finetuned.items():
        first_run = next(run for run in findings.history if run["representation"] == name)
        curve = [score for epoch in first_run["epochs"] if (score := epoch["validation_macro_f1"]) is not None]
        if not curve:
            continue
        key, best_epoch = f"representations.{name}.epochs", curve.index(max(curve)) + 1
        if best_epoch == settings.epochs:
            more = settings.epochs + max(_SPARE_EPOCHS, settings.epochs // 2)
            yield ProposedChange(key, more, "The last epoch was the best, so training may have stopped early.")
        elif best_epoch + _SPARE_EPOCHS < settings.epochs:
            yield ProposedChange(key, best_epoch + 1, f"Validation macro-F1 peaked at epoch {best_epoch}.")


def next_recipe_text(recipe: Recipe, audit: Audit) -> str:
    """A recipe file: the proposed changes first, then the whole recipe that they apply to."""

    def comment(text: str) -> list[str]:
        return [f"# {line}" for line in textwrap.wrap(text, _COMMENT_WIDTH)]

    table = recipe.to_dict()
    top = {"name": table.pop("name").removesuffix("-next") + "-next", "description": table.pop("description")}
    lines = comment("The next run to try. Edit it, then run: farz train DATA --recipe THIS_FILE --out NEW_MODEL")
    if audit.coverage.unseen:
        lines += comment(
            "These changes were chosen on the audited file, so do not report the new model's score on that file."
        )
    if not recipe.encoders:
        lines += comment("A pretrained encoder may help more than any setting here: try --recipe best.")
    lines += [to_toml(top), "[set]"]
    for change in audit.next_run:
        lines += [*comment(change.reason), f"{json.dumps(change.key)} = {json.dumps(change.value, ensure_ascii=False)}"]
    if not audit.next_run:
        lines += comment("The audit found no setting to change.")
    return "\n".join([*lines, "", to_toml(table)])
