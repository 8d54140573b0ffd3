"""Run a command, and turn a user's mistake into a message."""

import gc
import io
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from farz import progress
from farz.cli import parser
from farz.cli.output import inert, note
from farz.errors import FarzError
from farz.workers import is_first_process


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if is_first_process():
            clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # a progress bar may be on the line
            note(clear + "Warning: " * (record.levelno >= logging.WARNING) + inert(record.getMessage()))


def main(arguments: Sequence[str] | None = None) -> int:
    root = parser.build()
    args = root.parse_args(arguments)
    if args.command is None:
        root.print_help()
        return 2
    return reporting_errors(lambda: getattr(import_module(f"farz.cli.{args.module}"), args.command)(args))


def reporting_errors(command: Callable[[], None]) -> int:
    """Returns the exit status."""
    log, notes = logging.getLogger("farz"), _Notes()
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    progress.shown = is_first_process()
    try:
        command()
    except FarzError as error:
        note("farz: " + "\n".join(map(inert, str(error).split("\n"))))
        return 1
    except OSError as error:
        note(
            inert(
                f"farz: Could not use {error.filename or 'a file'}: {error.strerror or error}. Check its permissions, "
                "the free space, and that no other program has it open."
            )
        )
        return 1
    except MemoryError:
        note("farz: There is not enough memory. Use fewer rows at a time, or a machine with more.")
        return 1
    except KeyboardInterrupt:
        note("farz: Stopped. Fine-tuning, comparing or asking a language model carries on if you run this again.")
        return 130
    finally:
        log.removeHandler(notes)
    return 0


def prepare_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are cleared away
    # Threads in NumPy need the interpreter back often and briefly, while another thread splits words.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(100_000)  # rows are many small objects without cycles


def run() -> None:
    prepare_process()
    status = main()
    gc.freeze()  # the process is ending, so a last search for garbage would only keep the user waiting
    sys.exit(status)
