"""The generator below `random`."""

import _native

_STATE_FORMAT = "<625I"


class Random:
    # Without a seed, it is made at its first use from the step's own random bytes.
    _twister: _native.Unknown = None

    def _start(self) -> _native.Unknown:
        self._twister = _native.twister(_native.urandom(32))
        return self._twister

    def seed(self, seed: object = None) -> None:
        if seed is None:
            self._twister = None
            return
        key = abs(seed) if isinstance(seed, int) else hash(seed) % 2**64
        words = max(1, (key.bit_length() + 31) // 32)
        self._twister = _native.twister(key.to_bytes(4 * words, "little"))

    def random(self) -> object:
        return (self._twister or self._start()).random()

    def getrandbits(self, count: int) -> int:
        if count < 0:
            raise ValueError("number of bits must be non-negative")
        return int.from_bytes((self._twister or self._start()).bits(count), "little")

    def getstate(self) -> tuple[object, ...]:
        return _native.unpack(_STATE_FORMAT, (self._twister or self._start()).save())

    def setstate(self, state: tuple[int, ...]) -> None:
        self._start().restore(_native.pack(_STATE_FORMAT, *state))
