"""`zoneinfo`, on the time zones in the binary."""

from datetime import datetime, timedelta, tzinfo

import _native

__all__ = ["ZoneInfo", "ZoneInfoNotFoundError", "available_timezones"]

_EPOCH = datetime(1970, 1, 1).toordinal()
_zones: dict[str, "ZoneInfo"] = {}
_offsets: dict[int, timedelta] = {}


class ZoneInfoNotFoundError(KeyError):
    pass


def available_timezones() -> set[str]:
    return set(_native.zone_names())


def _seconds(clock: datetime) -> int:
    return (clock.toordinal() - _EPOCH) * 86400 + clock.hour * 3600 + clock.minute * 60 + clock.second


def _offset(seconds: int) -> timedelta:
    if seconds not in _offsets:
        _offsets[seconds] = timedelta(seconds=seconds)
    return _offsets[seconds]


class ZoneInfo(tzinfo):
    key: str

    def __new__(cls, key: str) -> "ZoneInfo":
        """Two times are in the same zone only if they have the same object, so each zone is made once."""
        if key not in _zones:
            if _native.zone_at_utc(key, 0) is None:
                raise ZoneInfoNotFoundError(f"No time zone found with key {key}")
            _zones[key] = super().__new__(cls)
            _zones[key].key = key
        return _zones[key]

    def _at(self, clock: datetime) -> tuple[int, int, str]:
        return _native.zone_at_local(self.key, _seconds(clock), clock.fold == 1)

    def utcoffset(self, clock: datetime | None) -> timedelta | None:
        return None if clock is None else _offset(self._at(clock)[0])

    def dst(self, clock: datetime | None) -> timedelta | None:
        return None if clock is None else _offset(self._at(clock)[1])

    def tzname(self, clock: datetime | None) -> str | None:
        return None if clock is None else self._at(clock)[2]

    def fromutc(self, clock: datetime) -> datetime:
        seconds, is_repeated = _native.zone_at_utc(self.key, _seconds(clock)) or (0, False)
        local = clock + _offset(seconds)
        return local.replace(fold=1) if is_repeated else local

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return ZoneInfo, (self.key,)

    def __str__(self) -> str:
        return self.key

    def __repr__(self) -> str:
        return f"zoneinfo.ZoneInfo(key={self.key!r})"
