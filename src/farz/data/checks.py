"""What is in a file and what is wrong with it. Rows are named by id and never quoted."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from farz.data.examples import Dataset
from farz.data.labels import Classes, near_identical
from farz.metrics.scores import BANDS, bands


def check(data: Dataset, test: Dataset | None = None) -> dict[str, Any]:
    rows, skipped = data.usable()
    classes = Classes([], []).extended(rows.labels, rows.names)
    y = classes.positions(rows.labels)
    sizes = np.bincount(y)
    band = bands(sizes)
    same: defaultdict[int, list[int]] = defaultdict(list)
    for row, key in enumerate(np.where(rows.texts.has_question, rows.texts.question_keys, rows.texts.keys).tolist()):
        same[key].append(row)
    repeats = [
        {"ids": [rows.ids[row] for row in group], "labels": [classes.labels[at] for at in sorted(set(y[group]))]}
        for group in same.values()
        if len(group) > 1
    ]
    found = {
        "rows": len(data),
        "usable_rows": len(rows),
        "rows_without_text": skipped["without_text"],
        "rows_without_label": skipped["without_label"],
        "answered_share": float(rows.texts.has_answer.mean()),
        "median_words": int(np.median(rows.texts.word_counts)),
        "bands": {
            name: {"classes": int((band == name).sum()), "rows": int(sizes[band == name].sum())} for name in BANDS
        },
        "classes": [
            {"label": classes.labels[at], "name": classes.names[at], "rows": int(sizes[at]), "band": str(band[at])}
            for at in np.argsort(-sizes, kind="stable")
        ],
        "repeated_rows": sum(len(group["ids"]) - 1 for group in repeats),
        "repeats": repeats,
        "conflicts": [group for group in repeats if len(group["labels"]) > 1],
        "similar_labels": near_identical(classes.labels),
        "repeated_ids": [id for id, count in Counter(data.ids).items() if count > 1 and id is not None],
    }
    if test is not None:
        shared = np.isin(test.texts.question_keys, rows.texts.question_keys) & test.texts.has_question
        found["test"] = {
            "rows": len(test),
            "overlap": int(shared.sum()),
            "ids": [test.ids[row] for row in np.flatnonzero(shared)],
        }
    return found
