"""An ID taken apart."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from .errors import InvalidID
from .layout import Layout, from_unix_ms
from .parsing import parse_id


@dataclass(frozen=True)
class DecodedID:
    id: int
    unix_ms: int
    worker_id: int
    sequence: int
    degraded: bool
    """The fallback store granted it."""
    dated: bool
    """False for a key so small that it came from a counter: its timestamp means nothing."""
    _layout: Layout = field(repr=False)
    _skew_ms: float = field(repr=False)

    @property
    def parts(self) -> Mapping[str, int]:
        return self._layout.split(self.id)

    @property
    def timestamp(self) -> datetime:
        return from_unix_ms(self.unix_ms)

    @property
    def earliest(self) -> datetime:
        return from_unix_ms(self.unix_ms - self._skew_ms)

    @property
    def latest(self) -> datetime:
        return from_unix_ms(self.unix_ms + self._layout.tick_ms + self._skew_ms)


def decode_id(
    value: object, layout: Layout, skew_ms: float = 0, degraded_workers: range = range(0)
) -> DecodedID:
    number = parse_id(value)
    parts = layout.split(number)
    if number > layout.max_id or parts["time"] >= layout.end_tick:
        raise InvalidID(f"{number} is too large for the layout ({layout}). Is it another's ID?")
    worker_id = layout.worker_of(parts)
    dated = parts["time"] >= layout.first_dated_tick
    return DecodedID(
        id=number,
        unix_ms=layout.start_of(parts["time"]),
        worker_id=worker_id,
        sequence=parts["sequence"],
        degraded=dated and worker_id in degraded_workers,
        dated=dated,
        _layout=layout,
        _skew_ms=skew_ms,
    )
