"""The main table of a comparison for a paper. It needs the package booktabs."""

import re

from farz.comparison.results import Comparison, RecipeResult
from farz.metrics.scores import BANDS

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
    has_seeds = len(comparison.seeds) > 1
    header = ["Recipe", "Macro-F1", r"95\% interval", *(["SD"] * has_seeds), *map(str.capitalize, BANDS)]
    rows = [_cells(result, has_seeds) for result in comparison.results]
    caption = [
        comparison.description,
        "A dagger marks a recipe that is significantly below the first.",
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


def _cells(result: RecipeResult, has_seeds: bool) -> list[str]:
    is_below = result.against_best is not None and result.against_best.is_significant
    others = [*([result.seed_deviation] * has_seeds), result.head, result.medium, result.tail]
    return [
        _escaped(result.recipe),
        f"{result.macro_f1:.3f}" + r"$^\dagger$" * is_below,
        "{:.3f}--{:.3f}".format(*result.interval),
        *("--" if value is None else f"{value:.3f}" for value in others),
    ]


def _escaped(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return _ESCAPES.get(match[0]) or (f"{{{match[0]}}}" if match[0] in "[]" else f"\\{match[0]}")

    return _SPECIAL.sub(escape, " ".join(text.split()))
