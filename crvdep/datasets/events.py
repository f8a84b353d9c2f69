"""Stored tuples name this module as the home of their classes."""

from .counts import EventCounts
from .survival import Trial

__all__ = ["EventCounts", "Trial"]
