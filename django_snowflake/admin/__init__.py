"""Snowflake IDs in the admin. Importing this also adds the status page to the default site."""

from django.contrib import admin

from ..models import Status
from .date_filter import SnowflakeDateFilter
from .mixin import SnowflakeAdminMixin
from .status import StatusAdmin

__all__ = ["SnowflakeAdminMixin", "SnowflakeDateFilter", "StatusAdmin"]

admin.site.register(Status, StatusAdmin)
