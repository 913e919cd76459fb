"""As much of `os` as the library needs. None of it reaches the operating system."""

from _native import urandom

__all__ = ["fspath", "name", "urandom"]

name = "sandbox"


def fspath(path: str) -> str:
    return path


def __getattr__(attribute: str) -> object:
    if attribute == "path":
        return __import__("posixpath")
    raise AttributeError(f"Python here has no files, environment or network, and so no os.{attribute}")
