"""System checks. Each has an entry in docs/reference.md, and none touches a store."""

from .columns import check_column_widths
from .migrations import check_migrations
from .setup import check_name_clash, check_settings

__all__ = ["check_column_widths", "check_migrations", "check_name_clash", "check_settings"]
