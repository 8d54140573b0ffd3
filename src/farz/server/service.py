"""What the routes share: the model, the store, and the threads that work on them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from operator import add
from typing import TypeVar, cast

import numpy as np

from farz.data.texts import Texts, context_of
from farz.desk import events, intake
from farz.desk.database import Database
from farz.desk.errors import StoreError, not_answering
from farz.desk.intake import Arrival, Origin, Receipt
from farz.desk.volume import Tally
from farz.errors import FarzError
from farz.model.consulting import consulted, why_untrusted
from farz.model.decisions import Decisions
from farz.model.prediction import Prediction
from farz.opinion.language_model import LanguageModel
from farz.server import limits
from farz.server.access import Access
from farz.server.batcher import Batcher
from farz.server.metrics import Metrics
from farz.server.problems import Problem, busy
from farz.server.served import Served, ServedModels, Swap

log = logging.getLogger(__name__)
T = TypeVar("T")
_LINGER_SECONDS = 0.02
_PATIENCE_SECONDS, _SHORT_PATIENCE_SECONDS = 18, 2
"""With a store that does not answer: for questions that must be queued, and for automatic decisions."""


@dataclass(frozen=True)
class Settings:
    token: str | None = None
    hosts: Sequence[str] = ()
    hold_seconds: float = 300
    spot_check_share: float = 0.02
    retention_days: float | None = None


@dataclass(frozen=True)
class Question:
    served: Served
    text: str
    context: Mapping[str, object] | None
    origin: Origin


@dataclass(frozen=True)
class Outcome:
    prediction: Prediction
    arrival: Arrival | None
    """What is to be stored, if anything."""
    decision: Decisions | None = None
    """The one row behind the prediction, where a language model may yet be asked."""


def arrivals_by_row(outcomes: Sequence[Outcome]) -> dict[int, Arrival]:
    return {row: outcome.arrival for row, outcome in enumerate(outcomes) if outcome.arrival}


def _texts_of(questions: Sequence[Question]) -> Texts:
    texts = Texts.parse(question.text for question in questions)
    return texts.with_context(context_of([question.context for question in questions]))


class SlowLane:
    """Explanations and files run one at a time, on a thread of their own, so that predictions do not wait for them."""

    def __init__(self) -> None:
        self._thread, self._n_inside = ThreadPoolExecutor(1), 0

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        if self._n_inside >= limits.SLOW_REQUESTS:
            raise busy()
        self._n_inside += 1
        try:
            yield
        finally:
            self._n_inside -= 1

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


class Service:
    def __init__(
        self, models: ServedModels, database: Database | None, settings: Settings, llm: LanguageModel | None = None
    ) -> None:
        self.models, self.database, self.settings, self.llm = models, database, settings, llm
        self._asking_threads, self._n_asking = ThreadPoolExecutor(limits.ASKING_REQUESTS), 0
        self.access = Access(settings.token, database)
        self.metrics, self.tally, self.slow_lane = Metrics(), Tally(database), SlowLane()
        self._classifier = Batcher(self._classify, _LINGER_SECONDS)
        self._writer = Batcher(partial(intake.put, database)) if database else None
        self._reader = Batcher(partial(intake.look_up, database)) if database else None
        self._n_waiting_characters = 0

    async def classify(self, questions: Sequence[Question]) -> list[Outcome]:
        if not questions:
            return []
        served = questions[0].served
        with self._room_for(sum(len(question.text) for question in questions)):
            outcomes = await self._classifier.submit(questions)
        if self._may_ask(outcomes):
            self._n_asking += 1
            try:
                loop = asyncio.get_running_loop()
                outcomes = await loop.run_in_executor(self._asking_threads, self._consult, questions, outcomes)
            finally:
                self._n_asking -= 1
        self.count(served, [outcome.prediction for outcome in outcomes])
        return outcomes

    def _may_ask(self, outcomes: Sequence[Outcome]) -> bool:
        """An urgent question waits neither for its neighbours' opinions, nor for a place that waiting requests fill."""
        predictions = [outcome.prediction for outcome in outcomes]
        is_wanted = any(one.review for one in predictions) and not any(one.urgent for one in predictions)
        return bool(self.llm) and is_wanted and self._n_asking < limits.ASKING_REQUESTS

    def _consult(self, questions: Sequence[Question], outcomes: Sequence[Outcome]) -> list[Outcome]:
        served, texts, origins = questions[0].served, _texts_of(questions), [one.origin for one in questions]
        own = reduce(add, (outcome.decision for outcome in outcomes if outcome.decision))
        decisions = consulted(served.model, cast(LanguageModel, self.llm), texts, own, served.traffic)
        self.metrics.asked(cast(LanguageModel, self.llm).usage)
        return self.outcomes(served, texts, served.model.predictions(decisions, [one.id for one in origins]), origins)

    @contextmanager
    def _room_for(self, n_characters: int) -> Iterator[None]:
        if self._n_waiting_characters + n_characters > limits.WAITING_CHARACTERS:
            raise busy()
        self._n_waiting_characters += n_characters
        try:
            yield
        finally:
            self._n_waiting_characters -= n_characters

    def _classify(self, batch: list[Question]) -> list[Outcome]:
        outcomes = []
        for _, group in groupby(batch, lambda question: id(question.served)):  # a reload may fall inside a batch
            questions = list(group)
            served, origins = questions[0].served, [question.origin for question in questions]
            texts, model = _texts_of(questions), served.model
            decisions = served.traffic.review(model.decide(model.output(texts)))
            self.metrics.traffic_changed.set(bool(served.notices))
            own = self.outcomes(served, texts, model.predictions(decisions, [one.id for one in origins]), origins)
            if self.llm:
                own = [replace(outcome, decision=decisions.take(np.array([row]))) for row, outcome in enumerate(own)]
            outcomes += own
        return outcomes

    def outcomes(
        self, served: Served, texts: Texts, predictions: Sequence[Prediction], origins: Sequence[Origin]
    ) -> list[Outcome]:
        if not self.database:
            return [Outcome(prediction, None) for prediction in predictions]
        arrivals = intake.arrivals(texts, predictions, origins, served.fingerprint, self.settings.spot_check_share)
        return list(map(Outcome, predictions, arrivals))

    def count(self, served: Served, predictions: Sequence[Prediction]) -> None:
        self.metrics.predicted(predictions)
        self.tally.count(predictions, served.fingerprint)

    async def queue(self, outcomes: Sequence[Outcome]) -> list[Receipt | None]:
        """A receipt for each question that a person has or had. It returns only once they are all on the disk."""
        arrivals = arrivals_by_row(outcomes)
        is_needed = any(outcomes[row].prediction.review for row in arrivals)
        store = self._writer if any(arrival.columns for arrival in arrivals.values()) else self._reader
        if not (store and arrivals) or (self.access.is_store_failing and not is_needed):
            return [None] * len(outcomes)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS if is_needed else _SHORT_PATIENCE_SECONDS):
                receipts = dict(zip(arrivals, await store.submit(list(arrivals.values())), strict=True))
        except (StoreError, TimeoutError) as error:
            if is_needed:
                raise error if isinstance(error, StoreError) else not_answering() from None
            receipts = {}  # an automatic decision goes out all the same
        return list(map(receipts.get, range(len(outcomes))))

    def reload(self, by: str) -> Swap:
        try:
            swap = self.models.reload()
        except (FarzError, OSError) as error:
            log.warning("The model was not reloaded, and the old one still serves. %s", error)
            raise Problem(409, "reload_failed", f"The old model still serves. {error}") from None
        self._tell(swap, by, "reloaded")
        return swap

    def undo_reload(self, by: str) -> Swap:
        if not (swap := self.models.undo()):
            raise Problem(409, "nothing_to_undo", "There has been no reload since the start, or since the last undo.")
        self._tell(swap, by, "reload_undone")
        return swap

    def _tell(self, swap: Swap, by: str, action: events.Action) -> None:
        log.info("Now serving the model %s." if swap.changed else "The model %s is unchanged.", swap.model)
        if self.llm and swap.changed and (why := why_untrusted(self.models.current.model, self.llm)):
            log.warning("The language model's opinion now decides nothing: %s.", why)
        if self.database and swap.changed:
            with suppress(StoreError):  # the swap has happened, and the log has it
                events.note(self.database, by, action, model=swap.model)
