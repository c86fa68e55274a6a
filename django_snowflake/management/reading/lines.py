"""From bytes in an unknown encoding to lines of bounded length."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

from ...exceptions import InvalidArgument
from ...ids.parsing import brief

MAX_LINE = 1_000_000
_CHUNK = 65_536
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
_LEGACY_ENCODINGS = ("cp1252", "gb18030", "cp932", "cp950", "cp949", "cp1251", "mac_roman", "cp850")
# What a wrong guess would garble: full-width digits, and no-break spaces between groups.
_TELLING_DIGITS = re.compile("[\uff10-\uff19]|[0-9]\xa0[0-9]")


def read_lines(stream: BinaryIO, encoding: str | None, heading: str | None) -> Iterator[str]:
    """Each line with its ending. `heading` is text that the right encoding should reveal."""
    start = stream.read(_CHUNK)
    if start.startswith(_WORKBOOKS):
        raise InvalidArgument("This is a workbook or an archive. Save it as CSV first.")
    decoder = _decoder(encoding or _detect(start, heading))
    unfinished, count = "", 0
    for chunk in chain([start], iter(partial(stream.read, _CHUNK), b""), [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk).replace("\ufeff", "")
        except UnicodeError as error:
            raise InvalidArgument(f"The input is not in that encoding: {error}.") from None
        lines = _LINE.findall(unfinished + text)
        # A final "\r" may be the first half of "\r\n".
        unfinished = lines.pop() if chunk and lines and not lines[-1].endswith("\n") else ""
        for line in lines:
            count += 1
            _check_length(line, count)
            yield line
        _check_length(unfinished, count + 1)


def _check_length(line: str, number: int) -> None:
    if len(line) > MAX_LINE:
        raise InvalidArgument(
            f"Line {number} is longer than {MAX_LINE:,} characters. Put one ID on each line."
        )


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"0".decode(encoding, "replace")
    except LookupError:
        raise InvalidArgument(f"{brief(encoding)} is not an encoding. Try utf-8 or gbk.") from None
    # A byte that does not decode spoils its own cell only.
    return codecs.getincrementaldecoder(encoding)("replace")


def _detect(start: bytes, heading: str | None) -> str:
    """General detectors guess from prose. Here only the digits and the heading matter."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    if start.count(0) > len(start) // 4:
        width = 32 if start.count(0) > len(start) * 0.6 else 16
        return f"utf-{width}-{'le' if start[1::2].count(0) > start[::2].count(0) else 'be'}"

    def telling(encoding: str) -> tuple[bool, int]:
        text = start.decode(encoding, "replace")
        return bool(heading and heading in text), len(_TELLING_DIGITS.findall(text))

    return max(("utf-8", *_LEGACY_ENCODINGS), key=telling) if _not_utf8(start) else "utf-8"


def _not_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return True
    return False
