"""What joined text columns and a column of context add, on clinic-zh."""

import polars as pl
from common import SEEDS, parser, table

import farz

BOTH = ["title", "body"]


def main() -> None:
    folder = parser(__doc__).parse_args().data / "clinic-zh"
    test = pl.read_csv(folder / "test.csv", infer_schema=False)
    with_age = farz.Columns(text=BOTH, context="age")
    trials = {
        "body": (farz.Columns(text="body"), test),
        "title and body": (farz.Columns(text=BOTH), test),
        "title, body and age": (with_age, test),
        "the same model, with every age missing": (with_age, test.with_columns(age=None)),
    }

    def scores(columns: farz.Columns, rows: pl.DataFrame) -> list[object]:
        results = [farz.evaluate(farz.train(folder / "train.csv", columns=columns, seed=seed), rows) for seed in SEEDS]
        first = results[0]
        return [*(one.macro_f1 for one in results), f"{first.automatic_share:.0%}", f"{first.automatic_precision:.1%}"]

    header = ["input", *(f"seed {seed}" for seed in SEEDS), "automatic", "of those right"]
    table(header, ([name, *scores(*trial)] for name, trial in trials.items()))


if __name__ == "__main__":
    main()
