"""What a public ID costs: finding its row, and making its text."""

import random
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.db import connections, models
from django.test import override_settings
from sqids import Sqids

from django_snowflake.fields import PublicIDField, SnowflakeAutoField
from harness.backends import Farm

from .measuring import at_least, at_most, heading, interleaved, row

_DATABASES = {"SQLite": "default", "PostgreSQL": "postgresql"}
_FORMS = ("plain", "opaque")
_ROWS, _SAMPLE = 10_000, 50


class Parcel(models.Model):
    id = SnowflakeAutoField(primary_key=True)
    plain = PublicIDField("par")
    opaque = PublicIDField("box", opaque=True)


@contextmanager
def parcels(farm: Farm, alias: str) -> Iterator[list[Parcel]]:
    """Yields a sample of the rows in a filled table."""
    if alias != "default":
        farm.server(alias)  # Raises if it is not installed.
    with connections[alias].schema_editor() as editor:
        editor.create_model(Parcel)
    rows = Parcel.objects.using(alias).bulk_create(Parcel() for _ in range(_ROWS))
    yield random.Random(0).sample(rows, _SAMPLE)
    with connections[alias].schema_editor() as editor:
        editor.delete_model(Parcel)


def find(alias: str, name: str, values: Sequence[object]) -> None:
    rows = Parcel.objects.using(alias)
    for value in values:
        rows.get(**{name: value})


def microseconds(rivals: dict[str, Callable[[], Any]]) -> dict[str, float]:
    return {name: seconds / _SAMPLE * 1e6 for name, seconds in interleaved(rivals, 200).items()}


def lookups(farm: Farm) -> None:
    heading("Finding a row by public ID", "Work", "µs", "µs by `pk`", "Ratio", "Target")
    for database, alias in _DATABASES.items():
        with parcels(farm, alias) as sample:
            values = {name: [getattr(each, name) for each in sample] for name in ("pk", *_FORMS)}
            times = microseconds(
                {name: partial(find, alias, name, values[name]) for name in values}
            )
        for form in _FORMS:
            verdict = at_most(times[form] / times["pk"], 1.1)
            row(f"{form}, {database}", f"{times[form]:.0f}", f"{times['pk']:.0f}", *verdict)


def encoding(farm: Farm) -> None:
    heading("Making a public ID", "Form", "µs", "µs with sqids", "Times as fast", "Target")
    sqids = Sqids()
    with parcels(farm, "default") as sample:
        times = microseconds(
            {
                "plain": lambda: [each.plain for each in sample],
                "opaque": lambda: [each.opaque for each in sample],
                "sqids": lambda: [sqids.encode([each.pk]) for each in sample],
            }
        )
    for form in _FORMS:
        verdict = at_least(times["sqids"] / times[form], 1)
        row(form, f"{times[form]:.1f}", f"{times['sqids']:.1f}", *verdict)


def public_ids(farm: Farm) -> None:
    with override_settings(SNOWFLAKE={"PUBLIC_ID_KEYS": [secrets.token_urlsafe()]}):
        encoding(farm)
        lookups(farm)
