"""What the benchmarks share: where the data is, and how a table is printed."""

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean, stdev

SETS = ("triage", "exams", "banking-tail", "banking", "urdu")
SEEDS = (42, 43, 44)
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


def mean_and_spread(scores: Sequence[float]) -> str:
    """The spread is the sample standard deviation."""
    return f"{mean(scores):.3f} ± {stdev(scores):.3f}"


def farz(*arguments: object) -> list[object]:
    return [sys.executable, "-m", "farz", *arguments]


def peer(*arguments: object) -> list[object]:
    return [sys.executable, Path(__file__).with_name("peers.py"), *arguments]


def measured(command: Sequence[object]) -> tuple[float, float]:
    """Run a whole process: its seconds, and its peak memory in GB."""
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors)
    return time.monotonic() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
