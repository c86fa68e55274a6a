"""Deciding, from the first rows, which cells hold the IDs."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, NamedTuple

from ...exceptions import InvalidArgument
from ...ids.parsing import brief, plain_digits
from .lines import MAX_LINE, read_lines
from .rows import SEPARATORS, WHITESPACE, Row, split_rows

_SAMPLE_LINES = 200
_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?")
_LONG_NUMBER = re.compile(r"[0-9]{12,}(?:[.,][0-9]+)?|[0-9][.,]?[0-9]*[eE]\+?1[1-9]")
_LIST_PUNCTUATION = " \t\r\n[](),;"


class Cell(NamedTuple):
    line: int | None
    text: str
    fault: str | None = None


@dataclass(frozen=True)
class _Table:
    """The sample as one separator would split it."""

    separator: str
    rows: list[Row]
    heading: Row | None
    """The row that names the wanted column."""

    @property
    def plausibility(self) -> tuple[bool, int]:
        long_numbers = sum(_is_long(cell) for row in self.rows for cell in row.cells)
        # Prose splits at spaces into anything, so that reading has to find more to win.
        spaced = self.separator == WHITESPACE
        return bool(self.heading and (long_numbers or not spaced)), long_numbers


def read_arguments(arguments: Sequence[str]) -> Iterator[Cell]:
    for argument in arguments:
        pieces = re.split(r"[\s,;]+", argument.strip(_LIST_PUNCTUATION))
        is_list = all(map(_is_long, pieces)) and not _is_long(argument)
        yield from (Cell(None, piece) for piece in (pieces if is_list else [argument]))


def read_cells(
    stream: BinaryIO, column: str | None, encoding: str | None, note: Callable[[str], None]
) -> Iterator[Cell]:
    """Stream the IDs' cells. Only the first lines are held, to work out the file's shape."""
    lines = read_lines(stream, encoding, column)
    sample, failure = _take_sample(lines)
    name = _fold(column or "id")
    table = max((_table(sample, each, name) for each in SEPARATORS), key=lambda t: t.plausibility)
    if failure and not table.rows:
        raise failure
    rows = split_rows(chain(sample, lines), table.separator)
    if column is None and not table.heading and _is_list(table.rows):
        yield from (Cell(row.line, cell) for row in rows for cell in map(_bare, row.cells) if cell)
    elif table.rows:
        yield from _column(table, rows, column, note)
    if failure:
        raise failure


def _take_sample(lines: Iterator[str]) -> tuple[list[str], InvalidArgument | None]:
    """An overlong line ends the input, but the lines before it are still decoded."""
    sample: list[str] = []
    size = filled = 0
    try:
        for line in lines:
            sample.append(line)
            size, filled = size + len(line), filled + bool(line.strip())
            if filled >= _SAMPLE_LINES or size > MAX_LINE:
                break
    except InvalidArgument as error:
        return sample, error
    return sample, None


def _table(sample: list[str], separator: str, name: str) -> _Table:
    rows = list(split_rows(sample, separator))
    naming = []
    for row in rows:
        if any(map(_is_long, row.cells)):
            break
        if name in map(_fold, row.cells):
            naming.append(row)
    # A title such as "ID export" comes before the real heading.
    return _Table(separator, rows, naming[-1] if naming and not name.isdigit() else None)


def _column(
    table: _Table, rows: Iterator[Row], column: str | None, note: Callable[[str], None]
) -> Iterator[Cell]:
    heading = table.heading
    if heading:
        index = _index_by_name(heading, column or "id")
    else:
        index = _index_by_content(table.rows) if column is None else _index_by_number(table, column)
        heading = _guess_heading(table.rows, index)
        if heading and column is None:
            note(f"Took line {heading.line} as the heading: {brief(_cell(heading, index))}.")
    for row in rows:
        if heading and (row.line <= heading.line or row.cells == heading.cells):
            continue
        text = _cell(row, index)
        if heading and any(row.cells[len(heading.cells) :]) and _may_be_shifted(row, index):
            yield Cell(row.line, text, "The row has more cells than the heading. Quote its values.")
        else:
            yield Cell(row.line, text, None if text else "The row has no ID.")


def _may_be_shifted(row: Row, index: int) -> bool:
    """Whether a stray separator could have cut the ID short, or put another in its place."""
    return not _is_long(_cell(row, index)) or (index > 0 and sum(map(_is_long, row.cells)) > 1)


def _index_by_name(heading: Row, name: str) -> int:
    found = [index for index, cell in enumerate(heading.cells) if _fold(cell) == _fold(name)]
    if len(found) > 1:
        numbers = " or ".join(str(index + 1) for index in found)
        raise InvalidArgument(
            f"The column is ambiguous: several are headed {name!r}. Pass --column {numbers}."
        )
    return found[0]


def _index_by_number(table: _Table, column: str) -> int:
    width = max(len(row.cells) for row in table.rows)
    if not (column.isdecimal() and len(column) < 8 and 1 <= int(column) <= width):
        widest = next(row for row in table.rows if len(row.cells) == width)
        raise InvalidArgument(
            f"There is no column {brief(column)}. Give a number from 1 to {width}, "
            f"or a heading; line {widest.line} has {brief(widest.cells)}."
        )
    return int(column) - 1


def _index_by_content(rows: list[Row]) -> int:
    for looks_right in (_is_long, _is_number):
        found = sorted({i for row in rows for i, cell in enumerate(row.cells) if looks_right(cell)})
        if len(found) == 1:
            return found[0]
        if found:
            heading = _guess_heading(rows, found[0])
            choices = (f"{i + 1} ({brief(_cell(heading or rows[0], i))})" for i in found[:8])
            raise InvalidArgument(
                'The column is ambiguous: none is headed "id", and several could hold IDs. '
                f"Pass --column with one of {', '.join(choices)}."
            )
    return 0


def _guess_heading(rows: list[Row], index: int) -> Row | None:
    """The last row of words before the numbers begin. A mistyped ID is not one."""
    for position, row in enumerate(rows):
        text = _cell(row, index)
        digits = sum(character.isdigit() for character in text)
        if _is_number(text) or (digits > 8 and digits > 0.8 * len(text)):
            return rows[position - 1] if position else None
    return None


def _is_list(rows: list[Row]) -> bool:
    """Several IDs on a line, or a bracketed list, rather than a table with several columns."""
    if not rows:
        return False
    if rows[0].cells[0].startswith(("[", "(")) and _is_number(_bare(rows[0].cells[0])):
        return True
    cells = [cell for cell in rows[0].cells if cell]
    return len(rows) == 1 and len(cells) > 1 and sum(map(_is_long, cells)) > len(cells) / 2


def _cell(row: Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def _bare(cell: str) -> str:
    return cell.strip(_LIST_PUNCTUATION)


def _fold(heading: str) -> str:
    return unicodedata.normalize("NFKC", heading).strip().strip("\"'`").strip().casefold()


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(plain_digits(cell)))


def _is_long(cell: str) -> bool:
    return bool(_LONG_NUMBER.fullmatch(plain_digits(cell.strip("[]()"))))
