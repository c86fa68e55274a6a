"""Checks for columns too narrow for the keys that they will hold.

A foreign key takes its width from its target. A generic relation's column is declared by hand.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.apps import AppConfig, apps
from django.core.checks import CheckMessage, Warning
from django.core.exceptions import FieldDoesNotExist
from django.db import models
from django.db.backends.base.operations import BaseDatabaseOperations

from ..exceptions import ConfigurationError
from ..fields.snowflake import snowflake_behind

_Model = type[models.Model]

# Tags reach this table only through a TaggableManager, which always declares its relation.
_TAGGIT_TABLE = "taggit.TaggedItem"
_WIDEN = "Make it a BigIntegerField or a CharField(max_length=255), and migrate."
_REPLACE_TAGGIT_TABLE = (
    "Give TaggableManager a through= model based on CommonGenericTaggedItemBase and "
    "TaggedItemBase, with object_id = BigIntegerField(db_index=True)."
)


def check_column_widths(
    app_configs: Sequence[AppConfig] | None = None, **kwargs: Any
) -> list[CheckMessage]:
    chosen = [model for app in app_configs or apps.get_app_configs() for model in app.get_models()]
    try:
        return [*_check_declared_relations(chosen), *_check_open_relations(chosen)]
    except ConfigurationError:
        return []  # check_settings reports it.


def _check_declared_relations(chosen: list[_Model]) -> Iterator[CheckMessage]:
    for model in chosen:
        for column, key in _joins_of(model):
            if _is_too_narrow(column, key):
                yield Warning(
                    f"{column} ({type(column).__name__}) is too narrow for the Snowflake IDs of "
                    f"{key}, which it will hold.",
                    hint=_REPLACE_TAGGIT_TABLE
                    if column.model._meta.label == _TAGGIT_TABLE
                    else _WIDEN,
                    obj=model,
                    id="django_snowflake.W004",
                )


def _check_open_relations(chosen: list[_Model]) -> Iterator[CheckMessage]:
    """A generic foreign key that no model claims with a `GenericRelation` may point anywhere."""
    everyone = apps.get_models()
    claimed = {column for model in everyone for column, _ in _joins_of(model)}
    for model in chosen:
        for content_type, column in _generic_keys_of(model):
            if column in claimed or model._meta.label == _TAGGIT_TABLE:
                continue
            at_risk = (
                target._meta.label
                for target in everyone
                if target is not model
                and _is_too_narrow(column, target._meta.pk)
                and _may_allow(content_type.remote_field.limit_choices_to, target)
            )
            if example := next(at_risk, None):
                yield Warning(
                    f"{column} ({type(column).__name__}) is too narrow for Snowflake keys, and "
                    f"its generic foreign key may point at a model that has them, as {example}.",
                    hint=f"{_WIDEN} If it points only at other models, give each of those a "
                    f"GenericRelation, or name them in {content_type.name}'s limit_choices_to.",
                    obj=model,
                    id="django_snowflake.W005",
                )


def _joins_of(model: _Model) -> Iterator[tuple[Any, Any]]:
    """Each column that a relation of `model` fills, with the key that it is filled from."""
    for field in (*model._meta.local_fields, *model._meta.private_fields):
        if isinstance(field, models.ForeignObject) and not isinstance(field, models.ForeignKey):
            # Django's own checks report a relation that does not resolve.
            with suppress(AttributeError, FieldDoesNotExist, ValueError):
                if not getattr(field, "mti_inherited", False):
                    yield from field.related_fields


def _generic_keys_of(model: _Model) -> Iterator[tuple[Any, Any]]:
    """The two columns of each generic foreign key. Importing its class would need its app."""
    columns = {field.name: field for field in model._meta.local_fields}
    for field in model._meta.private_fields:
        content_type = columns.get(getattr(field, "ct_field", ""))
        column = columns.get(getattr(field, "fk_field", ""))
        if column and isinstance(content_type, models.ForeignKey):
            yield content_type, column


def _is_too_narrow(column: Any, key: object) -> bool:
    try:
        snowflake = snowflake_behind(key)
    except (FieldDoesNotExist, ValueError):
        return False  # An unresolved one-to-one key, which Django reports.
    return snowflake is not None and _largest_value(column) < snowflake.layout.max_id


def _largest_value(column: Any) -> float:
    """Of those that every database keeps exactly. SQLite alone would take any."""
    if isinstance(column, models.CharField) and column.max_length:
        return int(10**column.max_length) - 1
    if isinstance(column, models.DecimalField) and column.max_digits:
        return int(10 ** (column.max_digits - (column.decimal_places or 0))) - 1
    if isinstance(column, models.FloatField):
        return 2**53
    limits = BaseDatabaseOperations.integer_field_ranges.get(column.get_internal_type())
    return limits[1] if limits else float("inf")


def _may_allow(limit: object, target: _Model) -> bool:
    """False only if a content type's `limit_choices_to` plainly rules `target` out."""
    if isinstance(limit, dict):
        limit = models.Q(**limit)
    if isinstance(limit, models.Q) and not limit.negated:
        combine = all if limit.connector == models.Q.AND else any
        return combine(_may_allow(child, target) for child in limit.children)
    names = {"app_label": target._meta.app_label, "model": target._meta.model_name}
    match limit:
        case ("app_label" | "model" as lookup, str(name)):
            return names[lookup] == name
        case ("app_label__in" | "model__in" as lookup, list() | tuple() | set() as allowed):
            return names[lookup.removesuffix("__in")] in allowed
    return True
