"""Run a command, and turn a user's mistake into a message."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from farz import progress
from farz.cli import parser
from farz.cli.output import inert
from farz.errors import FarzError
from farz.workers import is_first_process


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if is_first_process():
            clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # a progress bar may be on the line
            print(
                clear + "Warning: " * (record.levelno >= logging.WARNING) + inert(record.getMessage()), file=sys.stderr
            )


def main(arguments: Sequence[str] | None = None) -> int:
    root = parser.build()
    args = root.parse_args(arguments)
    if args.command is None:
        root.print_help()
        return 2
    log, notes = logging.getLogger("farz"), _Notes()
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    progress.shown = is_first_process()
    try:
        getattr(import_module(f"farz.cli.{args.module}"), args.command)(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except FarzError as error:
        print("farz:", "\n".join(map(inert, str(error).split("\n"))), file=sys.stderr)
        return 1
    except OSError as error:
        place = f" {error.filename}" if error.filename else " a file"
        print(
            inert(
                f"farz: Could not use{place}: {error.strerror or error}. Check its permissions, the "
                "free space, and that no other program has it open."
            ),
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print(
            "farz: Stopped. A fine-tuning or a comparison carries on when you run the same command again.",
            file=sys.stderr,
        )
        return 130
    finally:
        log.removeHandler(notes)
    return 0


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are cleared away
    # Threads in NumPy need the interpreter back often and briefly, while another thread splits words.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(100_000)  # rows are many small objects without cycles
    status = main()
    gc.freeze()  # the process is ending, so a last search for garbage would only keep the user waiting
    sys.exit(status)
