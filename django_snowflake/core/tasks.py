"""Work that is done on another thread, and tried more than once."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ..ids.errors import StoreUnavailable
from .clock import Clock

T = TypeVar("T")
Spawn = Callable[[Callable[[], None]], None]

_RETRY_DELAYS = (0.010, 0.030)


def spawn_thread(work: Callable[[], None]) -> None:
    try:
        threading.Thread(target=work, name="django-snowflake", daemon=True).start()
    except RuntimeError:  # No thread can start, as in an atexit handler.
        work()


class Task(Generic[T]):
    """A call and, once it has run, its outcome. Waiting on it works under a frozen clock."""

    _result: T

    def __init__(self, call: Callable[[], T]) -> None:
        self._call = call
        self._error: Exception | None = None
        self._finished = threading.Event()

    @classmethod
    def completed(cls, call: Callable[[], T]) -> "Task[T]":
        task = cls(call)
        task.run()
        return task

    def run(self) -> None:
        try:
            self._result = self._call()
        except Exception as error:
            self._error = error
        finally:
            self._finished.set()

    def done(self) -> bool:
        return self._finished.is_set()

    def wait(self, seconds: float) -> bool:
        return self._finished.wait(seconds)

    def result(self) -> T:
        if self._error is not None:
            raise self._error
        return self._result


def retry_budget(timeout: float) -> float:
    """How long to wait for a call made `with_retries`. A fork can leave nobody running it."""
    return (len(_RETRY_DELAYS) + 2) * timeout


def with_retries(call: Callable[[], T], clock: Clock) -> T:
    for delay in _RETRY_DELAYS:
        try:
            return call()
        except StoreUnavailable:
            clock.sleep(delay)
    return call()
