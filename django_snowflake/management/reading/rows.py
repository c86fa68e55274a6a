"""From lines to rows of cells, by one separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...ids.parsing import plain_digits
from .lines import MAX_LINE

WHITESPACE = " "
SEPARATORS = (",", ";", "\t", "|", "\u2502", "\uff0c", WHITESPACE)
# Rules and totals that SQL shells draw, Excel's separator hint, and a JSON list's brackets.
_DECORATION = re.compile(
    r"[-+|=: \u2500-\u257f]*[-=\u2500-\u257f]{2}[-+|=: \u2500-\u257f]*|[][()]|\x1a"
    r"|\(?[0-9]+ rows?( in set| affected)?\)?( \(.*\))?|\"?sep=.\"?",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]+[eE]\+[0-9]+")
_MAX_RECORD_LINES = 1000


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Rows that hold something, each with the number of the line on which it starts."""
    for number, record in _records(lines, separator):
        if len(record) < 2000 and _DECORATION.fullmatch(record.strip()):
            continue
        cells = [cell.strip() for cell in _split(record.rstrip("\r\n"), separator)]
        if any(cells):
            yield Row(number, cells)


def _split(record: str, separator: str) -> list[str]:
    if separator not in record:
        return [_unquote(record)]
    if _is_one_grouped_number(record) or _DECIMAL_COMMA.fullmatch(record):
        return [record]
    if separator == WHITESPACE:
        return re.split(r" {2,}", record.strip()) if "  " in record.strip() else record.split()
    if '"' not in record:
        return record.split(separator)
    previous_limit = csv.field_size_limit(2 * MAX_LINE)
    try:
        flat = re.sub(r"[\r\n\0]", " ", record)
        return next(csv.reader([flat], delimiter=separator, skipinitialspace=True))
    finally:
        csv.field_size_limit(previous_limit)


def _unquote(cell: str) -> str:
    cell = cell.strip()
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell


def _is_one_grouped_number(record: str) -> bool:
    """Without quotes, "1,541,815,603,606" is still one ID, though "12,345" may be two cells."""
    digits = plain_digits(record)
    return digits.isdigit() and len(digits) > 9


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell. A quote that never closes costs no other line."""
    opens_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"[^"]*(?:""[^"]*)*$')
    numbered = enumerate(lines, 1)
    put_back: list[tuple[int, str]] = []
    while item := put_back.pop() if put_back else next(numbered, None):
        number, record = item
        following: list[tuple[int, str]] = []
        size = len(record)
        unclosed = record.count('"') % 2 == 1 and bool(opens_quote.search(record))
        while unclosed and len(following) < _MAX_RECORD_LINES and size < MAX_LINE:
            if not (item := put_back.pop() if put_back else next(numbered, None)):
                break
            following.append(item)
            size += len(item[1])
            unclosed = item[1].count('"') % 2 == 0
        if unclosed:
            put_back += reversed(following)
            following = []
        yield number, record + "".join(line for _, line in following)
