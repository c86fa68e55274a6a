import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

Note = Callable[[str], None]


class Cell(NamedTuple):
    """Text that should hold one ID, or the reason why a row has none."""

    place: str | None
    text: str
    fault: str | None = None


def fold(name: str) -> str:
    """A heading or a key, such that "Order ID" and order_id are the same."""
    return re.sub(r"[\s\"'`_-]", "", unicodedata.normalize("NFKC", name)).casefold()
