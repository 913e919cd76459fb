"""Gives each step a clean start, and makes plain values of what it leaves in `result`."""

import sys
import time

import _native

modules = sys.modules
modules["__main__"] = type(sys)("__main__")

# A script's dates all come from one moment, so that they agree with each other. Only sleeping moves it on.
moment = 0.0


class Output:
    encoding = "utf-8"
    write = staticmethod(_native.write)

    def writelines(self, lines: list[str]) -> None:
        _native.write("".join(lines))

    def flush(self) -> None:
        pass


class DroppedOutput(Output):
    write = staticmethod(len)

    def writelines(self, lines: list[str]) -> None:
        pass


streams = {"stdout": Output(), "stderr": DroppedOutput()}
really_sleep = time.sleep


def sleep(seconds: float) -> None:
    global moment
    really_sleep(seconds)
    moment += seconds


vars(time).update(sleep=sleep)
vars(sys).update(streams)


def begin(now: float) -> None:
    global moment
    moment = now
    sys.__dict__.update(streams)
    if "random" in modules:
        shared = modules["random"]._inst
        shared._twister = shared.gauss_next = None
    if "contextvars" in modules:
        modules["contextvars"].values.clear()


def is_a(value: object, module: str, name: str) -> bool:
    """No value can be of a class whose module is not imported yet."""
    return module in modules and isinstance(value, getattr(modules[module], name))


def digits_of(value: _native.Unknown) -> str | None:
    if not is_a(value, "decimal", "Decimal"):
        return None
    return format(value, "f") if abs(value.adjusted()) < 100 else str(value)


def plain(value: _native.Unknown) -> object:
    """Returns the value itself if it has no plain form."""
    if is_a(value, "enum", "Enum"):
        return plain(value.value)
    if is_a(value, "datetime", "date") or is_a(value, "datetime", "time"):
        return value.isoformat()
    if is_a(value, "uuid", "UUID"):
        return str(value)
    if is_a(value, "fractions", "Fraction"):
        return float(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in modules["dataclasses"].fields(value)}
    if isinstance(value, str | bytes | bytearray | tuple | type) or is_a(value, "io", "IOBase"):
        return value
    if hasattr(value, "keys"):
        return dict(value)
    return list(value) if hasattr(value, "__iter__") else value
