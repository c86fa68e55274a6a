import pytest

from django_snowflake.exceptions import ConfigurationError
from django_snowflake.stores.urls import parse_address, redact


def parse(url):
    return parse_address(url, 6379, ("prefix", "sentinel_password"), "redis://HOST")


def test_several_hosts():
    hosts = parse("redis://[::1]:1,[::2],10.0.0.1:3,my_host.example/0").hosts
    assert hosts == [("::1", 1), ("::2", 6379), ("10.0.0.1", 3), ("my_host.example", 6379)]


@pytest.mark.parametrize("password", ["a@b:c", "[x]", "x]", "a b\tc", "a\uff0fb", "a,b+&=", "100%"])
def test_a_password_as_it_was_typed(password):
    url = f"redis://user:{password}@host/0"
    assert (parse(url).username, parse(url).password) == ("user", password)
    assert redact(url) == "redis://***@host/0"


def test_percent_encoding():
    address = parse("redis://:a%2Fb%40@host/my%20service?prefix=a%26b:&sentinel_password=x@y")
    assert (address.password, address.path) == ("a/b@", "my service")
    assert address.options == {"prefix": "a&b:", "sentinel_password": "x@y"}


@pytest.mark.parametrize(
    "rest",
    ["", "a,", "a:", "a:0", "a:65536", "a b", "[::1", ":secret", "u:1/secret@a", "u:1#secret@a"],
)
def test_a_malformed_url_shows_only_its_scheme(rest):
    with pytest.raises(ConfigurationError, match="malformed"):
        parse(f"redis://{rest}")
    assert redact(f"redis://{rest}") == "redis://***"
