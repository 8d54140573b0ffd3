"""Requests that arrive while the model is busy are classified together."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from farz.data.examples import Id
from farz.model.prediction import Prediction
from farz.server import limits
from farz.server.guards import busy


@dataclass(frozen=True)
class Question:
    text: str
    id: Id
    context: Mapping[str, object] | None


@dataclass(frozen=True)
class _Waiting:
    questions: Sequence[Question]
    result: asyncio.Future[list[Prediction]]

    @property
    def characters(self) -> int:
        return sum(len(question.text) for question in self.questions)


class Batcher:
    """One thread runs the model. A lone request never waits for company."""

    def __init__(self, classify: Callable[[list[Question]], list[Prediction]]) -> None:
        self.classify, self.thread = classify, ThreadPoolExecutor(1)
        self.waiting: deque[_Waiting] = deque()
        self.characters = 0
        self.draining: asyncio.Task[None] | None = None

    async def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        request = _Waiting(questions, asyncio.get_running_loop().create_future())
        if self.characters + request.characters > limits.WAITING_CHARACTERS:
            raise busy()
        self.characters += request.characters
        self.waiting.append(request)
        if self.draining is None or self.draining.done():
            self.draining = asyncio.create_task(self._drain())
        return await request.result

    async def _drain(self) -> None:
        while self.waiting:
            batch = [self.waiting.popleft()]
            room = limits.BATCH_TEXTS - len(batch[0].questions)
            while self.waiting and (room := room - len(self.waiting[0].questions)) >= 0:
                batch.append(self.waiting.popleft())
            questions = [question for request in batch for question in request.questions]
            work = asyncio.get_running_loop().run_in_executor(self.thread, self.classify, questions)
            await asyncio.wait([work])
            start = 0
            for request in batch:
                self.characters -= request.characters
                its_rows, start = slice(start, start + len(request.questions)), start + len(request.questions)
                if request.result.cancelled():
                    continue
                if error := work.exception():
                    request.result.set_exception(error)
                else:
                    request.result.set_result(work.result()[its_rows])
