"""`binascii`: hexadecimal, Base64 and CRC-32."""

import _native

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64)


class Error(ValueError):
    pass


def _as_bytes(data: str | bytes) -> bytes:
    return data.encode("ascii") if isinstance(data, str) else bytes(memoryview(data))


def hexlify(data: bytes, sep: str | bytes = "", bytes_per_sep: int = 1) -> bytes:
    view = memoryview(data)
    return (view.hex(sep, bytes_per_sep) if sep else view.hex()).encode()


def unhexlify(data: str | bytes) -> bytes:
    digits = _as_bytes(data)
    if len(digits) % 2:
        raise Error("Odd-length string")
    if digits.translate(None, b"0123456789abcdefABCDEF"):
        raise Error("Non-hexadecimal digit found")
    return bytes.fromhex(digits.decode())


b2a_hex = hexlify
a2b_hex = unhexlify


def b2a_base64(data: bytes, *, newline: bool = True) -> bytes:
    return _native.to_base64(data) + (b"\n" if newline else b"")


def a2b_base64(data: str | bytes, *, strict_mode: bool = False) -> bytes:
    given = _as_bytes(data)
    text = given.translate(None, _NOT_BASE64)
    if strict_mode and text != given:
        raise Error("Only base64 data is allowed")
    # Padding ends the data only where it completes a group of four.
    pieces = text.split(b"=")
    count = 0
    for place, piece in enumerate(pieces):
        count += len(piece)
        after = pieces[place + 1 : place + 3]
        if (count % 4 == 3 and after) or (count % 4 == 2 and len(after) == 2 and not after[0]):
            break
    else:
        if count % 4 == 1:
            raise Error(
                f"Invalid base64-encoded string: number of data characters ({count}) "
                "cannot be 1 more than a multiple of 4"
            )
        if count % 4:
            raise Error("Incorrect padding")
    digits = b"".join(pieces)[:count]
    if strict_mode and text != digits + b"=" * (-count % 4):
        raise Error("Excess data after padding")
    return _native.from_base64(digits)


def crc32(data: bytes, value: int = 0) -> int:
    return _native.crc32(data, value & 0xFFFFFFFF)
