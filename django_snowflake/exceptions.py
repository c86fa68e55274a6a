"""Every error that this package raises."""

from django.core.exceptions import ImproperlyConfigured

from .ids.errors import (
    ClockRollback,
    ClockSkew,
    CounterExhausted,
    InvalidArgument,
    InvalidID,
    InvalidLayout,
    LayoutExhausted,
    RoundedID,
    SnowflakeError,
    StoreUnavailable,
)

__all__ = [
    "AssignmentError",
    "ClockRollback",
    "ClockSkew",
    "ConfigurationError",
    "CounterExhausted",
    "DamagedRecord",
    "InvalidArgument",
    "InvalidID",
    "InvalidLayout",
    "LayoutExhausted",
    "LayoutMismatch",
    "RoundedID",
    "SnowflakeError",
    "StoreUnavailable",
]


class ConfigurationError(SnowflakeError, ImproperlyConfigured):
    """A setting is unknown, malformed, or in conflict with another or with the store."""


class LayoutMismatch(ConfigurationError):
    """The store has issued IDs in another layout."""


class DamagedRecord(SnowflakeError):
    """A store holds something that this release cannot read."""


class AssignmentError(SnowflakeError):
    """A worker ID cannot be assigned or released as asked."""
