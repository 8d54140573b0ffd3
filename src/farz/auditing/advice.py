"""From findings to the few sentences that matter, and to the recipe for the next run."""

import json
import textwrap
from typing import Any

import tomli_w

from farz.auditing.findings import WEAK_F1
from farz.auditing.slices import ANSWERS_CUT
from farz.model.model import Model
from farz.recipes.settings import Linear, Tuned

_SURE_SUSPECT = 0.9
_FAR_BEHIND = 0.15


def _named(text: object) -> str:
    return f"“\u2068{text}\u2069”"  # isolated, so that an Arabic name keeps its place in an English sentence


def _title(entry: dict[str, Any]) -> str:
    return _named(entry["name"] or entry["label"])


def summary(found: dict[str, Any]) -> list[str]:
    scored, said = found["scores"], []
    if against := found["against"]:
        low, high = against["interval"]
        verdict = "better than" if low > 0 else "worse than" if high < 0 else "not clearly different from"
        said.append(
            f"This model is {verdict} the other: macro-F1 differs by "
            f"{against['difference']:+.3f} ({low:+.3f} to {high:+.3f})."
        )
    if scored["automatic_precision"] is None:
        said.append("No question is decided automatically: all of them go to a person.")
    else:
        said.append(
            f"The model decides {scored['automatic_share']:.0%} of the questions alone and is "
            f"right on {scored['automatic_precision']:.0%} "
            f"of those, against a target of {found['model']['target_precision']:.0%}. The rest go to a person."
        )
    head, tail = (scored["bands"][band]["macro_f1"] for band in ("head", "tail"))
    if head is not None and tail is not None and head - tail > 0.05:
        said.append(f"Rare classes lag: their macro-F1 is {tail:.2f}, against {head:.2f} for the common ones.")
    if weak := found["weak_classes"]:
        costliest = max(weak, key=lambda one: one["rows"])
        said.append(
            f"F1 is under {WEAK_F1:.2f} in {len(weak)} of "
            f"{sum(one['classes'] for one in scored['bands'].values())} classes. "
            f"The largest of them is {_title(costliest)}, trained on {costliest['train_rows']} rows."
        )
    if found["confusions"]:
        worst = found["confusions"][0]
        said.append(
            f"The costliest mix-up sends {worst['share']:.0%} of "
            f"{_named(worst['label'])} to {_named(worst['predicted'])}."
        )
    sliced = {one["slice"]: one for one in found["slices"] if one["rows"] >= 30}
    if bare := sliced.pop(ANSWERS_CUT, None):
        said.append(
            "These scores use the doctors' answers. On the questions alone, as a platform first "
            f"sees them, macro-F1 is {bare['macro_f1']:.2f}."
        )
    weaker = [one for one in sliced.values() if one["accuracy_interval"][1] < (one["accuracy_elsewhere"] or 0)]
    if weaker:
        one = max(weaker, key=lambda one: one["accuracy_elsewhere"] - one["accuracy"])
        said.append(
            f"The weakest kind of text is “{one['slice']}”: {one['accuracy']:.0%} right, "
            f"against {one['accuracy_elsewhere']:.0%} otherwise."
        )
    if sure := sum(one["suggested_probability"] >= _SURE_SUSPECT for one in found["suspected_labels"]):
        said.append(
            "Labels worth a second look, where the model is at least "
            f"{_SURE_SUSPECT:.0%} sure of another class: {sure}."
        )
    return said


def changes(model: Model, found: dict[str, Any]) -> list[dict[str, Any]]:
    """Settings to try next, each with its reason."""
    recipe, scored = model.recipe, found["scores"]
    proposed: dict[str, tuple[Any, str]] = {}
    known = [one for one in scored["per_class"] if one["rows"] and one["train_rows"]]
    bar = WEAK_F1 if found["weak_classes"] else scored["macro_f1"] - _FAR_BEHIND
    weak = [one["label"] for one in sorted(known, key=lambda one: one["f1"]) if one["f1"] < bar]
    if weak and recipe.has_setting("oversample_classes"):
        proposed["oversample_classes"] = weak, f"These classes have an F1 under {bar:.2f}, so their rows count more."
    tail = [one for one in known if one["band"] == "tail"]
    shy = bool(tail) and sum(one["precision"] - one["recall"] for one in tail) / len(tail) > 0.05
    for name, member in recipe.members.items():
        if shy and isinstance(member, Linear) and member.balance < 1:
            proposed[f"members.{name}.balance"] = (
                1.0,
                "Rare classes are missed more often than they are wrongly given, so weight them up fully.",
            )
    truncated = next((one["rows"] / scored["rows"] for one in found["slices"] if one["slice"] == "Truncated"), 0)
    for name, part in recipe.encoders.items():
        key = f"representations.{name}"
        if truncated > 0.1 and part.max_tokens < 512:
            proposed[f"{key}.max_tokens"] = (
                min(512, 2 * part.max_tokens),
                f"{truncated:.0%} of the texts are cut off at {part.max_tokens} tokens.",
            )
        if not isinstance(part, Tuned):
            continue
        if shy and part.loss in ("cross-entropy", "focal"):
            proposed[f"{key}.loss"] = (
                "class-balanced-focal",
                "Rare classes are missed more often than they are wrongly given.",
            )
        runs = [
            [epoch["validation_macro_f1"] for epoch in one["epochs"]]
            for one in found["history"]
            if one["representation"] == name
        ]
        if (curve := runs[0]) and curve[0] is not None:
            best = curve.index(max(curve)) + 1
            if best == part.epochs:
                proposed[f"{key}.epochs"] = (
                    part.epochs + max(2, part.epochs // 2),
                    "The last epoch was the best, so training may have stopped early.",
                )
            elif best + 2 < part.epochs:
                proposed[f"{key}.epochs"] = best + 1, f"Validation macro-F1 peaked at epoch {best}."
    return [{"key": key, "value": value, "reason": reason} for key, (value, reason) in proposed.items()]


def next_recipe(model: Model, found: dict[str, Any]) -> str:
    """A recipe file: the proposed changes first, then the whole recipe that they apply to."""

    def comment(text: str) -> list[str]:
        return [f"# {line}" for line in textwrap.wrap(text, 110)]

    table = model.recipe.to_dict()
    top = {"name": table.pop("name").removesuffix("-next") + "-next", "description": table.pop("description")}
    lines = comment("The next run to try. Edit it, then run: farz train DATA --recipe THIS_FILE --out NEW_MODEL")
    if found["coverage"]["unseen"]:
        lines += comment(
            "These changes were chosen on the audited file, so do not report the new model's score on that file."
        )
    if not model.recipe.encoders:
        lines += comment("A pretrained encoder may help more than any setting here: try --recipe best.")
    lines += [tomli_w.dumps(top), "[set]"]
    for change in found["next_run"]:
        lines += [
            *comment(change["reason"]),
            f"{json.dumps(change['key'])} = {json.dumps(change['value'], ensure_ascii=False)}",
        ]
    if not found["next_run"]:
        lines += comment("The audit found no setting to change.")
    return "\n".join([*lines, "", tomli_w.dumps(table)])
