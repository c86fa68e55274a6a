"""Datetimes as Django understands them, with and without `USE_TZ`."""

from datetime import datetime

from django.conf import settings
from django.utils import timezone

from ..exceptions import InvalidArgument
from ..ids.layout import Layout, from_unix_ms, to_unix_us
from ..ids.parsing import brief


def unix_us(moment: datetime) -> int:
    """A naive datetime is in `TIME_ZONE`, as it is to the ORM."""
    if not isinstance(moment, datetime):
        raise InvalidArgument(f"Pass a datetime, not {brief(moment)}.")
    if timezone.is_naive(moment):
        moment = moment.replace(tzinfo=timezone.get_default_timezone())
    return to_unix_us(moment)


def timestamp_of(key: int | None, layout: Layout) -> datetime | None:
    """The time of a stored key as a `DateTimeField` would hold it, or None if it has none."""
    if key is None or (unix_ms := layout.unix_ms_of(key)) is None:
        return None
    moment = from_unix_ms(unix_ms)
    return (
        moment if settings.USE_TZ else timezone.make_naive(moment, timezone.get_default_timezone())
    )
