"""The model that is served, and how another takes its place while requests go on."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from farz.errors import ModelError
from farz.model.explanation import CaseTexts
from farz.model.model import Model
from farz.model.traffic import Traffic
from farz.server.exchange import Exchange, Lineup

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    """A request takes the current one once, so that all of its reply comes from one model."""

    model: Model
    traffic: Traffic
    """Only the batcher's thread has it review decisions."""
    fingerprint: str
    cases: CaseTexts | None

    @classmethod
    def of(cls, model: Model, cases: CaseTexts | None = None) -> "Served":
        model.predict(["سؤال"])  # no caller pays for warming up, and a model that cannot predict is never served
        return cls(model, model.traffic(), model.fingerprint_in_use or "unsaved", cases)

    @property
    def notices(self) -> list[str]:
        return self.traffic.notices


@dataclass(frozen=True)
class ModelSource:
    load_model: Callable[[], Model]
    load_cases: Callable[[Model], CaseTexts | None] = lambda model: None


@dataclass(frozen=True)
class Swap:
    model: str
    previous: str | None
    """The one that an undo would bring back."""
    changed: bool


class ServedModels:
    """The current model and the one before it. With an exchange, all the workers of a service have the same."""

    def __init__(self, source: ModelSource, exchange: Exchange | None = None) -> None:
        self._source, self._exchange, self._lock = source, exchange, threading.Lock()
        self._previous: Served | None = None
        if exchange:
            with exchange.turn():
                self._lineup = exchange.lineup()
                self.current = self._served(exchange.model(self._lineup.current))
                exchange.report(self._lineup)
        else:
            self.current = self._served(source.load_model())
            self._lineup = Lineup(self.current.fingerprint, None)

    @property
    def previous_fingerprint(self) -> str | None:
        return self._lineup.previous

    def reload(self) -> Swap:
        """Load the folder again. If that fails, nothing changes."""
        with self._changing():
            loaded = self._served(self._source.load_model())
            changed = loaded.fingerprint != self.current.fingerprint
            if changed:
                self._swap(loaded, previous=self.current)
        return Swap(loaded.fingerprint, self._lineup.previous, changed)

    def undo(self) -> Swap | None:
        """Bring back the model from before the last reload, if there is one. Its folder may be gone."""
        with self._changing():
            if self._lineup.previous is None:
                return None
            self._swap(restored := self._recall(self._lineup.previous), previous=None)
        return Swap(restored.fingerprint, None, changed=True)

    def follow(self) -> None:
        """Take over a change that another worker has made."""
        if self._exchange and self._exchange.lineup() != self._lineup:
            with self._lock, self._exchange.turn():
                self._catch_up(self._exchange)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        exchange = self._exchange
        with self._lock, exchange.turn() if exchange else nullcontext():
            if exchange:
                self._catch_up(exchange)
            yield
        if exchange:
            exchange.wait_for_workers()

    def _swap(self, current: Served, previous: Served | None) -> None:
        lineup = Lineup(current.fingerprint, previous.fingerprint if previous else None)
        if self._exchange:
            self._exchange.publish(lineup, current.model)
            self._exchange.report(lineup)
        self.current, self._previous, self._lineup = current, previous, lineup

    def _catch_up(self, exchange: Exchange) -> None:
        if (lineup := exchange.lineup()) != self._lineup:
            before = self.current
            self.current, self._lineup = self._recall(lineup.current), lineup
            self._previous = before if before.fingerprint == lineup.previous else None
            exchange.report(lineup)

    def _recall(self, fingerprint: str) -> Served:
        for served in filter(None, (self.current, self._previous)):
            if served.fingerprint == fingerprint:
                return served
        if not self._exchange:
            raise ModelError("That model is no longer in memory.")
        return self._served(self._exchange.model(fingerprint))

    def _served(self, model: Model) -> Served:
        return Served.of(model, self._source.load_cases(model))
