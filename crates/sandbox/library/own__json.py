"""Connects `json` to its fast paths."""

import sys

import _native

_SPACE = " \t\n\r"


def make_scanner(decoder: _native.Unknown) -> object:
    scan_in_python = sys.modules["json.scanner"].py_make_scanner(decoder)
    if decoder.object_hook or decoder.object_pairs_hook or (decoder.parse_float, decoder.parse_int) != (float, int):
        return scan_in_python

    def scan(text: str, start: int) -> object:
        value = _native.parse_json(text[start:] if start else text)
        return scan_in_python(text, start) if value is NotImplemented else (value, len(text.rstrip(_SPACE)))

    return scan


def make_encoder(
    markers: object,
    default: object,
    write_text: object,
    indent: str | None,
    key_separator: str,
    item_separator: str,
    *flags: object,
) -> object:
    ensure_ascii = write_text is sys.modules["json.encoder"].encode_basestring_ascii
    style = (default, ensure_ascii, indent, key_separator, item_separator, *map(bool, flags))
    return lambda value, level: [_native.write_json(value, *style)]
