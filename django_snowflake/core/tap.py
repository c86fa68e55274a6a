"""Keeps migrations loading that wrote `default=next_id` as `core.tap.Tap.next_id`."""

from ..runtime.api import next_id


class Tap:
    next_id = staticmethod(next_id)
