import asyncio
import gzip
import json

import pytest
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.test import AsyncClient, Client
from django.urls import path
from rest_framework import decorators, response

from django_snowflake.middleware import UnsafeIntegerMiddleware

pytestmark = pytest.mark.urls(__name__)
SAFE = 2**53 - 1
ID = 1541815603606036480


def echo(request):
    return HttpResponse(request.body, content_type=request.content_type)


async def receipt(request):
    return JsonResponse({"order": ID})


@decorators.api_view()
@decorators.authentication_classes([])
def stock_drf(request):
    return response.Response({"results": [{"id": ID}]})


def stream(request):
    return StreamingHttpResponse(iter(["[", str(ID), "]"]), content_type="application/json")


urlpatterns = [path(view.__name__, view) for view in (echo, receipt, stream)]
urlpatterns.append(path("drf", stock_drf))


@pytest.fixture(autouse=True)
def watching(settings):
    settings.MIDDLEWARE = ["django_snowflake.middleware.UnsafeIntegerMiddleware"]


@pytest.fixture(params=["wsgi", "asgi"])
def send(request):
    def send(url, body=b"", content_type="application/json"):
        client = Client() if request.param == "wsgi" else AsyncClient()
        answer = client.generic("POST" if body else "GET", url, body, content_type)
        return answer if request.param == "wsgi" else asyncio.run(answer)

    return send


@pytest.fixture
def warned(caplog):
    return lambda: [
        record.getMessage()
        for record in caplog.records
        if (record.name, record.levelname) == ("django_snowflake", "WARNING")
    ]


@pytest.mark.parametrize(
    ("document", "place"),
    [
        (SAFE + 1, "$"),
        ([-SAFE - 1], "$[0]"),
        ({"a": [[], {"b": 1}, {"b": ID}], "c": ID}, "$.a[2].b"),
        ({"a\n%s": {"": ID}}, '$["a\\n%s"][""]'),
        ({"k" * 10_000: ID}, "$." + "k" * 60),
    ],
    ids=range(5),
)
def test_the_first_unsafe_integer_is_named(send, warned, document, place):
    assert send("/echo", json.dumps(document)).json() == document
    [message] = warned()
    assert message.startswith("POST /echo ")
    assert f" at {place}. " in message


def test_any_view_is_covered(send, warned):
    assert send("/receipt?token=secret").json() == {"order": ID}
    assert send("/drf").json() == {"results": [{"id": ID}]}
    assert send("/echo", "9" * 5000, "application/vnd.api+json").status_code == 200
    first, second, _ = warned()
    assert "/receipt " in first and "$.order" in first and "secret" not in first
    assert "$.results[0].id" in second


@pytest.mark.parametrize(
    "body",
    [
        json.dumps([SAFE, -SAFE, str(ID), float(ID), {str(ID): None}, True]).encode(),
        f'{{"id": {ID}'.encode(),
        b"\xff\xfe\xff",
        b"[" * 100_000,
        gzip.compress(str(ID).encode()),
    ],
    ids=["safe", "cut short", "not text", "deep", "compressed"],
)
def test_other_bodies_pass_in_silence(send, warned, body):
    assert send("/echo", body).content == body
    assert warned() == []


def test_what_is_skipped(send, warned, monkeypatch):
    assert b"".join(send("/stream").streaming_content) == f"[{ID}]".encode()
    assert send("/echo", str(ID), "text/plain").text == str(ID)
    monkeypatch.setattr(UnsafeIntegerMiddleware, "max_bytes", 19)
    assert send("/echo", f"{ID} ").json() == ID
    assert warned() == []
    send("/echo", str(ID))
    assert len(warned()) == 1


def test_the_strict_one_fails_the_test(send, settings):
    settings.MIDDLEWARE = ["django_snowflake.middleware.StrictUnsafeIntegerMiddleware"]
    assert send("/echo", str(SAFE)).json() == SAFE
    with pytest.raises(AssertionError, match=r"GET /receipt .* at \$\.order"):
        send("/receipt")
