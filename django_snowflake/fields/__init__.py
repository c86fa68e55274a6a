"""Model fields, and the expression for their timestamp."""

from . import time_lookups  # noqa: F401  (Registers them.)
from .public import PublicIDField
from .segment import SegmentField
from .snowflake import SnowflakeAutoField, SnowflakeField
from .timestamp import SnowflakeTimestamp

__all__ = [
    "PublicIDField",
    "SegmentField",
    "SnowflakeAutoField",
    "SnowflakeField",
    "SnowflakeTimestamp",
]
