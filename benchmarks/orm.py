"""What each kind of key costs a model."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.core.management import call_command
from django.db import connections, transaction
from django.test import override_settings

from harness.backends import Farm

from .measuring import at_most, heading, interleaved, row
from .models import BigAuto, Preset, Snowflake, UUIDv4, UUIDv7

_MODELS = (Snowflake, BigAuto, UUIDv4, UUIDv7)
_DATABASES = {"SQLite": ("default", "auto"), "PostgreSQL": ("postgresql", "database://postgresql")}


@contextmanager
def empty_tables(farm: Farm, database: str) -> Iterator[str]:
    """Yields the alias, with IDs coming from the store that "auto" would choose there."""
    alias, store = _DATABASES[database]
    if alias != "default":
        farm.server(alias)  # Raises if it is not installed.
    with connections[alias].schema_editor() as editor:
        for model in (*_MODELS, Preset):
            editor.create_model(model)
    with override_settings(SNOWFLAKE={"STORE": store}):
        call_command("migrate", "django_snowflake", database=alias, verbosity=0)
        yield alias
    with connections[alias].schema_editor() as editor:
        for model in (*_MODELS, Preset):
            editor.delete_model(model)


def create(model: Any, alias: str, count: int) -> None:
    for _ in range(count):
        model.objects.using(alias).create()


def bulk_create(model: Any, alias: str, count: int) -> None:
    model.objects.using(alias).bulk_create([model() for _ in range(count)])


def inserts(farm: Farm) -> None:
    heading("Inserts", "Work", "µs per row", "Against", "Ratio", "Target", "Preset key, ratio")
    cases = [
        ("`create()`", create, 100, 300, BigAuto, 1.1),
        ("`bulk_create`, 1,000 rows", bulk_create, 1000, 100, UUIDv7, 1),
        ("`bulk_create`, 100,000 rows", bulk_create, 100_000, 6, UUIDv7, 1),
    ]
    for database in _DATABASES:
        for title, work, count, rounds, rival, target in cases:
            # In one transaction, since a commit for each row would drown the difference.
            with empty_tables(farm, database) as alias, transaction.atomic(alias):
                keys = (Snowflake, rival, Preset)
                rivals = {model.__name__: partial(work, model, alias, count) for model in keys}
                times = interleaved(rivals, rounds).values()
            ours, theirs, preset = (seconds / count * 1e6 for seconds in times)
            against, verdict = f"{theirs:.1f} with {rival.__name__}", at_most(ours / theirs, target)
            row(f"{title}, {database}", f"{ours:.1f}", against, *verdict, f"{preset / theirs:.2f}")


def indexes(farm: Farm) -> None:
    heading("A million rows on PostgreSQL", "Key", "Index, MB", "Rows a second")
    with empty_tables(farm, "PostgreSQL") as alias, connections[alias].cursor() as cursor:
        seconds: Counter[Any] = Counter()
        for _ in range(100):
            for model in _MODELS:
                began_at = time.perf_counter()
                bulk_create(model, alias, 10_000)
                seconds[model] += time.perf_counter() - began_at
        for model in _MODELS:
            cursor.execute("SELECT pg_indexes_size(%s)", [model._meta.db_table])
            row(model.__name__, f"{cursor.fetchone()[0] / 1e6:.1f}", f"{1e6 / seconds[model]:,.0f}")
