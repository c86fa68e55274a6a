"""The one parser for an ID as people copy it, behind the search, the decode box and the command.

What programs send goes through `parse_id`, which takes digits and nothing else.
"""

from typing import NamedTuple

from ..exceptions import InvalidID
from ..ids.mentions import MAX_TEXT, bare_number, is_long_number, long_numbers, readable
from ..ids.parsing import brief, parse_id


class AmbiguousID(InvalidID):
    """A text holds more than one ID."""


class Found(NamedTuple):
    id: int


def find_id(text: str) -> Found:
    """The only ID in `text`. A short number counts only when it stands alone."""
    if len(text) > MAX_TEXT:
        raise InvalidID(f"{brief(text)} is too long. Give at most {MAX_TEXT:,} characters.")
    if number := bare_number(text):
        return Found(parse_id(number))
    plain = readable(text)
    found = {Found(parse_id(number)) for number in long_numbers(plain)}
    if len(found) > 1:
        raise AmbiguousID(f"{brief(text)} is ambiguous: it holds {len(found)} possible IDs.")
    if not found:
        raise InvalidID(f"{brief(text)} is not an ID, and holds none.")
    return found.pop()


def is_id(text: str) -> bool:
    """Whether `text` is an ID and no more, and cannot be a count or an amount."""
    return is_long_number(text)


def mentions_id(text: str) -> bool:
    return bool(long_numbers(readable(text)))
