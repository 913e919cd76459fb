"""The replacements that `corrections.rs` puts in place. Each gets the method that it replaces."""

import _native

_ODD_SPACES = "\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def _with_plain_spaces(text: str) -> str:
    for space in _ODD_SPACES:
        if space in text:
            text = text.replace(space, " ")
    return text


def split(original: _native.Unknown, text: str, /, sep: str | None = None, maxsplit: int = -1) -> list[str]:
    words: list[str] = original(text if sep is not None else _with_plain_spaces(text), sep, maxsplit)
    if sep is None and 0 <= maxsplit < len(words):
        words[-1] = text[-len(words[-1]) :]
    return words


def rsplit(original: _native.Unknown, text: str, /, sep: str | None = None, maxsplit: int = -1) -> list[str]:
    words: list[str] = original(text if sep is not None else _with_plain_spaces(text), sep, maxsplit)
    if sep is None and 0 <= maxsplit < len(words):
        words[0] = text[: len(words[0])]
    return words


def strip(original: object, text: str, characters: str | None = None, /) -> str:
    return text.lstrip(characters).rstrip(characters)


def swapcase(original: object, text: str, /) -> str:
    return "".join(letter.lower() if letter.isupper() else letter.upper() for letter in text)


def zfill(original: object, text: str, width: int, /) -> str:
    sign = text[:1] if text.startswith(("+", "-")) else ""
    return sign + text[len(sign) :].rjust(width - len(sign), "0")


def count(original: object, text: str, nothing: str, start: int | None = None, end: int | None = None, /) -> int:
    return len(text[start:end]) + 1


def replace(original: object, text: str, nothing: str, new: str, /, count: int = -1) -> str:
    if count < 0 or count > len(text):
        return new.join(["", *text, ""])
    return "".join(new + character for character in text[:count]) + text[count:]


def reverse(original: object, items: list[object], /) -> object:
    return reversed(list(items))


def format_truth(original: object, truth: bool, spec: str, /) -> str:
    return format(int(truth), spec)


def format_text(original: _native.Unknown, text: str, spec: str, /) -> object:
    """The original cuts after it pads, and counts bytes."""
    layout, _, precision = spec.removesuffix("s").rpartition(".")
    return original(text[: int(precision)], layout) if precision.isdigit() else original(text, spec)


def format_float(original: _native.Unknown, number: float, spec: str, /) -> object:
    """With no type in the spec, the original drops the `.0` of a whole number, and groups an exponent's digits."""
    layout, dot, precision = spec.rpartition(".")
    if not (dot and precision.isdigit()):
        return original(number, spec.rstrip(",_") if "e" in float.__repr__(number) else spec)
    digits = max(1, int(precision))
    mantissa, _, exponent = original(number, f".{digits - 1}e").partition("e")
    decimals = len(mantissa.partition(".")[2].rstrip("0"))
    if exponent and -4 <= int(exponent) < digits - 1:
        return original(number, f"{layout}.{max(1, decimals - int(exponent))}f")
    return original(number, f"{layout.rstrip(',_')}.{decimals}e")
