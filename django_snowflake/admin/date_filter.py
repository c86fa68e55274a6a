from typing import Any

from django.contrib.admin import DateFieldListFilter
from django.db import models
from django.utils.translation import gettext_lazy as _


class SnowflakeDateFilter(DateFieldListFilter):
    """The admin's date filter, on an ID: `list_filter = [("id", SnowflakeDateFilter)]`."""

    def __init__(
        self, field: Any, request: Any, params: Any, model: Any, model_admin: Any, field_path: str
    ) -> None:
        own_key = field.primary_key and field.model is model
        title = _("creation date") if own_key else _("date of %s") % field.verbose_name
        while isinstance(field, models.ForeignKey):
            field = field.target_field
            # The admin allows a path through further relations only if it is spelt with "pk".
            field_path += "__pk" if field.primary_key else f"__{field.name}"
        as_date: Any = models.DateTimeField(title)
        super().__init__(as_date, request, params, model, model_admin, f"{field_path}__timestamp")
