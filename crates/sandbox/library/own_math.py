"""`math`. What works on floats is native, and what works on integers of any size is here."""

import _native

_index = __import__("_operator").index

_NATIVE = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees erf erfc exp exp2 expm1 fabs floor fmod
    frexp fsum gamma hypot isfinite isinf isnan ldexp lgamma log1p modf nextafter pow radians remainder sin sinh sqrt
    tan tanh trunc ulp
"""
globals().update({name: getattr(_native, name) for name in _NATIVE.split()})

pi = 3.141592653589793
e = 2.718281828459045
tau = 2 * pi
inf = float("inf")
nan = float("nan")


def _logarithm(x: float, of_float: _native.Unknown) -> float:
    """An integer may be too large for a float."""
    excess = x.bit_length() - 1000 if isinstance(x, int) else 0
    if excess > 0:
        return float(of_float(int(x) >> excess) + excess * of_float(2))
    return float(of_float(x))


def log(x: float, base: float | None = None, /) -> float:
    natural = _logarithm(x, _native.float_log)
    return natural if base is None else natural / _logarithm(base, _native.float_log)


def log2(x: float, /) -> float:
    return _logarithm(x, _native.float_log2)


def log10(x: float, /) -> float:
    return _logarithm(x, _native.float_log10)


def isclose(a: float, b: float, *, rel_tol: float = 1e-09, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = float(a), float(b)
    return a == b or inf > abs(a - b) <= max(float(rel_tol) * max(abs(a), abs(b)), abs_tol)


def dist(p: list[float], q: list[float], /) -> float:
    return _native.hypot(*(a - b for a, b in zip(p, q, strict=True)))


def prod(factors: _native.Unknown, /, *, start: _native.Unknown = 1) -> _native.Unknown:
    for factor in factors:
        start = start * factor
    return start


def sumprod(p: list[float], q: list[float], /) -> float:
    return sum(a * b for a, b in zip(p, q, strict=True))


def gcd(*integers: int) -> int:
    divisor = 0
    for integer in map(_index, integers):
        while integer:
            divisor, integer = integer, divisor % integer
    return abs(divisor)


def lcm(*integers: int) -> int:
    multiple = 1
    for integer in integers:
        multiple = abs(multiple * integer) // (gcd(multiple, integer) or 1)
    return multiple


def _natural(value: int, function: str) -> int:
    if _index(value) < 0:
        raise ValueError(f"{function}() not defined for negative values")
    return value


def isqrt(n: int, /) -> int:
    root = 1 << (_natural(n, "isqrt").bit_length() + 1) // 2
    while root * root > n:
        root = (root + n // root) // 2
    return root


def factorial(n: int, /) -> int:
    return perm(_natural(n, "factorial"))


def perm(n: int, k: int | None = None, /) -> int:
    k = _natural(n if k is None else k, "perm")
    return 0 if k > _natural(n, "perm") else int(prod(range(n - k + 1, n + 1)))


def comb(n: int, k: int, /) -> int:
    if _natural(k, "comb") > _natural(n, "comb"):
        return 0
    k = min(k, n - k)
    return perm(n, k) // factorial(k)
