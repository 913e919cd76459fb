"""As much of `contextvars` as `decimal` and `warnings` need. Each step begins with no values."""

values: dict["ContextVar", object] = {}


class ContextVar:
    def __init__(self, name: str) -> None:
        self.name = name

    def get(self) -> object:
        return values[self]

    def set(self, value: object) -> None:
        values[self] = value
