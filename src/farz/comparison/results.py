"""What `compare` returns, and its tables as the papers print them."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from farz.metrics.scores import PairedDifference
from farz.results import OMIT_IF_NONE, Record, Table, Tabular


class AlphaSearch(TypedDict):
    chosen: float
    """The alpha in use, which was chosen on validation rows."""
    macro_f1: dict[str, float]
    """Test macro-F1 along the grid, for the record."""


@dataclass(frozen=True)
class RecipeResult(Record):
    """One recipe, or one outside system. Its scores are means over the seeds."""

    recipe: str
    macro_f1: float
    interval: list[float]
    by_seed: list[float]
    head: float | None
    medium: float | None
    tail: float | None
    question_only: float | None
    accuracy: float
    seconds: float | None
    bytes: int | None
    alpha: list[AlphaSearch]
    against_best: PairedDifference | None = field(default=None, metadata=OMIT_IF_NONE)


@dataclass(frozen=True)
class AblationStep(PairedDifference):
    recipe: str
    after: str
    tail: PairedDifference | None


@dataclass(frozen=True)
class Comparison(Tabular, Record):
    train_rows: int
    test_rows: int
    tail_rows: int
    classes: dict[str, int]
    """How many of the test rows' classes are in each band."""
    results: list[RecipeResult]
    """The best first."""
    failed: dict[str, str]
    """For each recipe that has no result, why."""
    ablation: list[AblationStep]

    def main_rows(self) -> list[dict[str, Any]]:
        """The main table as plain numbers, for a spreadsheet."""
        plain = ["recipe", "macro_f1", "head", "medium", "tail", "question_only", "accuracy", "seconds", "bytes"]
        rows = []
        for result in self.results:
            gap = result.against_best or PairedDifference(0, [0, 0], 1)
            bounds = {"low": result.interval[0], "high": result.interval[1], "difference": gap.difference}
            bounds |= {"difference_low": gap.interval[0], "difference_high": gap.interval[1]}
            rows.append({key: result[key] for key in plain} | bounds)
        return rows

    def tables(self) -> list[Table]:
        tables = [self._main_table()]
        if self.ablation:
            steps = [[f"{step.after} to {step.recipe}", _gap(step), _gap(step.tail)] for step in self.ablation]
            header = ["step", "change in macro-F1", "in the tail"]
            tables.append(Table("HybridMed's ablation, with paired intervals", header, steps))
        tables += [_alpha_table(result) for result in self.results if result.alpha]
        if self.failed:
            tables.append(Table("Recipes without a result", ["recipe", "why"], list(self.failed.items())))
        return tables

    def _main_table(self) -> Table:
        score_columns = {"head": "head", "medium": "medium", "tail": "tail"}
        if any(result.question_only is not None for result in self.results):
            score_columns["bare questions"] = "question_only"
        rows = [
            [
                result.recipe,
                "{:.3f} ({:.3f} to {:.3f})".format(result.macro_f1, *result.interval),
                _gap(result.against_best),
                *(_number(result[key]) for key in score_columns.values()),
                _number(result.seconds, 0),
                _number(result.bytes and result.bytes / 1e6, 0),
            ]
            for result in self.results
        ]
        header = ["recipe", "macro-F1", "against the best", *score_columns, "seconds", "MB"]
        return Table(f"Macro-F1 on {self.test_rows:,} test rows, with 95% intervals", header, rows)


def _alpha_table(result: RecipeResult) -> Table:
    grid = list(result.alpha[0]["macro_f1"])
    rows = [[str(search["chosen"]), *(_number(search["macro_f1"][alpha]) for alpha in grid)] for search in result.alpha]
    title = f"Test macro-F1 of {result.recipe} by alpha, the classifier's share"
    return Table(title, ["chosen on validation", *grid], rows)


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _gap(paired: PairedDifference | None) -> str:
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(paired.difference, *paired.interval) if paired else "-"
