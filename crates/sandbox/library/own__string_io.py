"""`io.StringIO`. The interpreter's own counts bytes in place of characters, and ignores `newline`."""

import _native

_Base: _native.Unknown = __import__("_io")._TextIOBase


class StringIO(_Base):  # type: ignore[misc]
    def __init__(self, initial_value: str | None = "", newline: str | None = "\n") -> None:
        if newline not in (None, "", "\n", "\r", "\r\n"):
            raise ValueError(f"illegal newline value: {newline!r}")
        self._text = _native.text_buffer()
        self._newline = newline
        self._place = 0
        self.write("" if initial_value is None else initial_value)
        self._place = 0

    def _open(self) -> _native.Unknown:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return self._text

    def getvalue(self) -> object:
        return self._open().read(0, -1)

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"string argument expected, got '{type(text).__name__}'")
        stored = text
        if self._newline is None:
            stored = text.replace("\r\n", "\n").replace("\r", "\n")
        elif "\r" in self._newline:
            stored = text.replace("\n", self._newline)
        self._open().write(self._place, stored)
        self._place += len(stored)
        return len(text)

    def read(self, size: int | None = -1) -> str:
        text: str = self._open().read(self._place, -1 if size is None else size)
        self._place += len(text)
        return text

    def readline(self, size: int | None = -1) -> str:
        line: str = self._open().read_line(self._place, -1 if size is None else size, self._newline or "")
        self._place += len(line)
        return line

    def tell(self) -> int:
        return self._place

    def seek(self, place: int, whence: int = 0) -> int:
        if place < 0 or (whence and place):
            raise ValueError("A StringIO can seek only to its end, or to a place counted from its start")
        self._place = (place, self._place, self._open().size())[whence]
        return self._place

    def truncate(self, size: int | None = None) -> int:
        size = self._place if size is None else size
        self._open().truncate(size)
        return size

    def readable(self) -> bool:
        return True

    writable = seekable = readable
