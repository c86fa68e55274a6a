"""`snowflake_decode` on files as people have them."""

import io
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from django_snowflake.exceptions import InvalidArgument
from django_snowflake.management.reading import read_cells
from django_snowflake.management.reading.lines import MAX_LINE

A, B = IDS = [1541815603606036481, 1541815603610230787]
FULL_WIDTH = {ord("0") + digit: 0xFF10 + digit for digit in range(10)}


@pytest.fixture
def decode(run, tmp_path):
    def decode(content, *options):
        path = tmp_path / "ids.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("decode", "--json", "--file", str(path), *options)

    return decode


def grouped(value, separator):
    return f"{value:,}".replace(",", separator)


SHAPES = {
    "list": f"{A}\n{B}",
    "one line": f"{A}, {B}\n",
    "JSON list": f'[\n  "{A}",\n  "{B}"\n]\n',
    "Python list": f"[{A}, {B}]\n",
    "blank rows": f"\n\nid,name\n,\n{A},a\n\n{B},b\n,\n",
    "title": f"Orders of June 2022\nExported by ID\n\nname,ID\na,{A}\nb,{B}\n",
    "other heading": f"order number\n{A}\n{B}\n",
    "no heading": f"a,{A},3\nb,{B},4\n",
    "repeated heading": f"id\n{A}\nid\n{B}\n",
    "other IDs beside": f"parent_id,id\n{B},{A}\n{A},{B}\n",
    "quotes": f'"name","id"\n"a, ""b""","{A}"\n"two\nlines","{B}"\n',
    "text markers": f"id\n'{A}\n" + f'"=""{B}"""\n',
    "tab marker": f'id,n\n"\t{A}",1\n="{B}",2\n',
    "separator hint": f"sep=;\nid;total\n{A};1,50\n{B};2,50\n",
    "commas in digits": f"{grouped(A, ',')}\n{grouped(B, ',')}\n",
    "quoted commas in digits": f'id,n\n"{grouped(A, ",")}",1\n"{grouped(B, ",")}",2\n',
    "dots in digits": f"id;n\n{grouped(A, '.')};1\n{grouped(B, '.')};2\n",
    "spaces in digits": f"id;n\n{grouped(A, chr(0x202F))};1\n{grouped(B, ' ')};2\n",
    "full-width": f"\uff29\uff24\n{A}\n{B}\n".translate(FULL_WIDTH),
    "psql": f"  id  | name\n------+-----\n {A} | a\n {B} | b\n(2 rows)\n",
    "mysql": f"+----+\n| id |\n+----+\n| {A} |\n| {B} |\n+----+\n2 rows in set (0.00 sec)\n",
    "aligned": f"name     id\n-------  --\nAnn Lee  {A}\nBo       {B}\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(decode, shape):
    outcome = decode(SHAPES[shape])
    assert (outcome.ids, outcome.failed) == (IDS, False)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gbk", "cp932", "big5"]
)
def test_encodings_line_endings_and_separators(decode, encoding):
    rows = [("名", "id"), ("中", str(A).translate(FULL_WIDTH)), ("文", str(B))]
    for ending, separator in itertools.product(["\n", "\r\n", "\r"], ",;\t|"):
        text = ending.join(map(separator.join, rows))
        outcome = decode(text.encode(encoding))
        assert (outcome.ids, outcome.failed) == (IDS, False), (ending, separator)


@pytest.mark.parametrize(
    ("encoding", "heading"), [("utf-8", "订单号"), ("gbk", "订单号"), ("cp1252", "Numéro")]
)
def test_a_column_by_heading_or_number(decode, encoding, heading):
    content = f"parent,{heading}\n{B},{A}\n{A},{B}\n".encode(encoding)
    assert decode(content, "--column", heading).ids == decode(content, "--column", "2").ids == IDS


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (f"order,customer\n{A},{B}\n", [], "ambiguous"),
        (f"id,ID\n{A},{B}\n", [], "--column 1 or 2"),
        (f"id,n\n{A},1\n", ["--column", "order"], "no column 'order'"),
        (f"id,n\n{A},1\n", ["--column", "3"], "from 1 to 2"),
        (f"{A}\n", ["--encoding", "klingon"], "not an encoding"),
        (b"PK\x03\x04...", [], "Save it as CSV"),
        ("id\n1.54182E+18\n", [], "format the column as Text"),
        ("id\n1,54182E+18\n", [], "digits were lost"),
        ("id\n1541815603606036480.0\n", [], "digits were lost"),
        ("id\n1541815603606030000\n1541815603610230000\n", [], "digits were lost"),
    ],
)
def test_nothing_is_guessed(decode, content, options, cause):
    outcome = decode(content, *options)
    assert (outcome.ids, outcome.failed) == ([], True)
    assert cause in outcome.err


def test_exact_accepts_what_looks_rounded(decode):
    assert len(decode("1541815603606030000\n1541815603610230000\n", "--exact").ids) == 2


def test_bad_rows_are_reported_and_the_rest_decoded(decode):
    outcome = decode(f'id,note\n{A},"two\nlines"\nabc,x\n,x\n1.2E+18,"never closed\n{B},x\n')
    assert (outcome.ids, outcome.failed) == (IDS, True)
    assert [line[:6] for line in outcome.err.splitlines()] == ["Line 4", "Line 5", "Line 6"]


class Endless(io.RawIOBase):
    def __init__(self, start, repeated):
        self.start, self.repeated, self.served = start, repeated, 0

    def read(self, size):
        chunk, self.start = self.start + self.repeated * (size // len(self.repeated)), b""
        self.served += len(chunk)
        return chunk


def test_input_is_streamed():
    stream = Endless(b"id\n", b"%d\n" % A)
    cells = itertools.islice(read_cells(stream, None, None, print), 50_000)
    assert {cell.text for cell in cells} == {str(A)}
    assert stream.served < 1_200_000


def test_an_endless_line_is_refused_at_once():
    stream = Endless(b"%d\n" % A, b"1")
    cells = read_cells(stream, None, None, print)
    assert next(cells).text == str(A)
    with pytest.raises(InvalidArgument, match="Line 2 is longer than 1,000,000"):
        next(cells)
    assert stream.served < 1.2 * MAX_LINE


@given(st.binary() | st.text('0123456789,;"\n\r\t |id=\0').map(str.encode))
def test_any_bytes_give_cells_or_a_clear_refusal(content):
    try:
        cells = list(read_cells(io.BytesIO(content), None, None, lambda note: None))
    except InvalidArgument as refusal:
        assert "--column" in str(refusal) or "CSV" in str(refusal)
    else:
        assert [cell.line for cell in cells] == sorted(cell.line for cell in cells)
