"""`hashlib`. A hash keeps its data until its digest is asked for."""

import _native

# The size of the digest and of a block, in bytes.
_SIZES = {
    "md5": (16, 64),
    "sha1": (20, 64),
    "sha224": (28, 64),
    "sha256": (32, 64),
    "sha384": (48, 128),
    "sha512": (64, 128),
    "sha3_224": (28, 144),
    "sha3_256": (32, 136),
    "sha3_384": (48, 104),
    "sha3_512": (64, 72),
    "blake2b": (64, 128),
    "blake2s": (32, 64),
}

algorithms_available = algorithms_guaranteed = frozenset(_SIZES)


class HASH:
    def __init__(self, name: str, data: bytes | bytearray, digest_size: int | None) -> None:
        self.name = name
        self.digest_size, self.block_size = _SIZES[name]
        if digest_size is not None:
            if not name.startswith("blake2") or not 0 < digest_size <= self.digest_size:
                raise ValueError(f"{name} has no digest of {digest_size} bytes")
            self.digest_size = digest_size
        self._data = bytearray()
        self.update(data)

    def update(self, data: bytes | bytearray) -> None:
        if isinstance(data, str):
            raise TypeError("Strings must be encoded before hashing")
        self._data += data

    def digest(self) -> bytes:
        return _native.digest(self.name, self.digest_size, self._data)

    def hexdigest(self) -> str:
        return self.digest().hex()

    def copy(self) -> "HASH":
        twin = HASH(self.name, self._data, None)
        twin.digest_size = self.digest_size
        return twin


def new(name: str, data: bytes = b"", *, digest_size: int | None = None, usedforsecurity: bool = True) -> HASH:
    known = name.lower().replace("sha3-", "sha3_").replace("-", "")
    if known not in _SIZES:
        raise ValueError(f"unsupported hash type {name}")
    return HASH(known, data, digest_size)


def _constructor(name: str) -> object:
    def construct(data: bytes = b"", *, digest_size: int | None = None, usedforsecurity: bool = True) -> HASH:
        return HASH(name, data, digest_size)

    return staticmethod(construct)


globals().update({name: _constructor(name) for name in _SIZES})


def pbkdf2_hmac(hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None) -> bytes:
    kind = new(hash_name, password)
    if iterations < 1:
        raise ValueError("iteration value must be greater than 0.")
    key = (kind.digest() if len(password) > kind.block_size else password).ljust(kind.block_size, b"\0")
    derived = b""
    while len(derived) < (dklen or kind.digest_size):
        place = len(derived) // kind.digest_size + 1
        derived += _native.stretch(kind.name, kind.digest_size, key, salt + place.to_bytes(4), iterations)
    return derived[:dklen]
