"""Giving the rows of an existing table IDs of their own."""

from .operations import AddSnowflakeField, BackfillSnowflakeField

__all__ = ["AddSnowflakeField", "BackfillSnowflakeField"]
