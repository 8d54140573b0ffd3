"""What the benchmarks share: where the data is, and how a table is printed."""

from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

SETS = ("triage", "exams", "banking-tail", "banking", "urdu")
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def parser(description: str | None) -> ArgumentParser:
    made = ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder that holds SET/train.csv and SET/test.csv")
    return made


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row as soon as it is known."""
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        cells = ("-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
