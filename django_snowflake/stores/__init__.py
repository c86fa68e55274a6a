"""Where marks are kept. Subclass `Store` to add a place of your own."""

from .base import Store

__all__ = ["Store"]
