"""A drf-spectacular schema class that describes every ID as a string."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import append_meta

from .fields.snowflake import snowflake_behind
from .rest_framework import SnowflakeSerializerField, SnowflakeSlugRelatedField

__all__ = ["SnowflakeAutoSchema"]

_ID = {"type": "string", "pattern": "^[0-9]{1,19}$"}


class SnowflakeAutoSchema(AutoSchema):
    """Set it as `REST_FRAMEWORK["DEFAULT_SCHEMA_CLASS"]`."""

    def _map_model_field(self, model_field: Any, direction: Any) -> Any:
        # Path parameters and filters are described from the model, and have no direction.
        if direction is None and snowflake_behind(model_field):
            return dict(_ID)
        return super()._map_model_field(model_field, direction)

    def _map_serializer_field(
        self, field: Any, direction: Any, bypass_extensions: bool = False
    ) -> Any:
        if not isinstance(field, SnowflakeSerializerField | SnowflakeSlugRelatedField):
            return super()._map_serializer_field(field, direction, bypass_extensions)
        return append_meta(dict(_ID), self._get_serializer_field_meta(field, direction))
