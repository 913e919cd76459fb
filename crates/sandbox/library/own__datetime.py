"""CPython's `datetime` as it is written in Python, with the step's moment as its clock.

What loops use most has a short way here. Each leaves whatever is unusual or wrong to the original.
"""

import time as clocks

import _native

pure: _native.Unknown = __import__("_pydatetime")
step = __import__("_step")

__all__ = pure.__all__
globals().update({name: getattr(pure, name) for name in __all__})

pure._time = type(clocks)("time")
vars(pure._time).update(vars(clocks), time=lambda: step.moment)

check_date = pure._check_date_fields
check_time = pure._check_time_fields
make_timedelta = pure.timedelta.__new__
add_to_datetime = pure.datetime.__add__
from_timestamp = pure.datetime._fromtimestamp.__func__


def check_date_quickly(*fields: int) -> object:
    return fields if _native.is_a_date(*fields) else check_date(*fields)


def check_time_quickly(*fields: int) -> object:
    return fields if _native.is_a_time(*fields) else check_time(*fields)


def make_timedelta_quickly(
    cls: type,
    days: int = 0,
    seconds: int = 0,
    microseconds: int = 0,
    milliseconds: int = 0,
    minutes: int = 0,
    hours: int = 0,
    weeks: int = 0,
) -> object:
    parts = _native.span_of(weeks, days, hours, minutes, seconds, milliseconds, microseconds)
    if parts is None:
        return make_timedelta(cls, days, seconds, microseconds, milliseconds, minutes, hours, weeks)
    span: _native.Unknown = object.__new__(cls)
    span._days, span._seconds, span._microseconds = parts
    span._hashcode = -1
    return span


def add_to_datetime_quickly(self: _native.Unknown, span: _native.Unknown) -> object:
    if type(span) is not pure.timedelta:
        return add_to_datetime(self, span)
    start = (self._year, self._month, self._day, self._hour, self._minute, self._second, self._microsecond)
    fields = _native.shifted(*start, span._days, span._seconds, span._microseconds)
    return add_to_datetime(self, span) if fields is None else type(self)(*fields, self._tzinfo)


pure._check_date_fields = check_date_quickly
pure._check_time_fields = check_time_quickly
pure._ymd2ord = _native.ordinal_of
pure._ord2ymd = _native.date_of
pure.timedelta.__new__ = staticmethod(make_timedelta_quickly)
pure.datetime.__add__ = pure.datetime.__radd__ = add_to_datetime_quickly

# Local time is UTC here, so no hour comes twice. The last two would also give a warning that nobody sees.
pure.datetime._fromtimestamp = classmethod(lambda cls, seconds, utc, zone: from_timestamp(cls, seconds, True, zone))
pure.datetime.utcnow = classmethod(lambda cls: cls.now())
pure.datetime.utcfromtimestamp = classmethod(lambda cls, seconds: cls.fromtimestamp(seconds))
