"""What a generator asks of a store, and what it gets.

The store keeps one *mark* per worker ID: every position below it has been handed out. It grants
a range of positions by raising the mark, atomically and durably. Grants therefore never overlap,
and IDs, which come only from grants, never repeat. No clock is part of that argument.
"""

from dataclasses import dataclass
from typing import Protocol

from ..ids.layout import Layout

HORIZON_MS = 20_000
"""How far ahead of its own clock a store believes a caller. Redis's fence depends on every
release agreeing on this number."""


@dataclass(frozen=True)
class Terms:
    """What a process expects of a store. The store records it, and refuses a conflict."""

    layout: Layout
    pool: range
    fallback_pool: range = range(0)


@dataclass(frozen=True)
class Request:
    terms: Terms
    floor: int
    size: int
    clock_ms: int
    """The caller's time, which the store compares with its horizon."""
    worker_id: int | None = None


@dataclass(frozen=True)
class Grant:
    """The positions from `start` up to but excluding `end`."""

    worker_id: int
    start: int
    end: int
    store_ms: int | None
    """The store's clock, if it has one of its own."""


class PastHorizon(Exception):
    """The store granted nothing, because the request lies too far ahead of its clock."""

    def __init__(self, store_ms: int) -> None:
        self.store_ms = store_ms


class Grantor(Protocol):
    def claim(self, request: Request) -> Grant | None:
        """Lease an unassigned worker ID whose mark is at or below the floor: the request's own
        if possible, else the pool's lowest. None if there is none."""

    def reserve(self, request: Request) -> Grant:
        """Grant the next positions of the request's worker ID, which this assigns; or without
        one, of the ID that the pool keeps for sharing."""

    def cede_fallback_pool(self, terms: Terms) -> int:
        """Grant no more from the fallback's pool. Return its highest mark, since a lease from
        before may still be live."""

    def now_ms(self) -> int | None:
        """The store's clock, if it has one of its own."""
