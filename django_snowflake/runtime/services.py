"""Building the generator and the counters from the settings, on first use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from django.core.signals import setting_changed
from django.dispatch import receiver

from ..conf import config
from ..core.generator import Generator
from ..core.segments import Counters
from ..core.tap import Tap
from ..signals import Announcer
from ..stores.client import StoreClient


class Services:
    def __init__(self) -> None:
        settings = config()
        options, announce = settings.options, Announcer()

        def client(url: str) -> StoreClient:
            # Tests may try several layouts in one process, and a store accepts only one.
            return StoreClient(url, options.timeout, memory_space=str(options.layout))

        self.store = client(settings.store)
        self.fallback = client(settings.fallback_store) if settings.fallback_store else None
        self.segment_store = client(settings.segment_store)
        self.generator = Generator(options, self.store, self.fallback, on_alert=announce, tap=tap)
        self.counters = Counters(
            self.segment_store, settings.steps_of, timeout=options.timeout, on_alert=announce
        )


class StandIn(Protocol):
    """What `django_snowflake.testing` puts in the services' place."""

    counters: Counters

    def next_ids(self, count: int) -> list[int]: ...


tap = Tap(lambda: draw(1)[0])
_built: dict[str, Services] = {}
_stand_ins: list[StandIn] = []


def services() -> Services:
    # No lock, which a fork could leave held. Of two racing builds, both threads use the first.
    return _built.get("services") or _built.setdefault("services", Services())


def draw(count: int) -> list[int]:
    return (_stand_ins[-1] if _stand_ins else services().generator).next_ids(count)


def counters() -> Counters:
    return (_stand_ins[-1] if _stand_ins else services()).counters


@contextmanager
def replaced_by(stand_in: StandIn) -> Iterator[None]:
    _stand_ins.append(stand_in)
    tap.close()
    try:
        yield
    finally:
        _stand_ins.remove(stand_in)


@receiver(setting_changed)
def _rebuild(setting: str, **kwargs: Any) -> None:
    if setting == "SNOWFLAKE":
        config.cache_clear()
        _built.clear()
        tap.close()
