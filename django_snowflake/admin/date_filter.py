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
        as_date: Any = models.DateTimeField(title)
        super().__init__(as_date, request, params, model, model_admin, f"{field_path}__timestamp")
        # A foreign key has no `timestamp`, but the admin allows no longer path in a URL.
        self._url_path = self._id_path = field_path
        while isinstance(field, models.ForeignKey):
            field = field.target_field
            self._id_path += f"__{field.name}"
        self.used_parameters = self._on_the_id(self.used_parameters)

    def get_facet_counts(self, pk_attname: str, filtered_qs: Any) -> dict[str, Any]:
        return {
            f"{index}__c": models.Count(pk_attname, filter=models.Q(**self._on_the_id(lookups)))
            for index, (_title, lookups) in enumerate(self.links)
        }

    def _on_the_id(self, lookups: Any) -> dict[str, Any]:
        return {
            self._id_path + name.removeprefix(self._url_path): value
            for name, value in lookups.items()
        }
