"""One parser for an ID as people copy it: in the search, the decode box and the command."""

import io
import json

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from django_snowflake import decode
from django_snowflake.exceptions import InvalidID
from django_snowflake.fields.finding import find_id
from django_snowflake.forms import SnowflakeFormField
from django_snowflake.ids.parsing import MAX_ID
from tests.testapp.models import Author

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("fresh_store")]
X, Y = 1541815603606036481, 1541815603610230787
AUTHORS = "/admin/testapp/author/"
STATUS = "/admin/django_snowflake/status/"
COPIED = [
    f"#{X}",
    f"{X},",
    f'"{X}",',
    f"Order {X}",
    f"Is order {X}, of 3 June, paid? It is ({X}).",
    f"Order {X:,}.",
    f"订单{X}\u3002",
    f'{{"id":"{X}","time":1656432460105,"share":0.30000000000000004}}',
    f"2022-06-28 16:07:40,105 order_id={X} trace=a1541815603610230787f",
    f"\x1b[32m{X}\x1b[0m",
    f"https://shop.example:8443/admin/shop/order/{X}/change/?p=2",
    f"https://shop.example/login/?next=%2Forders%2F{X}",
    f"invoice-{X}.pdf",
]


def command(*arguments):
    out = io.StringIO()
    call_command("snowflake_decode", "--json", *arguments, stdout=out)
    return [json.loads(line) for line in out.getvalue().splitlines()]


def search(client, text, url=AUTHORS):
    response = client.get(url, {"q": text})
    return [row.pk for row in response.context["cl"].result_list], response.text


@pytest.fixture(autouse=True)
def authors(fresh_store):
    Author.objects.bulk_create(Author(pk=key) for key in (X, Y, 42))


@pytest.mark.parametrize("text", COPIED)
def test_an_id_as_people_copy_it(admin_client, text):
    assert search(admin_client, text)[0] == [X]
    assert f"ID <strong>{X}</strong>" in admin_client.get(STATUS, {"id": text}).text
    assert [each["id"] for each in command(text)] == [str(X)]


@pytest.mark.parametrize("text", COPIED)
def test_api_input_stays_strict(client, text):
    with pytest.raises(InvalidID):
        decode(text)
    with pytest.raises(ValidationError):
        SnowflakeFormField().clean(text)
    assert client.get("/books/", {"id": text}).status_code == 400


@pytest.mark.parametrize(
    ("text", "on_the_page", "in_the_shell"),
    [
        (f"/customers/{Y}/orders/{X}/", "more than one ID", "2 possible IDs"),
        (f"moved {X} to 1.54182E+18", "were lost", "were lost"),
        ("1.54182E+18", "were lost", "were lost"),
        ("Order 1,54182E+18", "were lost", "were lost"),
        (f"id={X}.0", "were lost", "were lost"),
    ],
)
def test_nothing_is_guessed(admin_client, text, on_the_page, in_the_shell):
    rows, page = search(admin_client, text)
    assert rows == [] and on_the_page in page
    assert on_the_page in admin_client.get(STATUS, {"id": text}).text
    with pytest.raises(CommandError, match=in_the_shell):
        command(text)


def test_a_short_number_counts_only_alone(admin_client):
    assert search(admin_client, "#42")[0] == [42]
    assert search(admin_client, "Route 42")[0] == []


@pytest.mark.parametrize(
    "text",
    ["15418156036060364O1", f"{X}0", f"id: -{X}", f"{X:,},123", f"12{X:,}", "1 " * 499_999],
    ids=lambda text: text[:30],
)
def test_a_part_of_a_number_is_no_id(text):
    with pytest.raises(InvalidID):
        find_id(text)


def test_text_past_the_limit_is_refused():
    with pytest.raises(InvalidID, match="at most 1,000,000"):
        find_id(f"{X} " + "a" * 1_000_000)


def test_a_list_as_one_argument():
    assert [each["id"] for each in command(f'["{X}", "{Y}"]')] == [str(X), str(Y)]


words = st.text(st.characters(exclude_categories=["N", "C"], exclude_characters="%"))


@given(words, st.integers(10**13, MAX_ID), words)
def test_any_words_around_an_id(before, key, after):
    assert find_id(f"{before} {key} {after}").id == key
