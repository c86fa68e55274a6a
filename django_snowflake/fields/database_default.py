"""IDs for rows that plain SQL inserts: `db_default=NextSnowflakeID()`."""

from __future__ import annotations

from typing import Any

from django.core.checks import CheckMessage, Error, Warning
from django.db import NotSupportedError, connections, models, router
from django.db.models.sql import Query
from django.utils.deconstruct import deconstructible

from ..conf import config
from ..exceptions import ConfigurationError
from ..runtime.services import services

_SMALLEST_POOL = 3  # One ID for the database, one to lease and one to share.
# This NULL, which MariaDB would refuse if it were a constant, makes an INSERT without an ID fail.
MYSQL_DEFAULT = "NULLIF(CURRENT_DATE, CURRENT_DATE)"


@deconstructible(path="django_snowflake.fields.NextSnowflakeID")
class NextSnowflakeID(models.Func):
    """A new ID for each row, made by the database."""

    template = "django_snowflake_next_id()"
    arity = 0
    output_field = models.BigIntegerField()

    def as_mysql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        if type(compiler.query) is not Query or compiler.query.alias_map:
            raise NotSupportedError("MySQL cannot make IDs. Set them from next_ids() instead.")
        return MYSQL_DEFAULT, []


def has_the_default(field: Any) -> bool:
    return isinstance(getattr(field, "db_default", None), NextSnowflakeID)


def check_the_default(field: Any) -> list[CheckMessage]:
    alias = router.db_for_write(field.model)
    try:
        if connections[alias].vendor != "postgresql":
            return []
        options, store_alias = config().options, services().sequence_alias
    except ConfigurationError:
        return []  # E001 reports it.
    if alias != store_alias:
        text = (
            f"NextSnowflakeID() needs the database {alias!r} to be the store. Otherwise it and "
            "the store could hand out the same IDs."
        )
        store = "database" if alias == "default" else f"database://{alias}"
        hint = f'Set SNOWFLAKE["STORE"] to "{store}", or remove db_default.'
        return [Error(text, hint=hint, obj=field, id="django_snowflake.E006")]
    ceded = range(
        max(options.pool.start, options.fallback_pool.start),
        min(options.pool.stop, options.fallback_pool.stop),
    )
    if len(options.pool) - len(ceded) < _SMALLEST_POOL:
        text = "NextSnowflakeID() needs a worker ID for the database, and there is none to spare."
        hint = f"Use a layout and a WORKER_POOL with at least {_SMALLEST_POOL} worker IDs."
        return [Error(text, hint=hint, obj=field, id="django_snowflake.E007")]
    if options.strict_clock or options.rollback != "logical":
        text = "IDs that plain SQL gets follow neither STRICT_CLOCK nor ROLLBACK."
        hint = "Remove db_default, or silence this if only Python's IDs need those settings."
        return [Warning(text, hint=hint, obj=field, id="django_snowflake.W007")]
    return []
