"""A type for django-ninja schemas and parameters."""

from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from .ids.parsing import parse_id

__all__ = ["SnowflakeID"]

SnowflakeID = Annotated[
    int,
    PlainValidator(parse_id),
    PlainSerializer(str, return_type=str),
    WithJsonSchema({"type": "string", "pattern": "^[0-9]{1,19}$"}),
]
"""An `int` in Python and a string in JSON. It reads strings and exact integers."""
