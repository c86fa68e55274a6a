"""Calling a store from any thread, with a time limit that holds whatever the store does.

Calls run on a helper thread. That keeps them out of the caller's transaction and event loop,
and lets the caller walk away from a driver that hangs.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from django.db import connections

from ..core.forks import PerProcess, fork_guard
from ..core.grants import Grant, PastHorizon, Request, Terms
from ..core.locks import unless_held
from ..core.tasks import Task
from ..exceptions import SnowflakeError, StoreUnavailable
from . import counters
from .base import Store
from .locating import Location, locate

T = TypeVar("T")

# Long enough for busy shared workers to reuse a connection; short enough that an idle process
# holds none, and that PostgreSQL, which waits five seconds, can drop a test database.
_LINGER = 0.5
_MAX_HUNG_SESSIONS = 4


class StoreClient:
    def __init__(self, setting: str, timeout: float, memory_space: str = "") -> None:
        self._setting, self._timeout, self._memory_space = setting, timeout, memory_space
        self._desk = PerProcess(_Desk)

    @property
    def location(self) -> Location:
        return locate(self._setting, self._memory_space)

    def claim(self, request: Request) -> Grant | None:
        return self.call(lambda store: store.claim(request))

    def reserve(self, request: Request) -> Grant:
        return self.call(lambda store: store.reserve(request))

    def cede_fallback_pool(self, terms: Terms) -> int:
        return self.call(lambda store: store.cede_fallback_pool(terms))

    def now_ms(self) -> int | None:
        return self.call(lambda store: store.now_ms())

    def reserve_values(self, tag: str, size: int, floor: int, needed: int) -> range:
        return self.call(lambda store: counters.reserve_values(store, tag, size, floor, needed))

    def call(self, operation: Callable[[Store], T]) -> T:
        location = self.location
        try:
            return self._desk.get().call(location, self._timeout, operation)
        except StoreUnavailable as error:
            cause = str(error)
        # Raised out here, unchained, because a driver's frames hold the password.
        cause = " ".join(location.scrub(cause).split())
        raise StoreUnavailable(
            f"The store {location} is unavailable; check that it is running and reachable. {cause}"
        )


class _Desk:
    """One process's sessions with a store: the one in use, and any that were given up on."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._condition = threading.Condition(self._lock)
        self._sessions: list[_Session] = []

    def call(self, location: Location, timeout: float, operation: Callable[[Store], T]) -> T:
        # Not `with self._condition`: an exception from a signal handler can leave that held.
        with unless_held(self._lock):
            self._sessions = [session for session in self._sessions if not session.finished]
            session = self._sessions[-1] if self._sessions else None
            fresh = session is None or not session.open or session.location != location
            if session is None or fresh:
                if sum(session.hung for session in self._sessions) >= _MAX_HUNG_SESSIONS:
                    raise StoreUnavailable("Earlier calls are still hanging.")
                session = _Session(location, timeout, self._condition)
                self._sessions.append(session)
            task = session.submit(operation)
        if fresh:
            session.start()
        if not task.wait(timeout):
            # A late answer is dropped. At worst it raised a mark for nothing.
            session.abandon()
            raise StoreUnavailable(f"It did not answer within TIMEOUT ({timeout:g} s).")
        return task.result()


class _Session:
    """A thread with a store instance, which serves calls in turn and ends when idle."""

    def __init__(self, location: Location, timeout: float, condition: threading.Condition) -> None:
        self.location, self._condition = location, condition
        self._store = location.open(timeout)
        self._tasks: deque[Task[Any]] = deque()
        self._same_process = fork_guard()
        self._started = False
        self.open, self.hung, self.finished = True, False, False

    def abandon(self) -> None:
        self.open, self.hung = False, True
        if not self._started:
            self.finished = True

    def submit(self, operation: Callable[[Store], T]) -> Task[T]:
        def run() -> T:
            if not self.open:
                raise StoreUnavailable("The call before this one failed.")
            try:
                return operation(self._store)
            except StoreUnavailable:
                self.open = False  # The connection may be in any state.
                raise
            except (SnowflakeError, PastHorizon):
                raise
            except Exception as error:
                self.open = False
                raise StoreUnavailable(f"{type(error).__name__}: {error}") from None

        task = Task(run)
        self._tasks.append(task)
        self._condition.notify_all()
        return task

    def start(self) -> None:
        try:
            threading.Thread(target=self._work, name="django-snowflake-store", daemon=True).start()
        except RuntimeError:  # No thread can start, as in an atexit handler.
            self._serve(linger=0)

    def _work(self) -> None:
        try:
            self._serve(_LINGER)
        finally:
            # A custom store, or a connection_created receiver, may have opened one.
            if self._same_process[0]:
                connections.close_all()

    def _serve(self, linger: float) -> None:
        self._started = True
        try:
            # Under gevent a child inherits this "thread", and must keep off the parent's socket.
            while (task := self._next_task(linger)) and self._same_process[0]:
                task.run()
        finally:
            self.open = False
            with suppress(Exception):
                if self._same_process[0]:
                    self._store.close()
            self.finished = True

    def _next_task(self, linger: float) -> Task[Any] | None:
        with self._condition:
            if self.open and not self._tasks:
                self._condition.wait(linger)
            if self._tasks:
                return self._tasks.popleft()
            self.open = False
            return None
