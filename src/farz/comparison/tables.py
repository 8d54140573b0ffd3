"""A comparison's results as the papers' tables."""

from typing import Any

Table = tuple[str, list[str], list[list[str]]]


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _gap(paired: dict[str, Any] | None) -> str:
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(paired["difference"], *paired["interval"]) if paired else "-"


def tables(found: dict[str, Any]) -> list[Table]:
    """Each table's heading, header and rows."""
    results = found["results"]
    bare = any(row["question_only"] is not None for row in results)
    main = [
        [
            row["recipe"],
            "{:.3f} ({:.3f} to {:.3f})".format(row["macro_f1"], *row["interval"]),
            _gap(row.get("against_best")),
            *(_number(row[key]) for key in ["head", "medium", "tail"] + ["question_only"] * bare),
            _number(row["seconds"], 0),
            _number(row["bytes"] and row["bytes"] / 1e6, 0),
        ]
        for row in results
    ]
    header = (
        ["recipe", "macro-F1", "against the best", "head", "medium", "tail"]
        + ["bare questions"] * bare
        + ["seconds", "MB"]
    )
    made = [(f"Macro-F1 on {found['test_rows']:,} test rows, with 95% intervals", header, main)]
    if steps := found["ablation"]:
        rows = [[f"{step['after']} to {step['recipe']}", _gap(step), _gap(step["tail"])] for step in steps]
        made.append(
            ("HybridMed's ablation, with paired intervals", ["step", "change in macro-F1", "in the tail"], rows)
        )
    for row in results:
        if searches := row["alpha"]:
            grid = list(searches[0]["macro_f1"])
            rows = [[str(one["chosen"]), *(_number(one["macro_f1"][alpha]) for alpha in grid)] for one in searches]
            made.append(
                (
                    f"Test macro-F1 of {row['recipe']} by alpha, the classifier's share",
                    ["chosen on validation", *grid],
                    rows,
                )
            )
    return made


def markdown(found: dict[str, Any]) -> str:
    lines = []
    for heading, header, rows in tables(found):
        lines += [
            f"## {heading}",
            "",
            *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]),
            "",
        ]
    return "\n".join(lines + [f"{name} failed: {error}\n" for name, error in found["failed"].items()])


def figures(found: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """The main table as plain numbers, for a spreadsheet."""
    plain = ["recipe", "macro_f1", "head", "medium", "tail", "question_only", "accuracy", "seconds", "bytes"]
    rows = [
        [*(row[key] for key in plain), *row["interval"], gap["difference"], *gap["interval"]]
        for row in found["results"]
        for gap in [row.get("against_best", {"difference": 0, "interval": [0, 0]})]
    ]
    return [*plain, "low", "high", "difference", "difference_low", "difference_high"], rows
