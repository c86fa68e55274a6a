"""django-ninja support. Import this module before defining any `ModelSchema`."""

from typing import Annotated, Any, get_args

from django.db.models import Model
from ninja.orm import factory
from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from .fields.snowflake import snowflake_behind
from .ids.parsing import parse_id

__all__ = ["SnowflakeID"]

_AS_STRING = PlainSerializer(str, return_type=str)
_DIGITS = WithJsonSchema({"type": "string", "pattern": "^[0-9]{1,19}$"})

SnowflakeID = Annotated[int, PlainValidator(parse_id), _AS_STRING, _DIGITS]
"""An `int` in Python and a string in JSON. It reads strings and exact integers."""


def _read_key(value: Any, info: ValidationInfo) -> int:
    key = value.pk if isinstance(value, Model) else value  # A many-to-many gives whole rows.
    # A response shows what is stored, even an old row's key of -1.
    is_response = "response_status" in (info.context or {})
    return key if is_response and type(key) is int else parse_id(key)


_Key = Annotated[int, PlainValidator(_read_key), _AS_STRING, _DIGITS]
_stock_schema_field = factory.get_schema_field  # type: ignore[attr-defined]


def _schema_field(field: Any, *, depth: int = 0, **options: Any) -> tuple[Any, Any]:
    annotation, details = _stock_schema_field(field, depth=depth, **options)
    is_nested = field.is_relation and depth > 0
    is_list = field.many_to_many or field.one_to_many
    if not is_nested and snowflake_behind(field.related_model._meta.pk if is_list else field):
        is_nullable = type(None) in get_args(annotation)
        annotation = list[_Key] if is_list else _Key
        annotation = annotation | None if is_nullable else annotation
    return annotation, details


# ninja's register_field() cannot serve: it would leave numbers in many-to-many lists, and in
# foreign keys to a child model.
factory.get_schema_field = _schema_field  # type: ignore[attr-defined]
