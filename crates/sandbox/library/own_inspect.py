"""As much of `inspect` as `dataclasses` and `typing` need. The whole of it takes long to import."""


def signature(function: object, **options: object) -> None:
    raise ValueError("signatures are not known here")


def unwrap(function: object) -> object:
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return function


getattr_static = getattr
