"""Segment counters in a store. Like marks, they only rise."""

from collections.abc import Callable

from ..core.segments import check_tag
from ..exceptions import CounterExhausted, InvalidArgument
from ..ids.parsing import MAX_ID, brief, is_integer
from .base import Store, attempts, contended
from .records import COUNTER_PREFIX, Counter


def reserve_values(store: Store, tag: str, size: int, floor: int, needed: int) -> range:
    start = 1

    def advance(current: int | None) -> int:
        nonlocal start
        start = max(current or 1, floor)
        if start + needed - 1 > MAX_ID:
            raise CounterExhausted(
                f"Counter {tag!r} cannot give {needed} more without passing {MAX_ID}, "
                "the end of bigint. Use a new tag and a new column."
            )
        return min(start + size, MAX_ID + 1)

    end = _update(store, tag, advance)
    return range(start, end)


def create_counter(store: Store, tag: str, start: int) -> None:
    _check_value(start)

    def create(current: int | None) -> int:
        if current not in (None, start):
            raise InvalidArgument(
                f"Counter {tag!r} exists, with {current} next. Use `raise` to move it on."
            )
        return start

    _update(store, tag, create)


def raise_counter(store: Store, tag: str, value: int) -> None:
    _check_value(value)

    def lift(current: int | None) -> int:
        if current is None:
            raise InvalidArgument(f"There is no counter {tag!r}. Use `create`, or see `list`.")
        if value < current:
            raise InvalidArgument(
                f"Counter {tag!r} has {current} next, and lowering it would repeat values. "
                f"Give {current} or more."
            )
        return value

    _update(store, tag, lift)


def list_counters(store: Store) -> list[Counter]:
    counters = (Counter.load(key, text) for key, text in store.scan(COUNTER_PREFIX).items())
    return sorted(counters, key=lambda counter: counter.tag)


def _update(store: Store, tag: str, change: Callable[[int | None], int]) -> int:
    check_tag(tag)
    key = Counter.key(tag)
    for _ in attempts():
        text = store.read(key)
        value = change(None if text is None else Counter.load(key, text).next)
        if store.swap(key, text, Counter(tag, value).dump()):
            return value
    raise contended()


def _check_value(value: int) -> None:
    if not is_integer(value) or not 1 <= value <= MAX_ID:
        raise InvalidArgument(f"A counter's value is from 1 to {MAX_ID}, not {brief(value)}.")
