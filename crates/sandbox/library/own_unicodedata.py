"""`unicodedata`: names, categories and normal forms."""

import _native

unidata_version = "16.0.0"
normalize = _native.normalize


def is_normalized(form: str, text: str) -> bool:
    return normalize(form, text) == text


def category(character: str) -> str:
    return _native.category_of(ord(character))


def combining(character: str) -> int:
    return _native.combining_class_of(ord(character))


def name(character: str, *default: object) -> object:
    found = _native.name_of(ord(character))
    if found is None and not default:
        raise ValueError("no such name")
    return found or default[0]


def lookup(name: str) -> str:
    found = _native.character_named(name)
    if found is None:
        raise KeyError(f"undefined character name '{name}'")
    return found
