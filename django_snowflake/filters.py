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

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        ours = {
            field: {"filter_class": SnowflakeFilter}
            for field in (SnowflakeAutoField, SnowflakeField)
        }
        cls.FILTER_DEFAULTS = {**ours, **getattr(cls, "FILTER_DEFAULTS", {})}  # type: ignore[attr-defined]


class SnowflakeFilterSet(SnowflakeFilterSetMixin, FilterSet):  # type: ignore[misc]
    pass
