"""`snowflake_decode` on files as people have them."""

import gzip
import io
import itertools
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from django_snowflake.ids.mentions import MAX_TEXT
from django_snowflake.management.reading import read_file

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


def workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("xl/sheet1.xml"), f"<v>{A}</v>" * 20, zipfile.ZIP_DEFLATED)
    return content.getvalue()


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
    "duckdb": f"┌──┬──┐\n│ of │ id │\n├──┼──┤\n│ {B} │ {A} │\n│ {A} │ {B} │\n└──┴──┘\n",
    "aligned, with other IDs": f"name     of  id\nLee, Ann  {B}  {A}\nBo  {A}  {B}\n",
    "spaces": f"of id\n{B} {A}\n{A} {B}\n",
    "heading of two words": f"Order ID\n{A}\n{B}\n",
    "other separators in the text": f"of,id,tags\n{B},{A},a;b|c\n{A},{B},你好\uff0c世界\n",
    "stray quotes": f'name\tid\n"Big" Joe\t{A}\nBo "B\t{B}\n',
    "padded quotes": f'name , id\n"Lee, Ann" , {A}\n"Bo" , {B}\n',
    "a large cell": f'note,id\n"{"a," * 100_000}",{A}\nb,{B}\n',
    "a time beside": f"order,at\n{A},1656432460105\n{B},1656432460106\n",
    "links": f"https://shop.example/o/{A}/?a=1,2\nhttps://shop.example/?f=a,b&q=%22{B}%22\n",
    "links in a table": f"name,link\na,https://shop.example/{A}\nb,https://shop.example/{B}\n",
    "log": f"[2022-06-28 16:07:40,105] saved {A} in 3 ms\n[2022-06-28 16:07:41,105] {B} paid\n",
    "JSON": json.dumps([{"of": B, "id": A}, {"of": A, "id": str(B)}]),
    "indented JSON": json.dumps([{"id": each, "by": {"id": A}} for each in IDS], indent=2),
    "JSON page": json.dumps({"count": 2, "next": None, "results": [{"id": A}, {"id": B}]}),
    "JSON with another key": json.dumps([{"n": 1, "order": A}, {"n": 2, "order": B}]),
    "JSON links": json.dumps([f"https://shop.example/{each}/" for each in IDS]),
    "fixture": json.dumps([{"pk": each, "fields": {"of": A}} for each in IDS], indent=1),
    "JSON Lines": f'{{"of": {B}, "ID": {A}}}\n\n{{"ID": "{B}", "of": {A}}}\n',
    "JSON under a comment": f'// exported 2024-02-08\n[\n{{"id": {A}}},\n{{"id": {B}}}\n]',
    "links and empty rows": f"https://shop.example/{A},1\n,\nhttps://shop.example/{B},2\n,\n",
    "fenced JSON Lines": f'```json\n{{"id": {A}}}\n{{"id": {B}}}\n```\n',
    "aligned": f"name     id\n-------  --\nAnn Lee  {A}\nBo       {B}\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(decode, shape):
    outcome = decode(SHAPES[shape])
    assert (outcome.ids, outcome.failed) == (IDS, False)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gbk", "cp932"]
)
def test_encodings_line_endings_and_separators(decode, encoding):
    rows = [("名", "id"), ("中", str(A).translate(FULL_WIDTH)), ("文", str(B))]
    for ending, separator in itertools.product(["\n", "\r\n", "\r"], ",;\t|"):
        text = ending.join(map(separator.join, rows))
        outcome = decode(text.encode(encoding))
        assert (outcome.ids, outcome.failed) == (IDS, False), (ending, separator)


@pytest.mark.parametrize(
    ("encoding", "heading"), [("utf-8", "订单号"), ("cp1251", "Номер"), ("cp1252", "Numéro")]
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
        pytest.param(workbook(), [], "Save it as CSV", id="workbook"),
        pytest.param(gzip.compress(str(SHAPES).encode(), mtime=0), [], "as CSV", id="gzip"),
        (f"{A}\n", ["--encoding", "utf-16"], "Correct --encoding"),
        (f"{A}\n", ["--separator", "::"], "cannot separate"),
        ("a,b,c,d\n101,200,300,400\n", [], "--column 1 or 2 or 3 or 4"),
        ("a,b,c,d,e,f\n101,200,300,400,500,600\n", [], "ambiguous"),
        (f"order {A} of customer {B}\nand {B} of {A}\n", [], "2 possible IDs"),
        (f"a:b\n{A}:{B}\n", [], "--separator"),
        (f"a:b\n{A}:{B}\n", ["--column", "b"], "--separator"),
        (f'[{{"order": {A}, "customer": {B}}}]', [], "one of 'order', 'customer'"),
        (f'[{{"order": {A}, "customer": {{"id": {B}}}}}]', [], "ambiguous"),
        (f'[{{"id": {A}}}]', ["--column", "order"], "no key 'order'"),
        (f'[\n{{"id": {A}}},\n{{"id"}}]', [], "Line 3: This is not valid JSON"),
        ('{"id": 1.5418156036060365e+18}', [], "digits were lost"),
        (
            "[1541815603606036500, 1541815603610230800, 1541815603614425000]",
            [],
            "digits were lost",
        ),
        ("/a/1541815603606030000/\n/a/1541815603610230000/\n", [], "digits were lost"),
        pytest.param('{"a":' * 100_000 + "1" + "}" * 100_000, [], "too deeply", id="deep"),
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


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "客户,订单号,金额\n张三,{},12\n李四,{},13\n"),
        ("cp932", "顧客,注文番号,金額\n山田,{},12\n佐藤,{},13\n"),
        ("big5", "客戶,訂單編號,金額\n張三,{},12\n李四,{},13\n"),
    ],
)
def test_a_heading_in_an_east_asian_export(decode, encoding, text):
    assert decode(text.format(A, B).encode(encoding), "--column", text.split(",")[1]).ids == IDS


