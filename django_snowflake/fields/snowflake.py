"""The fields that hold Snowflake IDs."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import partialmethod
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from ..exceptions import ConfigurationError
from ..forms import SnowflakeFormField
from ..ids.layout import Layout
from ..ids.parsing import MAX_ID
from ..runtime.api import next_id, resolve_layout
from ..runtime.times import timestamp_of
from .generating import GeneratingMixin


class SnowflakeMixin(GeneratingMixin):
    description = _("Snowflake ID")
    _layout: Layout | None = None

    @property
    def layout(self) -> Layout:
        return resolve_layout(self._layout)

    def new_value(self, instance: models.Model, using: str | None = None) -> int:
        return next_id()

    def contribute_to_class(self, cls: Any, name: str, *args: Any, **kwargs: Any) -> None:
        super().contribute_to_class(cls, name, *args, **kwargs)
        if (getter := f"get_{name}_timestamp") not in vars(cls):
            setattr(cls, getter, partialmethod(_get_timestamp, field=self))


def _get_timestamp(instance: models.Model, field: SnowflakeMixin) -> datetime | None:
    return timestamp_of(field.get_prep_value(getattr(instance, field.attname)), field.layout)


class SnowflakeAutoField(SnowflakeMixin, models.BigAutoField):
    """A primary key. Its column is a `BigAutoField`'s, so either can replace the other."""

    def contribute_to_class(self, cls: Any, name: str, *args: Any, **kwargs: Any) -> None:
        # DEFAULT_AUTO_FIELD also reaches these tables, whose columns no migration ever widens.
        self.generates = not (cls._meta.auto_created or cls._meta.db_table == "django_migrations")
        super().contribute_to_class(cls, name, *args, **kwargs)

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        # Spares each inserted row five calls that would hand a valid key back as it is.
        if type(value) is int and 0 < value <= MAX_ID:
            return value
        return super().get_db_prep_save(value, connection)


class SnowflakeField(SnowflakeMixin, models.BigIntegerField):
    """An ID in any column: ours, or with `generate=False`, anyone's in any `layout`."""

    def __init__(
        self, *args: Any, layout: object = None, generate: bool = True, **kwargs: Any
    ) -> None:
        if layout is not None and generate:
            raise ConfigurationError(
                'IDs are generated only in SNOWFLAKE["LAYOUT"]. '
                "Pass generate=False to store IDs of another layout."
            )
        self.generates, self._layout_as_given = generate, layout
        self._layout = None if layout is None else Layout.parse(layout)
        self._own_defaults = {"editable": not generate, "blank": generate}
        super().__init__(*args, **{**self._own_defaults, **kwargs})

    @property
    def non_db_attrs(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*super().non_db_attrs, "generate", "layout")

    def deconstruct(self) -> tuple[str, str, Sequence[Any], dict[str, Any]]:
        name, path, args, kwargs = super().deconstruct()
        if not self.generates:
            kwargs["generate"] = False
        if self._layout_as_given is not None:
            kwargs["layout"] = self._layout_as_given
        return name, path, args, kwargs

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        # The admin gives every BigIntegerField a number box, which rounds as a float does.
        if getattr(kwargs.get("widget"), "input_type", None) == "number":
            del kwargs["widget"]
        return models.Field.formfield(self, *args, **{"form_class": SnowflakeFormField, **kwargs})


def snowflake_behind(field: object) -> SnowflakeMixin | None:
    """The Snowflake field that `field` is, or that a chain of foreign keys ends at."""
    while isinstance(field, models.ForeignKey):
        field = field.target_field
    return field if isinstance(field, SnowflakeMixin) else None
