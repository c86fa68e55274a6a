"""No table: only something for the admin page and its permission to belong to."""

from django.db import models
from django.utils.translation import pgettext_lazy


class _NoRows(models.Manager["Status"]):
    def get_queryset(self) -> models.QuerySet["Status"]:
        return super().get_queryset().none()


class Status(models.Model):
    # `dumpdata` and other tools that walk every model must find nothing to query.
    objects = _NoRows()

    class Meta:
        managed = False
        base_manager_name = "objects"
        default_permissions = ("view",)
        verbose_name = pgettext_lazy("snowflake", "status")
        verbose_name_plural = verbose_name
