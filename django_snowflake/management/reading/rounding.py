"""Noticing IDs that were rounded but still written out in full, as 1541815603606040000."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice

from ...ids.mentions import bare_number, long_numbers, readable
from ...ids.parsing import AVOID_ROUNDING, brief
from .cells import Cell, Note

_SAMPLE_CELLS = 200
_SPREADSHEET_DIGITS = 15
# Odds against chance, in bits: about one in 4,000, and one in a million.
_ENOUGH_TO_WARN = 12
_ENOUGH_TO_REFUSE = 20


def screen_for_rounding(cells: Iterator[Cell], warn: Note) -> Iterator[Cell]:
    """A true ID can end in zeros, so one proves nothing. A column in which all do is refused."""
    sample = list(islice(cells, _SAMPLE_CELLS))
    odds = [bits for cell in sample if (bits := _odds_of_rounding(cell.text)) is not None]
    evidence = sum(odds) if all(odds) else 0
    if _ENOUGH_TO_WARN <= evidence < _ENOUGH_TO_REFUSE:
        warn("Note: the zeros at the end may mean that a spreadsheet or a float rounded this.")
    for cell in chain(sample, cells):
        if evidence >= _ENOUGH_TO_REFUSE and _odds_of_rounding(cell.text):
            fault = (
                f"{brief(cell.text)} and the others were rounded by a spreadsheet or a float: "
                f"digits were lost. {AVOID_ROUNDING} If they are right, pass --exact."
            )
            yield cell._replace(fault=fault)
        else:
            yield cell


def _odds_of_rounding(text: str) -> float | None:
    """In bits; 0 if the number cannot have been rounded, None if it is too short to tell."""
    digits = bare_number(text) or "".join(set(long_numbers(readable(text))))
    if not (digits.isdigit() and _SPREADSHEET_DIGITS < len(digits) < 20):
        return None
    if not digits[_SPREADSHEET_DIGITS:].strip("0"):
        return (len(digits) - _SPREADSHEET_DIGITS) * math.log2(10)
    as_float = float(digits)
    printed_as_float = Decimal(repr(as_float)) == int(digits)
    return max(0, math.log2(math.ulp(as_float))) if printed_as_float else 0
