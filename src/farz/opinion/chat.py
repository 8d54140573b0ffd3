"""One request to a chat server, with whatever goes wrong turned into a cause."""

import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai

from farz.opinion.prompt import Messages

logging.getLogger("openai").setLevel(logging.WARNING)  # below that, it logs the requests with their texts
_MOST_TOKENS = 1024
"""The label takes a dozen. The rest is for a model that reasons first."""
_MOST_BYTES = 2**20
_FAILURES_IN_A_ROW, _PAUSES = 10, (3, 10, 30)
"""After so many failures the server is left alone, each time for longer. Nobody waits through the last pause, or a
dead server would cost every row its retries."""
_REFUSALS_OF_OPTIONS = 3
"""After so many, and no success, a server is taken not to know them."""
_REMEDIES = dict.fromkeys((401, 403), ", so check FARZ_LLM_KEY") | {
    404: ", so check --llm-model and that --llm ends in /v1"
}
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1")
_SENT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_SENT_HEADERS |= {"x-stainless-raw-response"}  # the client reads this one back


@dataclass(frozen=True)
class Answer:
    content: str
    giver: str
    """What the server calls its model, and whether that was held to the schema."""


@dataclass(frozen=True)
class Failure:
    cause: str
    """It never quotes the server, whose message may repeat the text."""
    may_pass: bool = True
    """Whether asking again later could help."""


class Chat:
    def __init__(
        self,
        url: str,
        model: str,
        key: str,
        seconds: float,
        retries: int,
        is_patient: bool,
        when_sent: Callable[[], None],
    ) -> None:
        """A patient caller waits through a short outage. `when_sent` is called for every try."""

        def only_own_headers(request: Any) -> None:
            """The client adds OpenAI's keys and headers from the environment, which are not for this server."""
            for name in set(request.headers) - _SENT_HEADERS:
                del request.headers[name]
            request.headers["Authorization"] = f"Bearer {key or 'none'}"

        # A text goes to this address alone: not where it redirects to, nor through a proxy if it is this machine.
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=urlsplit(url).hostname not in _OWN_HOSTS,
            event_hooks={"request": [only_own_headers, lambda _: when_sent()]},
        )
        self._client = openai.OpenAI(
            base_url=url, api_key="none", timeout=seconds, max_retries=retries, http_client=http
        )
        self._model, self._seconds, self._is_patient = model, seconds, is_patient
        self._has_taken_options, self._n_refusals_of_options = False, 0
        self._n_failures, self._n_pauses, self._paused_until, self._lock = 0, 0, 0.0, threading.Lock()

    def ask(self, messages: Messages, reply_format: dict[str, Any]) -> Answer | Failure:
        if (pause := self._paused_until - time.monotonic()) > 0:
            if not self._is_patient or self._n_pauses >= len(_PAUSES):
                return Failure("not asked, after many failures in a row")
            time.sleep(pause)
        outcome = self._outcome(messages, reply_format)
        self._take_note(is_down=isinstance(outcome, Failure) and outcome.may_pass)
        return outcome

    def _take_note(self, is_down: bool) -> None:
        with self._lock:
            self._n_failures, self._n_pauses = (self._n_failures + 1, self._n_pauses) if is_down else (0, 0)
            if self._n_failures >= _FAILURES_IN_A_ROW and time.monotonic() > self._paused_until:
                self._n_pauses = min(self._n_pauses + 1, len(_PAUSES))
                self._paused_until = time.monotonic() + _PAUSES[self._n_pauses - 1]

    def _outcome(self, messages: Messages, reply_format: dict[str, Any]) -> Answer | Failure:
        try:
            completion, has_options = self._completion(messages, reply_format)
            choice = completion["choices"][0]
            if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
                return Failure("refused", may_pass=False)
            if choice.get("finish_reason") == "length":
                return Failure(f"cut off after {_MOST_TOKENS} tokens", may_pass=False)
            return Answer(str(choice["message"].get("content") or ""), f"{completion.get('model')} {has_options}")
        except (openai.APITimeoutError, TimeoutError):
            return Failure("timed out")
        except openai.APIConnectionError:
            return Failure("no connection, so check --llm")
        except openai.APIStatusError as error:
            return Failure(
                f"status {error.status_code}{_REMEDIES.get(error.status_code, '')}",
                may_pass=error.status_code not in (400, 413, 422),
            )
        except Exception:  # a reply of any shape, or one that broke off, with an error that may quote it
            return Failure("not a chat reply")

    def _completion(self, messages: Messages, reply_format: dict[str, Any]) -> tuple[Any, bool]:
        """Some servers refuse a schema, and some models a temperature. They are then asked without."""
        if self._has_taken_options or self._n_refusals_of_options < _REFUSALS_OF_OPTIONS:
            try:
                completion = self._post(messages, temperature=0, max_tokens=_MOST_TOKENS, response_format=reply_format)
                self._has_taken_options = True
                return completion, True
            except (openai.BadRequestError, openai.UnprocessableEntityError):
                if self._has_taken_options:  # so it is this question that the server refuses
                    raise
        completion = self._post(messages)
        self._n_refusals_of_options += 1
        return completion, False

    def _post(self, messages: Any, **options: Any) -> Any:
        """The client's own time-out is for each read, which a server that trickles never reaches."""
        create, body = self._client.chat.completions.with_streaming_response.create, b""
        with create(model=self._model, messages=messages, **options) as response:
            deadline = time.monotonic() + self._seconds
            for piece in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body := body + piece) > _MOST_BYTES:
                    raise ValueError("The reply is too long.")
        return json.loads(body)
