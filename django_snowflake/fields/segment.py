"""The field that holds a segment counter's values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import models, router
from django.utils.translation import gettext_lazy as _

from ..core.counters import check_tag
from ..ids.parsing import is_integer, parse_id
from ..runtime.services import counters
from .generating import GeneratingMixin


@dataclass(frozen=True)
class _Column:
    model: type[models.Model]
    name: str
    using: str

    def largest(self) -> int:
        # Not through a manager, which might hide rows.
        rows: Any = models.QuerySet(self.model, using=self.using)
        return int(rows.aggregate(largest=models.Max(self.name))["largest"] or 0)


class SegmentField(GeneratingMixin, models.BigIntegerField):
    """Short increasing numbers from the counter named `tag`, above any already in the column."""

    description = _("Number from a segment counter")
    # Indexed, because each step looks up the column's largest value.
    _own_defaults = {"editable": False, "blank": True, "db_index": True}

    def __init__(self, *args: Any, tag: str, **kwargs: Any) -> None:
        check_tag(tag)
        self.tag = tag
        super().__init__(*args, **{**self._own_defaults, **kwargs})

    @property
    def non_db_attrs(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*super().non_db_attrs, "tag")

    def new_value(self, instance: models.Model, using: str | None = None) -> int:
        using = using or router.db_for_write(type(instance), instance=instance)
        return counters().take(self.tag, 1, _Column(self.model, self.name, using))[0]

    def before_save(self, instance: models.Model, raw: bool, using: str | None) -> None:
        value = getattr(instance, self.attname)
        # Here rather than in pre_save, which is not told the database.
        if value is None and instance._state.adding and not (raw and self.null):
            setattr(instance, self.attname, self.new_value(instance, using))
        elif raw:
            self._skip_past(value)

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        if add:
            self._skip_past(getattr(model_instance, self.attname))
        return super().pre_save(model_instance, add)

    def deconstruct(self) -> tuple[str, str, Sequence[Any], dict[str, Any]]:
        name, path, args, kwargs = super().deconstruct()
        return name, path, args, {**kwargs, "tag": self.tag}

    def _skip_past(self, value: Any) -> None:
        """A value that was set by hand or by a fixture must not be generated later."""
        if is_integer(value) or isinstance(value, str):
            counters()[self.tag].skip_past(parse_id(value))
