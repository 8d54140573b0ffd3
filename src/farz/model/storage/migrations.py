"""Open a folder of an older format as if it were of the current one. This is the only place that knows older formats.

A migration rewrites the JSON in memory. The folder itself changes only when the model is saved again.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from farz.arrays import Array

Json = dict[str, Any]

_RECORDS_1_TO_2: dict[str, tuple[str, dict[str, str]]] = {
    "classes": ("classes", {}),
    "view": ("view", {"newcomers": "added_class_blend", "trained_sizes": "trained_class_sizes"}),
    "learned": (
        "learned_blend",
        {
            "weights": "member_weights",
            "typical_size": "typical_log_size",
            "offsets": "class_offsets",
            "consensus": "cross_class",
        },
    ),
    "consensus": ("cross_class", {"usual": "class_means", "related": "class_correlations"}),
    "mix": ("mixed_blend", {"weights": "member_weights"}),
    "stack": ("stacked_blend", {}),
    "calibration": (
        "calibration",
        {
            "scale": "temperature_scaling",
            "familiarity": "guard",
            "evidence": "calibration_set",
            "trusted": "calibrated_classes",
        },
    ),
    "scale": (
        "temperature_scaling",
        {"sharpness": "inverse_temperature", "offsets": "class_offsets", "by_probability": "predicts_likeliest"},
    ),
    "familiarity": ("guard", {"centre": "feature_means", "weights": "feature_weights", "floor": "threshold"}),
    "evidence": (
        "calibration_set",
        {"right": "correct", "weights": "row_weights", "needed": "conformity_scores", "tail": "in_tail"},
    ),
    "cases": (
        "cases",
        {"keys": "text_hashes", "question_keys": "question_hashes", "y": "classes", "packed_ids": "ids_json"},
    ),
    "held-out": (
        "held_out",
        {
            "keys": "text_hashes",
            "y": "classes",
            "signals": "out_of_scope_features",
            "without_retrieval": "predicted_without_retrieval",
        },
    ),
}
"""Each type of format 1: its name in format 2, and those of its fields that were renamed."""
_REPRESENTATION_STATE_1_TO_2 = {
    "keys": "feature_hashes",
    "weights": "feature_weights",
    "centre": "mean",
    "layer": "classification_layer",
}
_HEAD_STATE_1_TO_2 = {
    "sums": "class_sums",
    "stored": "vectors",
    "y": "classes",
    "cases": "case_numbers",
    "classes": "n_classes",
    "trees": "xgboost_ubjson",
    "hidden": "hidden_layer",
    "output": "output_layer",
    "means": "class_means",
}


def upgrade_manifest(manifest: Json, read_structure: Callable[[], Json]) -> Json:
    """It keeps its `farz_format`, which tells `upgrade_structure` where to start."""
    if manifest["farz_format"] == 1:
        for settings in manifest["recipe"]["representations"].values():
            if settings["kind"] == "ngrams" and settings["shortest"] > settings["longest"]:
                settings["longest"] = 0  # both mean that there are no character n-grams
        manifest["packages"] = {}
        manifest["recipe"]["policy"] = _policy_of_format_1(read_structure(), manifest["priors"])
    return manifest


def _policy_of_format_1(structure: Json, priors: Json) -> Json:
    """It lay in the structure, and the priors only in the record of the training."""
    policy, labels = structure["policy"]["fields"], map(str, structure["classes"]["fields"]["labels"])
    rules = policy["rules"]["fields"]
    return {
        "precision": policy["precision"],
        "coverage": policy["coverage"],
        "priors": dict(zip(labels, priors["shares"], strict=False)) if priors["kind"] == "stated" else priors["kind"],
        "rules": rules | {"departments": rules["departments"]["table"]},
    }


def upgrade_structure(structure: Json, manifest: Json, arrays: dict[str, Array]) -> Json:
    """It may add to the arrays."""
    if manifest["farz_format"] == 1:
        structure = _structure_1_to_2(structure, manifest["recipe"], arrays)
        arrays["prior_shares"] = np.array(manifest["priors"]["shares"])
        for view in structure["views"]["table"].values():
            view["fields"]["calibration"]["fields"]["expected_shares"] = {"array": "prior_shares"}
        _add_ids_of_format_1(structure, manifest["data"], arrays)
    return structure


def _add_ids_of_format_1(structure: Json, data: Json, arrays: dict[str, Array]) -> None:
    """It kept no groups, did not say which ids were only row numbers, and knew its dev rows by their hashes alone."""
    cases = structure["cases"]["fields"]
    ids, is_added = json.loads(arrays[cases["ids_json"]["array"]].tobytes()), arrays[cases["added"]["array"]]
    is_integer, n_rows = (
        np.array([isinstance(id, int) for id in ids], bool),
        data["rows"] + sum(data["skipped"].values()),
    )
    are_row_numbers = all(
        isinstance(id, int) and id < n_rows for id, added in zip(ids, is_added, strict=True) if not added
    )

    def stored(name: str, values: Array) -> Json:
        arrays[name] = values
        return {"array": name}

    cases["own_id"] = stored("own_id", ~(is_integer & are_row_numbers))
    cases["hashes_without_context"] = cases["text_hashes"]
    cases["group_hashes"] = stored("group_hashes", np.zeros(len(ids), np.uint64))
    views = [view["fields"] for view in structure["held_out"]["table"].values()]
    keys, y = (np.concatenate([arrays[view[name]["array"]] for view in views]) for name in ("text_hashes", "classes"))
    keys, first = np.unique(keys, return_index=True)
    is_dev = ~np.isin(keys, arrays[cases["text_hashes"]["array"]])
    keys, y, n_dev = keys[is_dev], y[first][is_dev], int(is_dev.sum())
    dev = {
        "text_hashes": keys,
        "question_hashes": keys,
        "hashes_without_context": keys,
        "classes": y,
        "added": np.zeros(n_dev, bool),
        "ids_json": np.frombuffer(json.dumps([None] * n_dev).encode(), np.uint8),
        "own_id": np.zeros(n_dev, bool),
        "group_hashes": np.zeros(n_dev, np.uint64),
    }
    structure["dev_cases"] = {"record": "cases", "fields": {name: stored(f"dev_{name}", dev[name]) for name in dev}}


def _structure_1_to_2(old: Json, recipe: Json, arrays: Mapping[str, Array]) -> Json:
    return {name: _value_1_to_2(old[name]) for name in ("classes", "views", "cases", "held_out")} | {
        "class_sizes": old["sizes"],
        "normaliser": 1,
        "context_columns": [],
        "opinion_trust": None,
        "guard_inputs": _guard_inputs_of_format_1(old["branches"], recipe),
        "branches": [_branch_1_to_2(number, branch, recipe, arrays) for number, branch in enumerate(old["branches"])],
    }


def _value_1_to_2(value: Any) -> Any:
    match value:
        case {"table": table}:
            return {"table": {key: _value_1_to_2(item) for key, item in table.items()}}
        case {"type": old_name, "fields": fields}:
            name, new_field_names = _RECORDS_1_TO_2[old_name]
            return {"record": name, "fields": _renamed(fields, new_field_names)}
    return value


def _renamed(fields: Json, new_names: Mapping[str, str]) -> Json:
    return {new_names.get(name, name): _value_1_to_2(value) for name, value in fields.items()}


def _branch_1_to_2(number: int, branch: Json, recipe: Json, arrays: Mapping[str, Array]) -> Json:
    representation = _renamed(branch["representation"], _REPRESENTATION_STATE_1_TO_2)
    trained_features = None
    if "runtime" in branch:
        folder = {"folder": f"encoder-{number}"}
        representation |= {"runtime": branch["runtime"], "uses_template": branch["templated"], "encoder": folder}
    else:
        # Only the linear head could not grow, so its weights tell how many features there were before any `add`.
        n_features = len(arrays[representation["feature_hashes"]["array"]])
        for member, head in branch["heads"].items():
            if recipe["members"][member]["head"] == "linear" and len(arrays[head["weights"]["array"]]) < n_features:
                trained_features = len(arrays[head["weights"]["array"]])
    return {
        "name": branch["name"],
        "trained_features": trained_features,
        "representation": {"table": representation},
        "heads": {member: {"table": _renamed(head, _HEAD_STATE_1_TO_2)} for member, head in branch["heads"].items()},
    }


def _guard_inputs_of_format_1(branches: list[Json], recipe: Json) -> list[Json]:
    """Its three features came from the last n-gram branch that had a `neighbours` member, and from the first such."""
    representation, member = next(
        (branch["name"], member)
        for branch in reversed(branches)
        for member in branch["heads"]
        if "runtime" not in branch and recipe["members"][member]["head"] == "neighbours"
    )
    features = [("known_words", None, 2.0, 0.0), ("known_pairs", None, 1.0, 0.0), ("nearest_case", member, 1.0, 0.3)]
    return [
        {
            "record": "guard_input",
            "fields": {
                "feature": feature,
                "representation": representation,
                "member": measured_by,
                "weight": weight,
                "value_if_unknown": value_if_unknown,
            },
        }
        for feature, measured_by, weight, value_if_unknown in features
    ]
