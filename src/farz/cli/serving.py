"""farz serve and farz users."""

import getpass
import logging
import os
import signal
import socket
import sys
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from farz import progress
from farz.cli import options
from farz.cli.main import prepare_process, reporting_errors
from farz.cli.output import say, say_json, say_table
from farz.data.roles import Use
from farz.errors import FarzError, require
from farz.model.explanation import CaseTexts
from farz.model.model import Model

if TYPE_CHECKING:
    from farz.server.exchange import Exchange
    from farz.server.service import Service

log = logging.getLogger(__name__)
_OPINION_SECONDS = 10
"""How long a request waits for a language model."""
_STORE_LIBRARIES = ("sqlalchemy", "alembic", "psycopg")


def serve(args: Namespace) -> None:
    require("serve", "fastapi", "uvicorn", "prometheus_client", *_STORE_LIBRARIES)
    from farz.server import running, supervisor

    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a model to reload
    if args.retention_days and not args.review_db:
        raise FarzError("--retention-days is about the review queue. Give --review-db too.")
    _check_protected(args)
    with running.listen(args.host, args.port) as listener:
        host = f"[{args.host}]" if ":" in args.host else args.host
        address = f"http://{host}:{listener.getsockname()[1]}/"
        announce = partial(log.info, "Serving %s at %s (stop with Ctrl+C).", args.model, address)
        if args.workers > 1:
            load_model = partial(options.model_with_policy, args)
            supervisor.supervise(partial(_work, args, listener), args.workers, load_model, announce)
        else:
            service = _service(args, None)
            announce()
            _run(service, listener)


def _shared_token() -> str | None:
    return os.environ.get("FARZ_TOKEN", "").strip() or None


def _check_protected(args: Namespace) -> None:
    from farz.desk.opening import open_store
    from farz.desk.people import read_accounts
    from farz.server.guards import is_loopback

    if is_loopback(args.host) or _shared_token():
        return
    if args.review_db:
        with closing(open_store(args.review_db)) as database:
            if read_accounts(database).has_any:
                return
    raise FarzError(
        f"Listening on {args.host} would open the service to others. First add a user with `farz users add`, "
        "or set FARZ_TOKEN to a long random secret."
    )


def _service(args: Namespace, exchange: "Exchange | None") -> "Service":
    from farz.desk.intake import screen_old_questions
    from farz.desk.opening import open_store
    from farz.server.running import reload_on_hangup
    from farz.server.served import ModelSource, ServedModels
    from farz.server.service import Service, Settings

    def load_cases(model: Model) -> CaseTexts | None:
        return args.cases and CaseTexts.of(model, model.load_rows(args.cases, options.columns(args), Use.PREDICTING))

    progress.shown = False
    database = open_store(args.review_db) if args.review_db else None
    models = ServedModels(ModelSource(partial(options.model_with_policy, args), load_cases), exchange)
    if database and (n_urgent := screen_old_questions(database, models.current.model)):
        log.warning("Questions that waited since before the upgrade, and may be emergencies: %d.", n_urgent)
    hosts = [args.host, *args.allow_host]
    settings = Settings(_shared_token(), hosts, args.hold_seconds, args.spot_checks, args.retention_days)
    seconds = args.llm_timeout or _OPINION_SECONDS
    if llm := options.language_model(args, models.current.model, timeout=seconds, deadline=seconds, retries=1):
        options.warn_if_untrusted(models.current.model, llm)
    service = Service(models, database, settings, llm)
    reload_on_hangup(service)
    return service


def _run(service: "Service", listener: socket.socket) -> None:
    from farz.server.running import run

    try:
        run(service, listener)
    finally:
        if service.llm:
            log.info("%s", service.llm.usage.line)
        if service.database:
            service.database.close()


def _work(args: Namespace, listener: socket.socket, exchange: "Exchange") -> None:
    """One of several workers."""
    prepare_process()
    sys.exit(reporting_errors(lambda: _run(_service(args, exchange), listener)))


def users(args: Namespace) -> None:
    require("serve", *_STORE_LIBRARIES)
    from farz.desk import people
    from farz.desk.opening import open_store

    if args.action != "add" and "://" not in args.review_db and not Path(args.review_db).exists():
        raise FarzError(f"There is no review store at {args.review_db}. Check the path.")
    with closing(open_store(args.review_db)) as database:
        if args.action == "list":
            found = people.list_users(database)
            if args.json:
                say_json(list(map(asdict, found)))
            else:
                say_table(["added", "role", "name"], ([user.added_at, user.role, user.name] for user in found))
            return
        if args.action == "add":
            say(people.add_user(database, args.name, args.role, _operator()))
            log.info("That is the token of %s. It is stored only as a hash, and cannot be shown again.", args.name)
        else:
            people.remove_user(database, args.name, _operator())
            log.info("The token of %s no longer works.", args.name)
    time.sleep(people.RECHECK_SECONDS)  # by then every running service has seen the change


def _operator() -> str:
    """How the record calls whoever runs this command."""
    try:
        return f"{getpass.getuser()} (farz users)"
    except (KeyError, OSError):  # a container's user may have no name
        return "farz users"
