"""django-import-export resources that keep IDs exact, though spreadsheets keep only 15 digits."""

from .resources import SnowflakeModelResource, SnowflakeResourceMixin

__all__ = ["SnowflakeModelResource", "SnowflakeResourceMixin"]
