"""django-filter support: IDs are parsed exactly, and a bad one is a validation error."""

from __future__ import annotations

from typing import Any

from django_filters import CharFilter, FilterSet

from .fields import SnowflakeAutoField, SnowflakeField
from .forms import SnowflakeFormField

__all__ = ["SnowflakeFilter", "SnowflakeFilterSet", "SnowflakeFilterSetMixin"]


class SnowflakeFilter(CharFilter):  # type: ignore[misc]
    # CharFilter is the base only so that schema generators say "string".
    field_class = SnowflakeFormField


class SnowflakeFilterSetMixin:
    """Goes before `FilterSet`, plain or DRF's, in a filter set's bases."""

    FILTER_DEFAULTS: dict[Any, Any]
    _meta: Any

    @classmethod
    def get_filters(cls) -> Any:
        # Not through FILTER_DEFAULTS, where ours would hide those that graphene-django mixes in.
        ours = {
            field: {"filter_class": SnowflakeFilter}
            for field in (SnowflakeAutoField, SnowflakeField)
            if field not in cls.FILTER_DEFAULTS
        }
        cls._meta.filter_overrides = {**ours, **cls._meta.filter_overrides}
        return super().get_filters()  # type: ignore[misc]


class SnowflakeFilterSet(SnowflakeFilterSetMixin, FilterSet):  # type: ignore[misc]
    pass
