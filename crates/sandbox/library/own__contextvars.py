"""`warnings` imports `contextvars` by this name."""

from contextvars import ContextVar

__all__ = ["ContextVar"]
