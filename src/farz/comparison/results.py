"""What `compare` returns, and its tables as the papers print them."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from farz.metrics.scores import PairedDifference
from farz.results import OMIT_IF_NONE, Record, Table, Tabular
from farz.wording import counted, p_value

METHOD = "Differences are tested by approximate randomisation, with Bonferroni's correction for all the pairs."


class AlphaSearch(TypedDict):
    chosen: float
    """The alpha that most test rows get. Answered texts and bare questions each choose one on validation rows."""
    macro_f1: dict[str, float]
    """Test macro-F1 along the grid, for the record."""


@dataclass(frozen=True)
class ClassResult(Record):
    class_: str | None
    """None for a class that the training rows lack."""
    train_rows: int
    f1: float


@dataclass(frozen=True)
class RecipeResult(Record):
    """One recipe, or one outside system. Its scores are means over the seeds."""

    recipe: str
    macro_f1: float
    interval: list[float]
    by_seed: list[float]
    seed_deviation: float | None
    """The standard deviation of those, if there are several."""
    without_overlap: float | None
    """Where some test rows are also training rows: macro-F1 on the others."""
    head: float | None
    medium: float | None
    tail: float | None
    by_class: list[ClassResult]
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
    train_source: str
    test_source: str | None
    """None where the test rows were set aside from the training table."""
    seeds: list[int]
    overlap_rows: int
    notes: list[str]
    """Which rows were left out, were not answered or flatter the recipes."""

    @property
    def description(self) -> str:
        test = f"of {self.test_source}" if self.test_source else "that were set aside from it"
        listed = ", ".join(map(str, self.seeds))
        seeds = f"Scores are means over the seeds {listed}, and the intervals and tests cover their spread."
        if len(self.seeds) == 1:
            seeds = f"The one seed is {listed}, so the intervals and tests do not cover the choice of seed."
        elif len(self.seeds) == 2:
            seeds += " Two seeds say so little about it that the intervals can be very wide; three are enough."
        return (
            f"Trained on {counted(self.train_rows, 'row')} of {self.train_source}, and scored on "
            f"{counted(self.test_rows, 'row')} {test}. {seeds}"
        )

    @property
    def verdict(self) -> str:
        best, *others = self.results
        if self.overlap_rows == self.test_rows:
            return "Every test row is also a training row, so these scores cannot say which is better."
        score, rows = (
            (best.macro_f1, "") if best.without_overlap is None else (best.without_overlap, " on the new rows")
        )
        leader = f"{best.recipe} scores highest{rows}, with a macro-F1 of {score:.3f}."
        if tied := [one.recipe for one in others if one.against_best and not one.against_best.is_significant]:
            return f"{leader} These test rows cannot tell it apart from: {', '.join(tied)}."
        return f"{leader} Every other one is significantly below it." if others else leader

    def main_rows(self) -> list[dict[str, Any]]:
        """The main table as plain numbers, for a spreadsheet."""
        plain = ["recipe", "macro_f1", "head", "medium", "tail", "question_only", "accuracy", "seconds", "bytes"]
        rows = []
        for result in self.results:
            gap = result.against_best or PairedDifference(0, [0, 0], 1)
            bounds: dict[str, Any] = {
                "low": result.interval[0],
                "high": result.interval[1],
                "difference": gap.difference,
            }
            bounds |= {"difference_low": gap.interval[0], "difference_high": gap.interval[1]}
            bounds |= {
                "p_value": gap.p_value,
                "seed_deviation": result.seed_deviation,
                "without_overlap": result.without_overlap,
            }
            rows.append(
                {key: result[key] for key in plain} | bounds | {"notes": " ".join([self.description, *self.notes])}
            )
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

    @property
    def sentences(self) -> list[str]:
        """What goes with the tables, wherever they are shown."""
        return [self.verdict, self.description, *self.notes, *[METHOD] * (len(self.results) > 1)]

    def _repr_html_(self) -> str:
        return (
            Table("What matters most", [], [[sentence] for sentence in self.sentences]).to_html()
            + super()._repr_html_()
        )

    @property
    def score_columns(self) -> dict[str, str]:
        """The scores that follow macro-F1 in a table: each one's title, and its field."""
        score_columns = {"head": "head", "medium": "medium", "tail": "tail"}
        if len(self.seeds) > 1:
            score_columns = {"SD of seeds": "seed_deviation"} | score_columns
        if 0 < self.overlap_rows < self.test_rows:
            score_columns = {"on new rows": "without_overlap"} | score_columns
        if any(result.question_only is not None for result in self.results):
            score_columns["bare questions"] = "question_only"
        return score_columns

    def _main_table(self) -> Table:
        rows = [
            [
                result.recipe,
                "{:.3f} ({:.3f} to {:.3f})".format(result.macro_f1, *result.interval),
                _gap(result.against_best),
                *(_number(result[key]) for key in self.score_columns.values()),
                _number(result.seconds, 0),
                _number(result.bytes and result.bytes / 1e6, 0),
            ]
            for result in self.results
        ]
        header = ["recipe", "macro-F1", "against the best", *self.score_columns, "seconds", "MB"]
        return Table(f"Macro-F1 on {counted(self.test_rows, 'test row')}, with 95% intervals", header, rows)


def _alpha_table(result: RecipeResult) -> Table:
    grid = list(result.alpha[0]["macro_f1"])
    rows = [[str(search["chosen"]), *(_number(search["macro_f1"][alpha]) for alpha in grid)] for search in result.alpha]
    title = f"Test macro-F1 of {result.recipe} by alpha, the classifier's share"
    return Table(title, ["chosen on validation", *grid], rows)


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _gap(paired: PairedDifference | None) -> str:
    return f"{paired}, {p_value(paired.p_value)}" if paired else "-"
