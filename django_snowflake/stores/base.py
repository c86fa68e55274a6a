"""The contract of a store, and the granting that is built on it."""

from __future__ import annotations

import os
import random
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice

from ..core.grants import HORIZON_MS, Grant, PastHorizon, Request, Terms
from ..exceptions import StoreUnavailable
from .records import CHARTER_KEY, MARK_PREFIX, Charter, Mark, damaged, worker_of_key
from .rules import admit, leasable_spans, shared_worker

_random = random.SystemRandom()  # Forked siblings must not back off in step.


def attempts() -> Iterator[None]:
    """The rounds of a compare-and-swap loop, which ends with `raise contended()`."""
    for lost in range(100):
        if lost > 1:
            time.sleep(_random.uniform(0, min(lost, 20)) / 1000)
        yield


def contended() -> StoreUnavailable:
    return StoreUnavailable("A record is locked, or too many processes are changing it.")


def holder() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


class Store(ABC):
    """Texts under keys, with an atomic and durable compare-and-swap.

    Nothing is locked between calls, so a paused process holds nobody up. An instance is used
    by one thread at a time. It should connect on first use, never in `__init__`, and let each
    call end within `timeout` seconds. Any exception counts as the store being unavailable.
    """

    keeps_counters = True
    """False if the store can forget: a counter has no clock to recover by."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url, self.timeout = url, timeout
        self._charters: dict[tuple[Terms, int | None], Charter] = {}

    @abstractmethod
    def read(self, key: str) -> str | None:
        """The text under `key`, or None if there has never been one."""

    @abstractmethod
    def scan(self, prefix: str) -> dict[str, str]:
        """Every key that starts with `prefix`, with its text."""

    @abstractmethod
    def swap(self, key: str, old: str | None, new: str) -> bool:
        """Write `new` only if the text is still `old`. Return True only once it is durable."""

    def now_ms(self) -> int | None:
        """The store's own clock in Unix milliseconds, if it has one."""
        return None

    def close(self) -> None:  # noqa: B027
        """Give up any connection. The instance is not used again."""

    def forgotten_until_ms(self) -> int:
        """The time by which every grant that the store may have forgotten ends."""
        return 0

    def claim(self, request: Request) -> Grant | None:
        return self._grant(request, lease=True)

    def reserve(self, request: Request) -> Grant:
        grant = self._grant(request, lease=False)
        assert grant is not None
        return grant

    def cede_fallback_pool(self, terms: Terms) -> int:
        marks = self.load_marks(self.amend_charter(lambda old: admit(old, terms)))
        ceded = [mark.position for worker, mark in marks.items() if worker in terms.fallback_pool]
        return max(ceded, default=0)

    def load_marks(self, charter: Charter) -> dict[int, Mark]:
        return {
            worker_of_key(key): Mark.load(key, text, charter.layout)
            for key, text in self.scan(charter.mark_prefix).items()
        }

    def load_charter(self) -> Charter | None:
        text = self.read(CHARTER_KEY)
        # Marks are written after the charter, so look again before calling it lost.
        if text is None and self.scan(MARK_PREFIX) and (text := self.read(CHARTER_KEY)) is None:
            raise damaged(CHARTER_KEY, "is missing")
        return None if text is None else Charter.load(text)

    def amend_charter(self, amend: Callable[[Charter | None], Charter]) -> Charter:
        for _ in attempts():
            old = self.load_charter()
            new = amend(old)
            if old is not None and new == old:
                return old
            if self.swap(CHARTER_KEY, old.text if old else None, text := new.dump()):
                return replace(new, text=text)
        raise contended()

    def _grant(self, request: Request, lease: bool) -> Grant | None:
        terms, pinned = request.terms, None if lease else request.worker_id
        for _ in attempts():
            # Reusing the last grant's charter is safe, as each grant checks that it still stands.
            charter = self._charters.pop((terms, pinned), None) or self.amend_charter(
                lambda old: admit(old, terms, pinned)
            )
            floor = max(request.floor, charter.first_tick * charter.layout.per_tick)
            worker_id = request.worker_id
            if lease and worker_id is not None:
                spans = leasable_spans(charter, terms.pool)
                worker_id = worker_id if any(worker_id in span for span in spans) else None
            elif not lease and worker_id is None:
                worker_id = shared_worker(charter, terms.pool)
            settled = replace(request, floor=floor, worker_id=worker_id)
            grant, charter_stands = self._raise_mark(settled, lease, charter)
            if charter_stands:
                self._charters[terms, pinned] = charter
                return grant
        raise contended()

    def _raise_mark(
        self, request: Request, lease: bool, charter: Charter
    ) -> tuple[Grant | None, bool]:
        """The grant, and whether the charter that it was made under still stands."""
        store_ms = self.now_ms()
        if store_ms is not None and request.clock_ms > store_ms + HORIZON_MS:
            raise PastHorizon(store_ms)
        grant = None
        for worker_id, text in self._candidates(request, lease, charter):
            key, mark = f"{charter.mark_prefix}{worker_id}", _position(charter, worker_id, text)
            if lease and mark > request.floor:
                continue
            start = max(mark, request.floor)
            raised = Mark(start + request.size, holder())
            if self.swap(key, text, raised.dump(charter.layout)):
                grant = Grant(worker_id, start, raised.position, store_ms)
                break
        # We write a mark and then read the charter; whoever changes the charter then reads the
        # marks. So at least one of the two sees the other.
        return grant, self.read(CHARTER_KEY) == charter.text

    def _candidates(
        self, request: Request, lease: bool, charter: Charter
    ) -> Iterator[tuple[int, str | None]]:
        """The worker IDs to try, each with the text of its mark."""
        prefix = charter.mark_prefix
        if request.worker_id is not None:
            for _ in range(1) if lease else attempts():
                yield request.worker_id, self.read(f"{prefix}{request.worker_id}")
        if not lease:
            raise contended()
        marks = self.scan(prefix)
        pool = chain(*leasable_spans(charter, request.terms.pool))
        texts = ((worker_id, marks.get(f"{prefix}{worker_id}")) for worker_id in pool)
        free = (pair for pair in texts if _position(charter, *pair) <= request.floor)
        # The lowest first. Each lost race widens the choice, so that a mass start spreads out.
        choices = list(islice(free, 1))
        while choices:
            yield choices.pop(_random.randrange(len(choices)))
            choices += islice(free, len(choices) + 2)


def _position(charter: Charter, worker_id: int, text: str | None) -> int:
    key = f"{charter.mark_prefix}{worker_id}"
    return 0 if text is None else Mark.load(key, text, charter.layout).position
