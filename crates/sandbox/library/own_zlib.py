"""`zlib`, for data that is at hand as a whole."""

from binascii import crc32

import _native

__all__ = ["MAX_WBITS", "adler32", "compress", "crc32", "decompress", "error"]

MAX_WBITS = 15


class error(Exception):
    pass


def adler32(data: bytes, value: int = 1) -> int:
    high, low = divmod(value, 65536)
    for byte in memoryview(data):
        low += byte
        high += low
    return high % 65521 << 16 | low % 65521


def compress(data: bytes, /, level: int = -1) -> bytes:
    return _native.compress(data, 6 if level < 0 else level)


def decompress(data: bytes, /, wbits: int = MAX_WBITS) -> bytes:
    plain = _native.decompress(data, wbits)
    if plain is None:
        raise error("Error while decompressing data")
    return plain
