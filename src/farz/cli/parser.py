"""The commands and their options. Nothing heavy is imported here, so that --help is quick."""

from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from farz import __version__

_TABLE = "a table: .csv, .tsv, .xlsx, .json, .jsonl, .parquet or fastText's lines"
_STORE = "a SQLite file, or a database at postgresql://..."
_GROUP = "the patient: its rows stay in one fold, and can be erased together"


def _count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ArgumentTypeError(f"expected a number above 0, not {text!r}")
    return float(text)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"expected a number from 0 to 1, such as 0.02, not {text!r}")
    return float(text)


class _Once(Action):
    """argparse would keep the last of a repeated option, and drop the others without a word."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"{option} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


def _columns(parser: ArgumentParser, group: str | None = None) -> None:
    columns = parser.add_argument_group("columns (the model's own and the usual names are found without these)")
    repeatable = {
        "text": "repeat it to join a title and a body",
        "answer": "the doctor's answer",
        "label": "repeat it if several columns give classes",
        "context": "an age, a sex or another number or category; repeat it for each",
    }
    for role, about in repeatable.items():
        columns.add_argument(f"--{role}-column", action="append", metavar="NAME", help=about)
    columns.add_argument("--id-column", action=_Once, metavar="NAME")
    if group:
        columns.add_argument("--group-column", action=_Once, metavar="NAME", help=group)
    columns.add_argument(
        "--sheet", action="append", metavar="NAME", help="the sheet to read; repeat it to train on several"
    )
    columns.add_argument("--header-row", type=_count, metavar="N", help="the row of column names, from 1")
    columns.add_argument("--encoding", metavar="NAME", help="a text file's encoding, such as cp1256")


def _context(parser: ArgumentParser) -> None:
    parser.add_argument("--context", action="append", metavar="NAME=VALUE", help="for --text, such as age=3")


def _policy(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision", type=float, metavar="P", help="how often automatic decisions must be right (0.9 at first)"
    )
    parser.add_argument(
        "--coverage", type=float, metavar="C", help="how often the candidates must hold the right class (0.9 at first)"
    )
    parser.add_argument(
        "--rules",
        action=_Once,
        type=Path,
        metavar="FILE.toml",
        help="what always goes to a person, and departments; adds to the stored rules",
    )
    parser.add_argument("--drop-rules", action="store_true", help="drop the stored rules first")


def _red_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--red-flags", action=BooleanOptionalAction, help="the built-in emergency check (on for medical questions)"
    )


def _new_model(parser: ArgumentParser, name: str = "NEW_MODEL") -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=name, help="the model folder to write")
    parser.add_argument("--force", action="store_true", help="replace a model that is already there")


def _cluster(parser: ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler, which will see the texts")


def _descriptions(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--descriptions", action=_Once, type=Path, metavar="FILE", help="a table of labels and their keywords"
    )


def _cases(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cases",
        type=Path,
        metavar="DATA",
        help="the training file, to show the text of similar cases, also to any --llm",
    )
    _columns(parser)


def _language_model(parser: ArgumentParser, with_cases: bool = True) -> None:
    llm = parser.add_argument_group("a language model's second opinion (any key is in FARZ_LLM_KEY)")
    llm.add_argument("--llm", metavar="URL", help="send the masked texts in review to this server; it ends in /v1")
    llm.add_argument("--llm-model", metavar="NAME", help="the server's name for the model")
    llm.add_argument("--llm-calls", type=_count, default=8, metavar="N", help="how many calls at once (8)")
    llm.add_argument(
        "--llm-timeout", type=_positive, metavar="SECONDS", help="for a call (60), or a request to serve (10)"
    )
    if with_cases:
        llm.add_argument(
            "--cases", type=Path, metavar="DATA", help="a labelled file, some of whose texts are sent as examples"
        )


def _training(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting, such as epochs=3"
    )
    parser.add_argument("--seed", type=int, default=42, metavar="N")
    parser.add_argument("--priors", metavar="train|uniform|FILE", help="the class mix expected in use")
    parser.add_argument("--time-budget", metavar="45m", help="fit the fine-tuning into this time")
    _descriptions(parser)
    _cluster(parser)
    _columns(parser, group=_GROUP)


def build() -> ArgumentParser:
    root = ArgumentParser(
        prog="farz", description="Sort Arabic medical questions into specialties. farz routes; it does not diagnose."
    )
    root.add_argument("--version", action="version", version=f"farz {__version__}")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, module: str, summary: str, *arguments: str, json: bool = False) -> ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        parser.set_defaults(module=module)
        for argument in arguments:
            about, plain = "a model folder, or builtin" if argument == "model" else _TABLE, argument.rstrip("?*+")
            count = argument.removeprefix(plain) or None
            parser.add_argument(plain, metavar=plain.upper(), type=Path, nargs=count, help=about)
        if json:
            parser.add_argument("--json", action="store_true", help="print JSON")
        return parser

    parser = command("check", "inspecting", "show what is in a file and what is wrong with it", "data+", json=True)
    parser.add_argument(
        "--test", action=_Once, type=Path, metavar="FILE", help="count the questions that this file shares with DATA"
    )
    _columns(parser, group=_GROUP)

    parser = command("train", "learning", "fit a model and print its cross-validated scores", "data*", json=True)
    _new_model(parser, "MODEL")
    parser.add_argument(
        "--classes",
        action=_Once,
        type=Path,
        metavar="FILE",
        help="labels and any descriptions, for classes with no rows; needs no DATA",
    )
    parser.add_argument(
        "--knowledge",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="your own terms and example questions",
    )
    parser.add_argument("--recipe", default="fast", metavar="NAME|FILE.toml", help="see `farz recipes` (default: fast)")
    parser.add_argument("--encoder", metavar="HUB_ID|DIR", help="replace every encoder of the recipe")
    parser.add_argument("--dev", action=_Once, type=Path, metavar="FILE", help="validate on this file instead of folds")
    _policy(parser)
    _red_flags(parser)
    _training(parser)

    parser = command("predict", "predicting", "classify a file or one text", "model", "data?", json=True)
    parser.add_argument("--text", help="one text, instead of DATA")
    _context(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="the table to write; its ending sets the format")
    parser.add_argument("--submission", action="store_true", help="write AbjadMed's Id,Predicted")
    parser.add_argument("--probabilities", action="store_true", help="add every class's probability")
    parser.add_argument(
        "--keep-columns", action="store_true", help="keep the input's columns; a workbook stays as it was"
    )
    _policy(parser)
    _language_model(parser)
    _cluster(parser)
    _columns(parser)

    parser = command("evaluate", "inspecting", "score a model on labelled rows", "model", "data", json=True)
    parser.add_argument("--question-only", action="store_true", help="cut the answers off first")
    _policy(parser)
    _language_model(parser)
    _columns(parser)

    parser = command(
        "explain", "predicting", "show the words, the concepts and the cases behind a prediction", "model", json=True
    )
    parser.add_argument("--text", required=True)
    _context(parser)
    _cases(parser)

    parser = command("suggest", "predicting", "pick the rows that are most worth labelling next", "model", "data")
    parser.add_argument("--rows", type=_count, default=50, metavar="N", help="how many to pick (default: 50)")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the table to write, with their texts")
    parser.add_argument("--force", action="store_true", help="replace a file that is already there")
    _columns(parser)

    parser = command("add", "learning", "take in new cases and classes without retraining", "model", "data")
    _new_model(parser)
    _descriptions(parser)
    _columns(parser, group=_GROUP)

    parser = command("remove", "learning", "erase cases by their text, their id or their patient", "model", "data")
    _new_model(parser)
    _columns(parser, group="erase every case of each of these patients")

    parser = command(
        "relabel", "relabelling", "copy a table with corrected labels or renamed classes", "data", json=True
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the table to write")
    parser.add_argument(
        "--corrections",
        action=_Once,
        type=Path,
        metavar="FILE",
        help="ids and their right labels, such as an audit's suspects",
    )
    parser.add_argument(
        "--rename", action="append", metavar="OLD=NEW", help="rename a class, or merge it into another; repeatable"
    )
    _columns(parser)

    parser = command(
        "calibrate",
        "learning",
        "fit a model to your own traffic, with labels or without, or only set new targets",
        "model",
        "data?",
    )
    _new_model(parser)
    _policy(parser)
    _red_flags(parser)
    _language_model(parser)
    _columns(parser)

    parser = command("recipes", "inspecting", "list the recipes, or print one as TOML", json=True)
    parser.add_argument(
        "name", nargs="?", metavar="NAME|MODEL", help="a recipe, or a model folder for the one that made it"
    )

    parser = command("flags", "inspecting", "list the built-in red flags, or show one flag or one sign")
    parser.add_argument("name", nargs="*", metavar="NAME", help="a flag for its patterns, or a sign for its wordings")
    parser.add_argument("--signs", action="store_true", help="list the signs that a pattern can name")

    parser = command("compare", "comparing", "run recipes side by side on the same splits", "data", json=True)
    parser.add_argument("--recipes", default="", metavar="A,B,...", help="names or .toml files; `all` for every one")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="results; run again to carry on")
    parser.add_argument(
        "--test", action=_Once, type=Path, metavar="FILE", help="score on this file instead of a fifth of DATA"
    )
    parser.add_argument("--seeds", type=_count, default=1, metavar="N", help="train each recipe N times")
    parser.add_argument(
        "--encoder", action="append", default=[], metavar="HUB_ID|DIR", help="repeat it to compare encoders"
    )
    parser.add_argument("--ablation", action="store_true", help="add HybridMed's ablation: loss, pair input, retrieval")
    parser.add_argument(
        "--predictions",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="another system's labels for the test rows",
    )
    _training(parser)

    parser = command("audit", "auditing", "write a report on why a model fails and what to try next", "model", "data")
    parser.add_argument("--out", type=Path, required=True, metavar="REPORT.html")
    parser.add_argument("--findings", type=Path, metavar="FILE.json", help="the same findings as JSON")
    parser.add_argument("--suspects", type=Path, metavar="FILE", help="the suspected labels as a table")
    parser.add_argument("--next-recipe", type=Path, metavar="FILE.toml", help="default: REPORT.next.toml")
    parser.add_argument("--against", type=Path, metavar="OTHER_MODEL", help="show what changed from this model")
    parser.add_argument("--question-only", action="store_true", help="cut the answers off first")
    parser.add_argument("--no-text", action="store_true", help="quote no patient's text")
    parser.add_argument("--force", action="store_true", help="replace a file that may have been edited")
    _columns(parser)

    parser = command("export", "learning", "write the same model with its encoders in ONNX", "model")
    _new_model(parser)
    parser.add_argument("--int8", action="store_true", help="smaller and quicker; needs --check")
    parser.add_argument("--check", type=Path, metavar="DATA", help="labelled rows on which to compare the two models")
    _columns(parser)

    parser = command("serve", "serving", "serve an HTTP API and a routing desk", "model")
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="H", help="any other than loopback needs users or FARZ_TOKEN"
    )
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="8000 unless you give another")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a name under which it is reached"
    )
    parser.add_argument("--workers", type=_count, default=1, metavar="N", help="how many processes serve (1)")
    desk = parser.add_argument_group("the review queue")
    desk.add_argument("--review-db", metavar="DB", help=f"keep questions for review in {_STORE}")
    desk.add_argument("--retention-days", type=_positive, metavar="N", help="erase each question after this many days")
    desk.add_argument(
        "--spot-checks", type=_share, default=0.02, metavar="SHARE", help="of the automatic decisions (0.02)"
    )
    desk.add_argument(
        "--hold-seconds", type=_positive, default=300, metavar="N", help="until an untouched question returns (300)"
    )
    _policy(parser)
    _language_model(parser, with_cases=False)
    _cases(parser)

    _users(command("users", "serving", "add, list or remove the users of a service"))
    return root


def _users(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="add a user, and print their token")
    add.add_argument("name", metavar="NAME")
    add.add_argument(
        "--role",
        required=True,
        choices=["admin", "reviewer", "client"],
        help="a client predicts and reads decisions; a reviewer also works the queue; an admin may do everything",
    )
    show = actions.add_parser("list", help="show the users and their roles")
    show.add_argument("--json", action="store_true", help="print JSON")
    remove = actions.add_parser("remove", help="revoke a user's token")
    remove.add_argument("name", metavar="NAME")
    for action in (add, show, remove):
        action.add_argument("--review-db", required=True, metavar="DB", help=_STORE)
