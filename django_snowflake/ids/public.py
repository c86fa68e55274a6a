"""The two text forms of a public ID. Both are stored formats: docs/public-ids.md specifies them."""

from __future__ import annotations

import hashlib
import hmac
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .errors import InvalidArgument, InvalidID
from .parsing import MAX_ID, brief

if TYPE_CHECKING:
    from .public_cipher import BlockCipher

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_AS_PYTHON_DIGITS = bytes.maketrans(_ALPHABET.encode(), b"0123456789abcdefghijklmnopqrstuv")
_PREFIX = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_LONGEST_PREFIX = 32


def check_prefix(prefix: object) -> None:
    if not (
        isinstance(prefix, str) and len(prefix) <= _LONGEST_PREFIX and _PREFIX.fullmatch(prefix)
    ):
        raise InvalidArgument(
            f"{brief(prefix)} cannot be a prefix. Use up to {_LONGEST_PREFIX} lower-case letters "
            "and digits, a letter first, with single underscores only between them."
        )


class PlainFormat:
    """A prefix, then the key's eight bytes in Crockford's base 32."""

    size = 8
    digits = 13
    _first_digit = "[0-9a-f]"  # It holds the bits that are left over, so not all are possible.

    def __init__(self, prefix: str) -> None:
        check_prefix(prefix)
        self.prefix = prefix
        self.pattern = f"{prefix}_{self._first_digit}[0-9a-hjkmnp-tv-z]{{{self.digits - 1}}}"
        self._match = re.compile(self.pattern, re.ASCII | re.IGNORECASE).fullmatch
        self._shifts = range(5 * (self.digits - 1), -1, -5)

    def encode(self, key: int) -> str:
        if not -MAX_ID - 1 <= key <= MAX_ID:
            raise InvalidID(f"{brief(key)} does not fit in 64 bits, so it has no public ID.")
        number = int.from_bytes(self._seal(key.to_bytes(8, "big", signed=True)), "big")
        return f"{self.prefix}_{''.join([_ALPHABET[number >> by & 31] for by in self._shifts])}"

    def decode(self, text: object) -> int | None:
        """The key that `text` stands for, or `None` if it is not one of these IDs."""
        if not isinstance(text, str) or not self._match(text):
            return None
        number = int(text[-self.digits :].encode().lower().translate(_AS_PYTHON_DIGITS), 32)
        key = self._open(number.to_bytes(self.size, "big"))
        return None if key is None else int.from_bytes(key, "big", signed=True)

    def _seal(self, key: bytes) -> bytes:
        return key

    def _open(self, body: bytes) -> bytes | None:
        return body


class OpaqueFormat(PlainFormat):
    """A prefix, then one AES block that holds the key and 64 check bits."""

    size = 16
    digits = 26
    _first_digit = "[0-7]"

    def __init__(self, prefix: str, ciphers: Sequence[BlockCipher]) -> None:
        super().__init__(prefix)
        self._ciphers = ciphers
        self._check_bits = hashlib.sha256(prefix.encode()).digest()[:8]

    def _seal(self, key: bytes) -> bytes:
        return self._ciphers[0].encrypt(key + self._check_bits)

    def _open(self, body: bytes) -> bytes | None:
        for cipher in self._ciphers:
            block = cipher.decrypt(body)
            if hmac.compare_digest(block[8:], self._check_bits):
                return block[:8]
        return None
