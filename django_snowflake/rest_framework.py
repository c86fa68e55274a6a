"""Django REST framework serializers that write every ID as a string.

JavaScript rounds integers above 2**53, and a rounded ID is another row's.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.core.exceptions import FieldDoesNotExist
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from rest_framework import serializers

from .exceptions import InvalidID
from .fields import SnowflakeAutoField, SnowflakeField
from .fields.snowflake import snowflake_behind
from .forms import validation_error
from .ids.parsing import parse_id

__all__ = ["SnowflakeModelSerializer", "SnowflakeSerializerField", "SnowflakeSerializerMixin"]

if TYPE_CHECKING:
    _Base = serializers.ModelSerializer[Any]
else:
    _Base = object

_Built = tuple[Any, dict[str, Any]]


class SnowflakeSerializerField(serializers.CharField):
    """Writes a string. Reads a string or an exact integer, and gives an `int`."""

    def run_validation(self, data: Any = serializers.empty) -> Any:
        # CharField is the base only so that schema generators say "string".
        return serializers.Field.run_validation(self, data)

    def to_internal_value(self, data: Any) -> Any:
        try:
            return parse_id(data)
        except InvalidID as error:
            problem = validation_error(error)
            raise serializers.ValidationError(problem.messages, problem.code) from None


class SnowflakeSlugRelatedField(serializers.SlugRelatedField):  # type: ignore[type-arg]
    """A relation whose `to_field` is a Snowflake ID."""

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(SnowflakeSerializerField().to_internal_value(data))

    def to_representation(self, value: Any) -> Any:
        key = super().to_representation(value)
        return None if key is None else str(key)


class SnowflakeSerializerMixin(_Base):
    # Goes before `ModelSerializer`, or any subclass of it, in a serializer's bases.

    def build_standard_field(self, field_name: str, model_field: Any) -> _Built:
        field_class, kwargs = super().build_standard_field(field_name, model_field)
        if isinstance(model_field, SnowflakeAutoField | SnowflakeField):
            return SnowflakeSerializerField, _as_validators(kwargs)
        # A one-to-one primary key comes through here, not through build_relational_field.
        return _with_string_keys(field_class, kwargs, getattr(model_field, "related_model", None))

    def build_relational_field(self, field_name: str, relation_info: Any) -> _Built:
        field_class, kwargs = super().build_relational_field(field_name, relation_info)
        return _with_string_keys(field_class, kwargs, relation_info.related_model)

    def build_nested_field(self, field_name: str, relation_info: Any, nested_depth: int) -> _Built:
        nested, kwargs = super().build_nested_field(field_name, relation_info, nested_depth)
        return type(nested.__name__, (SnowflakeSerializerMixin, nested), {}), kwargs

    def build_property_field(self, field_name: str, model_class: Any) -> _Built:
        """DRF takes `author_id` and a parent pointer for plain attributes."""
        try:
            options = model_class._meta
            field = options.get_field(options.pk.attname if field_name == "pk" else field_name)
        except FieldDoesNotExist:
            field = None
        if field is None or not snowflake_behind(field):
            return super().build_property_field(field_name, model_class)
        if field.is_relation and field_name == field.name:
            return serializers.PrimaryKeyRelatedField, {
                "read_only": True,
                "pk_field": SnowflakeSerializerField(),
            }
        return SnowflakeSerializerField, {"read_only": True, "allow_null": field.null}


class SnowflakeModelSerializer(SnowflakeSerializerMixin, serializers.ModelSerializer):  # type: ignore[type-arg]
    # No docstring here or on the mixin: schema generators would publish it for every subclass.
    pass


def _as_validators(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Keep the limits that DRF meant for an integer or a choice field."""
    builders: dict[str, Any] = {
        "min_value": MinValueValidator,
        "max_value": MaxValueValidator,
        "choices": lambda choices: serializers.ChoiceField(choices).to_internal_value,
    }
    extra = [build(kwargs.pop(option)) for option, build in builders.items() if option in kwargs]
    if extra:
        kwargs["validators"] = [*kwargs.get("validators", []), *extra]
    return kwargs


def _with_string_keys(
    field_class: Any, kwargs: dict[str, Any], related: type[models.Model] | None
) -> _Built:
    if related is None:
        return field_class, kwargs
    if issubclass(field_class, serializers.PrimaryKeyRelatedField):
        if snowflake_behind(related._meta.pk):
            kwargs["pk_field"] = SnowflakeSerializerField()
    elif field_class is serializers.SlugRelatedField and snowflake_behind(
        related._meta.get_field(kwargs["slug_field"])
    ):
        field_class = SnowflakeSlugRelatedField
    return field_class, kwargs
