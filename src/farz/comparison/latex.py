"""The main table of a comparison for a paper. It needs the package booktabs."""

import re
from collections.abc import Iterable

from farz.comparison.results import METHOD, Comparison, RecipeResult

_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_SPECIAL = re.compile(r"[\\~^<>|&%$#_{}\[\]]")


def latex_table(comparison: Comparison) -> str:
    columns = comparison.score_columns
    header = ["Recipe", "Macro-F1", r"95\% interval", *(title[0].upper() + title[1:] for title in columns)]
    rows = [_cells(result, columns.values()) for result in comparison.results]
    caption = [
        comparison.description,
        "A dagger marks a recipe that is significantly below the first.",
        METHOD,
        *comparison.notes,
    ]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{_escaped(' '.join(caption))}}}",
            r"\end{table}",
            "",
        ]
    )


def _cells(result: RecipeResult, keys: Iterable[str]) -> list[str]:
    is_below = result.against_best is not None and result.against_best.is_significant
    return [
        _escaped(result.recipe),
        f"{result.macro_f1:.3f}" + r"$^\dagger$" * is_below,
        "{:.3f}--{:.3f}".format(*result.interval),
        *("--" if result[key] is None else f"{result[key]:.3f}" for key in keys),
    ]


def _escaped(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return _ESCAPES.get(match[0]) or (f"{{{match[0]}}}" if match[0] in "[]" else f"\\{match[0]}")

    return _SPECIAL.sub(escape, " ".join(text.split()))
