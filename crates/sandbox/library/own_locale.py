"""The only locale here is C."""

LC_TIME = 2
CHAR_MAX = 127


def getlocale(category: int = 0) -> tuple[None, None]:
    return None, None


def localeconv() -> dict[str, object]:
    return {"decimal_point": ".", "thousands_sep": "", "grouping": []}
