"""Asking a store ahead of need, waiting for it, and behaving well while it is down."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from concurrent import futures
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from ..ids.errors import SnowflakeError, StoreUnavailable
from .context import Context

T = TypeVar("T")
R = TypeVar("R")

_RETRY_DELAYS = (0.010, 0.030)
_REST = 1.0
_REST_IF_OPTIONAL = 10.0
_TIMEOUTS_IN_A_CALL = len(_RETRY_DELAYS) + 3  # Every try, and some slack.
_SLICE = 0.02


def fulfil(future: futures.Future[T], call: Callable[[], T]) -> None:
    try:
        future.set_result(call())
    except BaseException as error:
        future.set_exception(error)


def finishes(future: futures.Future[Any], seconds: float) -> bool:
    """Wait in slices, and count those rather than the clock: time that this process spends
    waiting to be scheduled is not the store's, and a frozen clock ends no wait."""
    slices = 0 if sys.is_finalizing() else math.ceil(seconds / _SLICE)
    return future.done() or any(futures.wait([future], _SLICE).done for _ in range(slices))


class State(Enum):
    UP = auto()
    """A caller waits for the store, which gets three tries."""
    DOWN = auto()
    """It has just failed. A caller starts a probe, and hardly waits."""
    PROBING = auto()
    """Callers share what is left of that short wait, so they do not each pay a timeout."""
    UNKNOWN = auto()
    """It failed long ago, which says nothing about now. A caller waits for one try."""


class Prefetch(Generic[T]):
    """One question at a time to one store. Its owner's lock covers it: a background thread only
    talks to the store, and the answer takes effect when a caller collects it."""

    def __init__(self, context: Context) -> None:
        self._context, self._timeout = context, context.options.timeout
        self._pending: futures.Future[T | None] | None = None
        self._optional = False
        self._asked_at = self._failed_at = -math.inf
        self._rest = 0.0
        self.outage: str | None = None

    @property
    def state(self) -> State:
        if self.outage is None:
            return State.UP
        if self._is_old(self._failed_at):
            return State.UNKNOWN
        return State.PROBING if self._pending else State.DOWN

    @property
    def worth_waiting_for(self) -> bool:
        return self.state in (State.UP, State.UNKNOWN)

    @property
    def idle(self) -> bool:
        return self._pending is None and self._context.since(self._asked_at) >= self._rest

    def start(self, ask: Callable[[], T | None], optional: bool = False) -> None:
        """Ask in the background. If the answer is `optional`, its failure is no alert."""
        future: futures.Future[T | None] = futures.Future()
        call = self._with_retries(ask) if self.outage is None and not optional else ask
        self._pending, self._optional = future, optional
        self._asked_at = self._context.clock.monotonic()
        self._rest = _REST_IF_OPTIONAL if optional else _REST
        try:
            if sys.is_finalizing():  # Python 3.11 would wait for the thread for good.
                raise RuntimeError
            self._context.spawn(lambda: fulfil(future, call))
        except RuntimeError:  # No thread can start, as in an atexit handler.
            fulfil(future, call)

    def collect(self) -> T | None:
        """The answer that arrived in the background, if one has."""
        future = self._pending
        if future is None:
            return None
        if not future.done():
            if self._is_old(self._asked_at):  # A fork can leave nobody asking.
                self._pending = None
            return None
        self._pending = None
        if error := future.exception():
            # If the cause lasts, the caller who needs an answer will meet it.
            if not self._optional:
                self._note_failure(error, self._asked_at)
            return None
        answer = future.result()
        if answer is not None:
            self.outage, self._rest = None, 0
        return answer

    def wait(self, plan: Callable[[], Callable[[], T]]) -> T:
        """The answer that is on its way, or else that to the question which `plan` makes."""
        if self._pending and self.worth_waiting_for:
            finishes(self._pending, _TIMEOUTS_IN_A_CALL * self._timeout)
        if (answer := self.collect()) is not None:
            return answer
        if self.state is State.DOWN:
            self.start(plan())
        if self._pending and self.state is State.PROBING:
            finishes(self._pending, self._timeout / 4 - self._context.since(self._asked_at))
            if (answer := self.collect()) is not None:
                return answer
            if self.outage is not None:
                raise StoreUnavailable(self.outage)
        return self.ask_now(self._with_retries(plan()) if self.outage is None else plan())

    def ask_now(self, ask: Callable[[], R]) -> R:
        """Ask on this thread, in place of any question that is still open."""
        self._pending = None
        try:
            answer = ask()
        except Exception as error:
            self._asked_at, self._rest = self._context.clock.monotonic(), _REST
            self._note_failure(error, self._asked_at)
            raise
        self.outage, self._rest = None, 0
        return answer

    def _note_failure(self, error: BaseException, at: float) -> None:
        # A refusal is not an outage: callers must see it, and no fallback may hide it.
        self.outage = str(error) if isinstance(error, StoreUnavailable) else None
        self._failed_at = at
        if isinstance(error, SnowflakeError):
            self._context.outbox.add("store_failed", str(error), error=error)

    def _is_old(self, monotonic: float) -> bool:
        return self._context.since(monotonic) > _TIMEOUTS_IN_A_CALL * self._timeout

    def _with_retries(self, ask: Callable[[], R]) -> Callable[[], R]:
        def call() -> R:
            for delay in _RETRY_DELAYS:
                try:
                    return ask()
                except StoreUnavailable:
                    self._context.clock.sleep(delay)
            return ask()

        return call
