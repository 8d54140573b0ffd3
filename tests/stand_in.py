"""A server on loopback that speaks the OpenAI chat protocol, in place of a language model. A benchmark uses it too."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Raw:
    """A whole response, in place of a label."""

    status: int = 200
    body: str = "{}"
    headers: dict = field(default_factory=dict)


def completion(model="stand-in", **message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return Raw(body=json.dumps({"id": "1", "object": "chat.completion", "model": model, "choices": [choice]}))


@dataclass
class StandIn:
    reply: Any
    """From a question to a label or a `Raw`."""
    url: str = ""
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    most_at_once: int = 0

    @property
    def questions(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    @property
    def options(self):
        return "--llm", self.url, "--llm-model", "stand-in"


@contextmanager
def stand_in(reply):
    state, under_way = StandIn(reply), set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/chat/completions"
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            state.requests.append(request)
            state.headers.append({name.lower(): value for name, value in self.headers.items()})
            under_way.add(self)
            state.most_at_once = max(state.most_at_once, len(under_way))
            answer = state.reply(request["messages"][-1]["content"])
            under_way.discard(self)
            if not isinstance(answer, Raw):
                answer = completion(content=json.dumps({"label": answer}))
            with suppress(OSError):  # the caller may have given up
                self.send_response(answer.status)
                for name, value in {"Content-Type": "application/json", **answer.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body.encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
