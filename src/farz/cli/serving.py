"""farz serve."""

import logging
import os
import socket
from argparse import Namespace
from contextlib import suppress

from farz.cli import options
from farz.data.roles import Use
from farz.errors import FarzError, require
from farz.model.explanation import CaseTexts

log = logging.getLogger(__name__)


def serve(args: Namespace) -> None:
    require("serve", "fastapi", "uvicorn", "prometheus_client")
    import uvicorn

    from farz.server.app import create_app
    from farz.server.guards import is_loopback
    from farz.server.queue import ReviewQueue

    token = os.environ.get("FARZ_TOKEN", "").strip() or None
    if not token and not is_loopback(args.host):
        raise FarzError(
            f"Listening on {args.host} would open the service to others. Set FARZ_TOKEN to a long random secret first."
        )
    model = options.model_with_policy(args)
    cases = None
    if args.cases:
        cases = CaseTexts.of(model, model.load_rows(args.cases, options.columns(args), Use.PREDICTING))
    queue = ReviewQueue(args.review_db) if args.review_db else None
    app = create_app(
        model,
        token,
        [args.host, *args.allow_host] if token else args.allow_host,
        queue,
        cases,
    )
    model.predict(["سؤال"])  # so that the first caller does not pay for warming up
    try:
        listener = socket.create_server(
            (args.host, args.port), family=socket.AF_INET6 if ":" in args.host else socket.AF_INET, backlog=1024
        )
    except (OSError, OverflowError) as error:
        raise FarzError(
            f"Cannot listen on {args.host}, port {args.port}: {error}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = f"[{args.host}]" if ":" in args.host else args.host
    log.info("Serving %s at http://%s:%d/ (stop with Ctrl+C).", args.model, host, listener.getsockname()[1])
    # No access log: a caller may put a patient's text in a URL.
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", server_header=False, ws="none", timeout_graceful_shutdown=120
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
