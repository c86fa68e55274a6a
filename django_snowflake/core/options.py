"""Everything that shapes a generator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..ids.layout import Layout

Policy = Literal["logical", "wait", "hold", "switch"]

MAX_BORROW_MS = 250
_BLOCK_LIFE_MS = 100
_MAX_BLOCK_DELAY_MS = 1000


@dataclass(frozen=True)
class Options:
    """The settings of the same names, already validated. Durations are in seconds."""

    layout: Layout
    pool: range
    fallback_pool: range = range(0)
    worker_id: int | None = None
    window: float = 10
    timeout: float = 2
    rollback: Policy = "logical"
    rollback_tolerance: float = 0.005
    max_clock_skew: float = 1
    strict_clock: bool = False

    @cached_property
    def skew_ms(self) -> float:
        return self.max_clock_skew * 1000

    @cached_property
    def borrow_ms(self) -> float:
        """How far a burst may run ahead of the clock."""
        return self._affordable(MAX_BORROW_MS) if self.rollback in ("logical", "switch") else 0

    def block_life_ms(self, delay_ms: float) -> float:
        """How long after its tick a shared worker may use a block that took `delay_ms` to come."""
        return self._affordable(_BLOCK_LIFE_MS + min(delay_ms, _MAX_BLOCK_DELAY_MS))

    def _affordable(self, slack_ms: float) -> float:
        # Our own slack must never be what makes a strict clock refuse an ID.
        return min(slack_ms, self.skew_ms / 4) if self.strict_clock else slack_ms