def test_an_encoding_that_cannot_be_told_asks_for_its_flag(decode):
    content = f"parent,订单号\n{B},{A}\n{A},{B}\n".encode("gbk")
    assert "--encoding" in decode(content, "--column", "订单号").err
    assert decode(content, "--column", "订单号", "--encoding", "gbk").ids == IDS
    wide = f"名,id\n中,{str(A).translate(FULL_WIDTH)}\n文,{B}".encode("big5")
    assert "--encoding" in decode(wide).err
    assert decode(wide, "--encoding", "big5").ids == IDS


@pytest.mark.parametrize(("separator", "name"), [(":", ":"), ("\t", "tab"), ("\uff0c", "\uff0c")])
def test_a_separator_by_name(decode, separator, name):
    content = f"of,id\n{B},{A}\n{A},{B}\n".replace(",", separator)
    assert decode(content, "--separator", name).ids == IDS


@pytest.mark.parametrize("column", ["order_id", "Order ID", "data.order_id"])
def test_a_json_key_by_name(decode, column):
    records = [{"id": 7, "data": {"order_id": each}} for each in IDS]
    for content in (json.dumps(records), "\n".join(map(json.dumps, records))):
        assert decode(content, "--column", column).ids == IDS


def test_bad_json_lines_are_reported_and_the_rest_decoded(decode):
    outcome = decode(f'{{"id": {A}}}\n{{"id": null}}\n{{"n": 1}}\n{{"id\n{{"id": {B}}}\n')
    assert (outcome.ids, outcome.failed) == (IDS, True)
    assert [line[:6] for line in outcome.err.splitlines()] == ["Line 2", "Line 3", "Line 4"]


@pytest.mark.parametrize("missing", ["", "n/a", "#DIV/0!"])
def test_a_first_row_without_its_id_is_not_the_heading(decode, missing):
    outcome = decode(f"name,order,n\nAnn,{missing},3\nBo,{A},4\nCy,{B},5\n")
    assert (outcome.ids, outcome.failed) == (IDS, True) and "Line 2:" in outcome.err


def test_cells_are_never_joined(decode):
    assert decode("id,b,c,d\n101,200,300,400\n").ids == [101]
    assert decode("a,b,c,d,e\n101,200,300,400,500\n", "--column", "2").ids == [200]


def test_exact_accepts_what_looks_rounded(decode):
    assert len(decode("1541815603606030000\n1541815603610230000\n", "--exact").ids) == 2


def test_bad_rows_are_reported_and_the_rest_decoded(decode):
    outcome = decode(f'id,note\n{A},"two\nlines"\nabc,x\n,x\n1.2E+18,"never closed\n{B},x\n')
    assert (outcome.ids, outcome.failed) == (IDS, True)
    assert [line[:6] for line in outcome.err.splitlines()] == ["Line 4", "Line 5", "Line 6"]


class Endless(io.RawIOBase):
    def __init__(self, start, repeated):
        self.bytes = itertools.chain(start, itertools.cycle(repeated))
        self.served = 0

    def readable(self):
        return True

    def readinto(self, buffer):
        buffer[:] = bytes(itertools.islice(self.bytes, len(buffer)))
        self.served += len(buffer)
        return len(buffer)


@pytest.mark.parametrize(
    ("start", "line"),
    [
        ("id\n", f"{A}\n"),
        ("id,n\n", f'{A},"a\nb"\n'),
        ('id,n\n7,"never closed\n', f"{A},b\n"),
        ("", f'{{"id": {A}}}\n'),
        ("", f"https://shop.example/{A}/\n"),
        ("[\n", f"{A},\n"),
    ],
)
def test_input_is_streamed(start, line):
    stream = Endless(start.encode(), line.encode())
    cells = list(itertools.islice(read_file(stream, None, None, None, print), 1, 10_001))
    assert len(cells) == 10_000 and all(str(A) in cell.text and not cell.fault for cell in cells)
    assert stream.served < 10_000 * len(line) + 1.2 * MAX_TEXT


def test_an_endless_line_is_refused_at_once():
    stream = Endless(b"%d\n" % A, b"1")
    first, last = read_file(stream, None, None, None, print)
    assert first.text == str(A) and "Line 2 is longer than 1,000,000" in last.fault
    assert stream.served < 1.2 * MAX_TEXT


def test_endless_json_is_refused_at_its_limit():
    stream = Endless(b"[\n", b'{"id": %d, "note": "%s"},\n' % (A, b"x" * 5000))
    (cell,) = read_file(stream, None, None, None, print)
    assert "longer than 20,000,000" in cell.fault and "JSON Lines" in cell.fault
    assert stream.served < 21_000_000


@given(st.binary() | st.text('0123456789,;"\n\r\t |id=\0[]{}:').map(str.encode))
def test_any_bytes_give_cells_or_a_clear_refusal(content):
    stream = io.BytesIO(content)
    cells = list(read_file(stream, None, None, None, lambda note: None))
    assert all(cell.text or cell.fault for cell in cells) and not stream.closed
