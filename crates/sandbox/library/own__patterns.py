"""The patterns and matches of `re`, for texts. Patterns for bytes stay the interpreter's own."""

import sys

import _native

_END = sys.maxsize
_compile_natively = __import__("_sre").compile


def compile(pattern: object, *parts: _native.Unknown) -> object:
    return Pattern(pattern, *parts) if isinstance(pattern, str) else _compile_natively(pattern, *parts)


class Pattern:
    __module__ = "re"
    __class_getitem__: object = classmethod(type(list[int]))

    def __init__(
        self, pattern: str, flags: int, code: list[int], groups: int, numbers: dict[str, int], names: list[str | None]
    ) -> None:
        self.pattern = pattern
        self.flags = flags
        self.groups = groups
        # Steps share compiled patterns, so none may get a dict that it could change.
        self.groupindex: _native.Unknown = _ReadOnly(numbers)
        self._names = names
        self._on = _native.program(code, groups).on

    def search(self, string: str, pos: int = 0, endpos: int = _END) -> "Match | None":
        found = self._on(string, pos, endpos).next()
        return Match(self, string, pos, endpos, found) if found else None

    def match(self, string: str, pos: int = 0, endpos: int = _END) -> "Match | None":
        found = self._on(string, pos, endpos).at_start(False)
        return Match(self, string, pos, endpos, found) if found else None

    def fullmatch(self, string: str, pos: int = 0, endpos: int = _END) -> "Match | None":
        found = self._on(string, pos, endpos).at_start(True)
        return Match(self, string, pos, endpos, found) if found else None

    def finditer(self, string: str, pos: int = 0, endpos: int = _END) -> object:
        return (Match(self, string, pos, endpos, found) for found in iter(self._on(string, pos, endpos).next, None))

    def findall(self, string: str, pos: int = 0, endpos: int = _END) -> object:
        return self._on(string, pos, endpos).find_all()

    def split(self, string: str, maxsplit: int = 0) -> object:
        return self._on(string, 0, _END).split(maxsplit)

    def sub(self, repl: _native.Unknown, string: str, count: int = 0) -> str:
        return self.subn(repl, string, count)[0]

    def subn(self, repl: _native.Unknown, string: str, count: int = 0) -> tuple[str, int]:
        search = self._on(string, 0, _END)
        if isinstance(repl, str) and "\\" not in repl:
            kept = search.split(count)[:: self.groups + 1]
            return repl.join(kept), len(kept) - 1
        template = None if callable(repl) else _parse_template(repl, self)
        pieces: list[str] = []
        taken_to = 0
        while (not count or len(pieces) < 2 * count) and (found := search.next()):
            start, end = found[1][0]
            new = repl(Match(self, string, 0, _END, found)) if template is None else _fill(template, found[0])
            pieces += search.between(taken_to, start), "" if new is None else new
            taken_to = end
        return "".join(pieces) + search.between(taken_to, _END), len(pieces) // 2

    def __deepcopy__(self, memo: object) -> "Pattern":
        return self

    def __repr__(self) -> str:
        re = sys.modules["re"]
        flags = re.RegexFlag(self.flags & ~re.UNICODE.value)
        return f"re.compile({self.pattern!r}, {flags!r})" if flags else f"re.compile({self.pattern!r})"


_ReadOnly: _native.Unknown = type(vars(Pattern))


def _parse_template(template: str, pattern: Pattern) -> _native.Unknown:
    """Returns pieces of text, with the number of a group between each two."""
    return sys.modules["re._parser"].parse_template(template, pattern)


def _fill(template: list[str | int], texts: tuple[str | None, ...]) -> str:
    return "".join([part if isinstance(part, str) else texts[part] or "" for part in template])


class Match:
    __module__ = "re"
    __class_getitem__: object = classmethod(type(list[int]))
    __slots__ = ("_endpos", "_texts", "lastindex", "pos", "re", "regs", "string")

    _texts: tuple[str | None, ...]
    regs: tuple[tuple[int, int], ...]
    lastindex: int | None

    def __init__(self, pattern: Pattern, string: str, pos: int, endpos: int, found: _native.Unknown) -> None:
        self.re = pattern
        self.string = string
        self.pos = pos
        self._endpos = endpos
        self._texts, self.regs, self.lastindex = found

    @property
    def endpos(self) -> int:
        return min(self._endpos, len(self.string))

    @property
    def lastgroup(self) -> str | None:
        return None if self.lastindex is None else self.re._names[self.lastindex]

    def _number(self, group: int | str) -> int:
        number: int = group if isinstance(group, int) else self.re.groupindex.get(group, -1)
        if not 0 <= number < len(self.regs):
            raise IndexError("no such group")
        return number

    def __getitem__(self, group: int | str) -> str | None:
        return self._texts[self._number(group)]

    def group(self, first: int | str = 0, /, *more: int | str) -> object:
        return tuple(self[group] for group in (first, *more)) if more else self._texts[self._number(first)]

    def groups(self, default: object = None) -> tuple[object, ...]:
        texts = self._texts[1:]
        return texts if default is None else tuple(default if text is None else text for text in texts)

    def groupdict(self, default: object = None) -> dict[str, object]:
        texts = self.groups(default)
        return {name: texts[number - 1] for name, number in self.re.groupindex.items()}

    def span(self, group: int | str = 0, /) -> tuple[int, int]:
        return self.regs[self._number(group)]

    def start(self, group: int | str = 0, /) -> int:
        return self.regs[self._number(group)][0]

    def end(self, group: int | str = 0, /) -> int:
        return self.regs[self._number(group)][1]

    def expand(self, template: str) -> str:
        return _fill(_parse_template(template, self.re), self._texts)

    def __repr__(self) -> str:
        return f"<re.Match object; span={self.regs[0]}, match={self._texts[0]!r}>"
