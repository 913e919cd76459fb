"""`struct`, on the interpreter's own packing."""

import _native

error = _native.struct_error()
calcsize = _native.packed_size
pack = _native.pack
unpack = _native.unpack


def unpack_from(format: str, buffer: bytes, offset: int = 0) -> tuple[object, ...]:
    return unpack(format, buffer[offset:][: calcsize(format)])


def iter_unpack(format: str, buffer: bytes) -> object:
    size = calcsize(format)
    return (unpack(format, buffer[start : start + size]) for start in range(0, len(buffer), size))


class Struct:
    def __init__(self, format: str) -> None:
        self.format = format
        self.size = calcsize(format)

    def pack(self, *values: object) -> bytes:
        return pack(self.format, *values)

    def unpack(self, buffer: bytes) -> tuple[object, ...]:
        return unpack(self.format, buffer)

    def unpack_from(self, buffer: bytes, offset: int = 0) -> tuple[object, ...]:
        return unpack_from(self.format, buffer, offset)
