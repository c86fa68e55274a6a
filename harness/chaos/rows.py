"""Draws for the scenario in which PostgreSQL issues IDs too.

A key counts once a commit has followed it, as in the guarantee. That includes keys which were
rolled back before that commit.
"""

from collections.abc import Callable
from contextlib import suppress

from django.db import OperationalError, connection, models, transaction

from django_snowflake.fields import SnowflakeAutoField

_INSERT = "INSERT INTO chaos_row SELECT FROM generate_series(1, %s) RETURNING id"


class Row(models.Model):
    id = SnowflakeAutoField(primary_key=True)

    class Meta:
        app_label = "chaos"


def saves() -> list[int]:
    def bulk_create() -> list[int]:
        return [row.pk for row in Row.objects.bulk_create([Row() for _ in range(50)])]

    return [*_rolled_back(bulk_create), *bulk_create(), Row.objects.create().pk]


def plain_sql() -> list[int]:
    with suppress(OperationalError), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL statement_timeout = 2")
        cursor.execute(_INSERT, [100_000])
    many = "SELECT django_snowflake_next_id() FROM generate_series(1, %s)"
    return [*_rolled_back(lambda: _select(many, 3000)), *_select(_INSERT, 100)]


def _select(sql: str, count: int) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(sql, [count])
        return [key for (key,) in cursor.fetchall()]


def _rolled_back(draw: Callable[[], list[int]]) -> list[int]:
    with transaction.atomic():
        keys = draw()
        transaction.set_rollback(True)
    return keys
