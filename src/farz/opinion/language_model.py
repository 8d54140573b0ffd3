"""A language model that is asked about many questions at once, within bounds."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from urllib.parse import urlsplit

import numpy as np

from farz import progress
from farz.data.columns import Columns
from farz.data.labels import Classes
from farz.data.loading import Data, load_examples
from farz.data.roles import Use
from farz.errors import FarzError, require
from farz.model.decisions import NO_CLASS
from farz.model.opinions import Opinions, Questions
from farz.opinion.journal import Journal, Reply, key_of
from farz.opinion.prompt import Messages, Prompt, class_in, few_of_each_class
from farz.settings import PathLike, expect_path
from farz.wording import counted

log = logging.getLogger(__name__)


@dataclass
class Usage:
    calls: int = 0
    """Each try counts."""
    reused: int = 0
    """Replies from before an interruption."""
    failures: Counter[str] = field(default_factory=Counter)
    """By their cause."""
    is_incomplete: bool = False
    """Whether asking again later could give more opinions."""

    @property
    def n_failures(self) -> int:
        return sum(list(self.failures.values()))  # another thread may be adding a cause

    @property
    def line(self) -> str:
        line = f"Made {counted(self.calls, 'call')} to the language model"
        line += f", and reused {self.reused:,} from an earlier run." if self.reused else "."
        causes = "; ".join(f"{cause}: {count:,}" for cause, count in self.failures.most_common())
        return line + (f" These got no opinion, and keep farz's own result ({causes})." if causes else "")


class _Threads:
    """The standard library's pool would make Ctrl+C wait for the calls that are under way."""

    def __init__(self, count: int) -> None:
        self._tasks: SimpleQueue[tuple[Future[Reply | None], Callable[[], Reply | None]]] = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._work, daemon=True).start()

    def submit(self, task: Callable[[], Reply | None]) -> Future[Reply | None]:
        future: Future[Reply | None] = Future()
        self._tasks.put((future, task))
        return future

    def _work(self) -> None:
        while True:
            future, task = self._tasks.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except Exception as error:
                    future.set_exception(error)


class LanguageModel:
    """A language model behind a server that speaks the OpenAI chat protocol, for `Model.with_llm`.

    Args:
        url: The server's address, which ends in /v1. Masked questions are sent there.
        name: What the server calls the model.
        key: The server's key. By default it is taken from FARZ_LLM_KEY.
        cases: A labelled table. Only with it does the prompt have examples, which are masked too.
        columns: The names of the columns of `cases`, where they are not the usual ones.
        concurrency: How many calls may be under way at once.
        timeout: How many seconds one try may take.
        retries: How often a call is tried again, after a growing pause or the one that the server asks for.
        deadline: How many seconds all the questions of one `predict` may take together. By default there is no limit.
        journal: A file that keeps the replies, so that the same questions are not paid for twice.
    """

    def __init__(
        self,
        url: str,
        name: str,
        *,
        key: str | None = None,
        cases: Data = None,
        columns: Columns | None = None,
        concurrency: int = 8,
        timeout: float = 60,
        retries: int = 2,
        deadline: float | None = None,
        journal: PathLike | None = None,
    ) -> None:
        require("llm", "openai")
        from farz.opinion.chat import Chat

        _check_address(url)
        key = (key or os.environ.get("FARZ_LLM_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise FarzError("The language model's key has a character that no key has. Copy it again.")
        self._model, self._deadline = name, deadline
        self._chat = Chat(url, name, key, timeout, retries, is_patient=not deadline, when_sent=self._count_call)
        self._cases = None
        if cases is not None:
            self._cases = few_of_each_class(load_examples(cases, Columns.of(columns), Use.LEARNING))
        self._journal = Journal(expect_path(journal, "journal")) if journal else None
        self._threads, self._lock = _Threads(concurrency), threading.Lock()
        self.usage = Usage()

    @property
    def name(self) -> str:
        return f"{self._model} with examples" if self._cases else self._model

    def opinions(self, questions: Questions) -> Opinions:
        classes = questions.classes
        prompt, calls, keys = Prompt(questions, self._cases), dict[str, Future[Reply | None]](), []
        try:
            for messages in prompt.each_messages():
                keys.append(key := key_of([self._model, messages]))
                if key not in calls:  # a question that comes twice is asked once
                    calls[key] = self._threads.submit(partial(self._reply, key, messages, prompt, classes))
            with progress.bar(len(calls), "Asking", "question") as bar, suppress(TimeoutError):
                for _ in as_completed(calls.values(), self._deadline):
                    bar.update()
            replies = {key: call.result() for key, call in calls.items() if call.done()}
        finally:
            n_unasked = sum(call.cancel() for call in calls.values())
        with self._lock:
            self.usage.failures += Counter({"not asked in time": n_unasked})
        found = [replies.get(key) for key in keys]
        chosen = np.array([classes.find(reply.label) if reply and reply.label else NO_CLASS for reply in found], int)
        return Opinions(chosen, [reply.giver if reply else "" for reply in found])

    def _reply(self, key: str, messages: Messages, prompt: Prompt, classes: Classes) -> Reply | None:
        from farz.opinion.chat import Answer, Failure

        if self._journal and key in self._journal.replies:
            with self._lock:
                self.usage.reused += 1
            return self._journal.replies[key]
        outcome, reply = self._chat.ask(messages, prompt.reply_format), None
        if isinstance(outcome, Answer):
            if (position := class_in(outcome.content, classes)) == NO_CLASS:
                outcome = Failure("no class in the reply", may_pass=False)
            else:
                reply = Reply(str(classes.labels[position]), key_of(outcome.giver)[:16])
        with self._lock:
            if isinstance(outcome, Failure):
                if self._deadline and outcome.cause not in self.usage.failures:  # a service has no end to sum up at
                    log.warning(
                        "A question got no opinion: %s. Later ones of this kind are only counted.", outcome.cause
                    )
                self.usage.failures[outcome.cause] += 1
                self.usage.is_incomplete |= outcome.may_pass
                reply = None if outcome.may_pass else Reply(None, "")
        if reply and self._journal:
            self._journal.add(key, reply)
        return reply

    def _count_call(self) -> None:
        with self._lock:
            self.usage.calls += 1

    def finish(self) -> None:
        """Delete the journal, unless some questions are still to be asked."""
        if self._journal and not self.usage.is_incomplete:
            self._journal.discard()


def _check_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or "@" in parts.netloc or parts.path.rstrip("/").endswith("/chat/completions"):
        raise FarzError("Give the language model's address as http://HOST:PORT/v1, and any key in FARZ_LLM_KEY.")
