"""The reader and the writer below `csv`."""

import _native

QUOTE_MINIMAL, QUOTE_ALL, QUOTE_NONNUMERIC, QUOTE_NONE, QUOTE_STRINGS, QUOTE_NOTNULL = range(6)

_dialects: dict[str, "Dialect"] = {}


class Error(Exception):
    pass


class Dialect:
    delimiter = ","
    quotechar: str | None = '"'
    escapechar: str | None = None
    doublequote = True
    skipinitialspace = False
    lineterminator = "\r\n"
    quoting = QUOTE_MINIMAL
    strict = False

    def __init__(self, dialect: object = None, **options: object) -> None:
        base = get_dialect(dialect) if isinstance(dialect, str) else dialect
        for name in _OPTIONS:
            setattr(self, name, options.pop(name, getattr(base, name, getattr(Dialect, name))))
        if options:
            raise TypeError(f"{next(iter(options))!r} is an invalid keyword argument for this function")
        for name in ("delimiter", "quotechar", "escapechar"):
            value = getattr(self, name)
            if (value is not None or name == "delimiter") and not (isinstance(value, str) and len(value) == 1):
                raise TypeError(f'"{name}" must be a 1-character string')
        if self.quotechar is None:
            self.quoting = QUOTE_NONE


_OPTIONS = [name for name in vars(Dialect) if not name.startswith("_")]


def register_dialect(name: str, dialect: object = None, **options: object) -> None:
    _dialects[name] = Dialect(dialect, **options)


def get_dialect(name: str) -> Dialect:
    if name not in _dialects:
        raise Error("unknown dialect")
    return _dialects[name]


def unregister_dialect(name: str) -> None:
    get_dialect(name)
    del _dialects[name]


def list_dialects() -> list[str]:
    return list(_dialects)


def field_size_limit(limit: int = 0) -> int:
    """A field is bounded by the step's memory alone."""
    return 2**31 - 1


class reader:
    def __init__(self, lines: list[str], dialect: object = None, **options: object) -> None:
        self._lines = iter(lines)
        self.dialect = Dialect(dialect, **options)
        self.line_num = 0

    def __iter__(self) -> "reader":
        return self

    def __next__(self) -> list[object]:
        record = _native.read_record(self._lines, self.dialect, Error)
        if record is None:
            raise StopIteration
        fields, quoted, lines_read = record
        self.line_num += lines_read
        quoting = self.dialect.quoting
        if quoting in (QUOTE_NONNUMERIC, QUOTE_STRINGS, QUOTE_NOTNULL):
            for place in set(range(len(fields))).difference(quoted):
                if not fields[place]:
                    fields[place] = "" if quoting == QUOTE_NONNUMERIC else None
                elif quoting != QUOTE_NOTNULL:
                    fields[place] = float(str(fields[place]))
        return fields


class writer:
    def __init__(self, file: _native.Unknown, dialect: object = None, **options: object) -> None:
        self._write = file.write
        self.dialect = style = Dialect(dialect, **options)
        self._special = {style.delimiter, style.quotechar, style.escapechar, "\r", "\n", *style.lineterminator}

    def writerow(self, row: list[object]) -> object:
        if not hasattr(row, "__iter__"):
            raise Error(f"iterable expected, not {type(row).__name__}")
        fields = [self._field(value) for value in row]
        if fields == [""]:
            if self.dialect.quoting == QUOTE_NONE:
                raise Error("single empty field record must be quoted")
            fields = [f"{self.dialect.quotechar}" * 2]
        return self._write(self.dialect.delimiter.join(fields) + self.dialect.lineterminator)

    def writerows(self, rows: list[list[object]]) -> None:
        for row in rows:
            self.writerow(row)

    def _field(self, value: object) -> str:
        style = self.dialect
        text = "" if value is None else value if isinstance(value, str) else str(value)
        is_quoted = style.quoting != QUOTE_MINIMAL and (
            style.quoting == QUOTE_ALL
            or (style.quoting == QUOTE_NONNUMERIC and not hasattr(value, "__float__"))
            or (style.quoting == QUOTE_STRINGS and isinstance(value, str))
            or (style.quoting == QUOTE_NOTNULL and value is not None)
        )
        if not self._special.isdisjoint(text):
            # The escape comes first, so that the escapes that are added are not escaped again.
            for character in sorted(self._special.intersection(text), key=lambda found: found != style.escapechar):
                assert character is not None
                is_quote = character == style.quotechar
                if style.quoting == QUOTE_NONE or character == style.escapechar or (is_quote and not style.doublequote):
                    if style.escapechar is None:
                        raise Error("need to escape, but no escapechar set")
                    text = text.replace(character, style.escapechar + character)
                else:
                    is_quoted = True
                    text = text.replace(character, character * 2) if is_quote else text
        return f"{style.quotechar}{text}{style.quotechar}" if is_quoted else text
