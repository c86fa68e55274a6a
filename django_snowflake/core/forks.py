"""Noticing a fork, even one that ran no at-fork hooks (uWSGI's, by default)."""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")

_MADV_WIPEONFORK = 18
_hooked_forks = 0
_guard: ForkGuard = b"\0"


class ForkGuard(Protocol):
    """`guard[0]` is true in the process that made the guard, and false in its descendants."""

    def __getitem__(self, index: int, /) -> int: ...


class PidGuard:
    """The portable guard. Forks are counted too, since a descendant can get the same pid."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._forks = _hooked_forks

    def __getitem__(self, index: int, /) -> bool:
        return self._pid == os.getpid() and self._forks == _hooked_forks


def _count_fork() -> None:
    global _hooked_forks
    _hooked_forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


def wiped_page() -> mmap.mmap | None:
    """A page that Linux zeroes in a child: a guard that costs no system call to read."""
    if sys.platform != "linux":
        return None
    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    # Some emulators accept any advice and follow none, so nonsense has to be refused.
    if _takes_advice(page, -1) or not _takes_advice(page, _MADV_WIPEONFORK):
        return None
    page[0] = 1
    return page


def _takes_advice(page: mmap.mmap, advice: int) -> bool:
    try:
        page.madvise(advice)
    except OSError:
        return False
    return True


def fork_guard() -> ForkGuard:
    """This process's guard."""
    global _guard
    if not _guard[0]:
        _guard = wiped_page() or PidGuard()
    return _guard


class PerProcess(Generic[T]):
    """A value that each process builds for itself on first use.

    It takes no lock, since a fork could leave one held for good. `build` must be free of side
    effects: racing threads may each call it, and all get the one result that was kept.
    """

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        # One entry per ancestor. They stay referenced so that no finalizer in a child
        # says goodbye on a socket that the parent still uses.
        self._lineage: dict[int, tuple[ForkGuard, T]] = {}

    def get(self) -> T:
        depth = 0
        while True:
            guard, value = self._lineage.get(depth) or self._lineage.setdefault(
                depth, (fork_guard(), self._build())
            )
            if guard[0]:
                return value
            depth += 1
