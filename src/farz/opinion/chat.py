"""One request to a chat server, with whatever goes wrong turned into a cause."""

import logging
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai

from farz.opinion.prompt import Messages

logging.getLogger("openai").setLevel(logging.WARNING)  # below that, it logs the requests with their texts
_MOST_TOKENS = 1024
"""The label takes a dozen. The rest is for a model that reasons first."""
_FAILURES_IN_A_ROW, _PAUSE_SECONDS = 10, 30
"""After so many failures the server is left alone for so long, or a dead one would cost every row its retries."""
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Answer:
    content: str
    model: str


@dataclass(frozen=True)
class Failure:
    cause: str
    """It never quotes the server, whose message may repeat the text."""
    was_sent: bool = True
    may_pass: bool = True
    """Whether asking again later could help."""


class Chat:
    def __init__(self, url: str, model: str, key: str | None, seconds: float, retries: int) -> None:
        # A text goes to this address alone: not where it redirects to, nor through a proxy if it is this machine.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=urlsplit(url).hostname not in _OWN_HOSTS)
        own_headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        self._client = openai.OpenAI(
            base_url=url,
            api_key=key or "none",  # or else the client would send OPENAI_API_KEY
            default_headers={"Authorization": f"Bearer {key or 'none'}", **own_headers},  # type: ignore[dict-item]
            timeout=seconds,
            max_retries=retries,
            http_client=http,
        )
        self._model, self._takes_options = model, True
        self._n_failures, self._paused_until, self._lock = 0, 0.0, threading.Lock()

    def ask(self, messages: Messages, reply_format: dict[str, Any]) -> Answer | Failure:
        if time.monotonic() < self._paused_until:
            return Failure("not asked, after many failures in a row", was_sent=False)
        outcome = self._outcome(messages, reply_format)
        with self._lock:
            self._n_failures = self._n_failures + 1 if isinstance(outcome, Failure) and outcome.may_pass else 0
            if self._n_failures >= _FAILURES_IN_A_ROW:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
        return outcome

    def _outcome(self, messages: Messages, reply_format: dict[str, Any]) -> Answer | Failure:
        try:
            completion = self._completion(messages, reply_format)
            choice = completion.choices[0]
            if getattr(choice.message, "refusal", None) or choice.finish_reason == "content_filter":
                return Failure("refused", may_pass=False)
            if not isinstance(choice.message.content, str):
                return Failure("no class in the reply", may_pass=False)
            return Answer(choice.message.content, str(getattr(completion, "model", "")))
        except openai.APITimeoutError:
            return Failure("timed out")
        except openai.APIConnectionError:
            return Failure("no connection")
        except openai.APIStatusError as error:
            return Failure(f"status {error.status_code}", may_pass=error.status_code not in (400, 413, 422))
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            return Failure("not a chat reply")  # the client does not check a reply's shape

    def _completion(self, messages: Any, reply_format: Any) -> Any:
        """Some servers refuse a schema, and some models a temperature. They are then asked without."""
        create = self._client.chat.completions.create
        if self._takes_options:
            try:
                options = {"temperature": 0, "max_tokens": _MOST_TOKENS, "response_format": reply_format}
                return create(model=self._model, messages=messages, **options)
            except (openai.BadRequestError, openai.UnprocessableEntityError):
                pass
        completion = create(model=self._model, messages=messages)
        self._takes_options = False
        return completion
