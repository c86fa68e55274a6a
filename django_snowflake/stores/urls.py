"""Store URLs, and keeping their passwords out of logs, errors and pages."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from ..exceptions import ConfigurationError

Host = tuple[str, int]

# Not urlsplit: a secret has to be found in a malformed URL too, as with "/" in a password.
_CREDENTIALS = re.compile(r"(://)(.*)@", re.DOTALL)
_SECRET_OPTION = re.compile(r"([?&][^=&]*(?:pass|secret|token)[^=&]*=)([^&]*)", re.IGNORECASE)


def redact(url: str) -> str:
    """`url` without its secrets. One that is malformed keeps only its scheme."""
    if url.startswith("file:///") or (":" not in url and "@" not in url):
        return str.__str__(url)
    if _split(url, default_port=1) is None:
        return re.split(r"[^\w+]", url)[0] + "://***"
    return _CREDENTIALS.sub(r"\1***@", _SECRET_OPTION.sub(r"\1***", url))


def secrets_of(url: str) -> list[str]:
    credentials = _CREDENTIALS.search(url)
    found = [credentials[2].partition(":")[2]] if credentials else []
    found += [value for _, value in _SECRET_OPTION.findall(url)]
    return [form for secret in found for form in (secret, unquote(secret)) if form]


class SecretURL(str):
    """A URL whose `repr`, which is what error reports show, has no password."""

    def __repr__(self) -> str:
        return repr(redact(self))


@dataclass(frozen=True)
class Address:
    scheme: str
    hosts: list[Host]
    path: str
    username: str | None
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)


def parse_address(url: str, default_port: int, options: tuple[str, ...], example: str) -> Address:
    address = _split(url, default_port)
    if address is None:
        raise ConfigurationError(
            f"The store URL is malformed. Write it as {example}, "
            "and percent-encode any of / ? # @ in the password."
        )
    if not address.options.keys() <= set(options):
        raise ConfigurationError(
            f"The store URL has an unknown option. It takes: {', '.join(options) or 'none'}."
        )
    return address


def _split(url: str, default_port: int) -> Address | None:
    try:
        # Quoted, or urlsplit would take any "[" for the start of the one and only host.
        parts = urlsplit(quote(url, safe=":/?#@&=+,%"))
        hosts = [_host(text, default_port) for text in parts.netloc.rpartition("@")[2].split(",")]
    except ValueError:
        return None
    if "#" in url or "@" in parts.path:
        return None
    return Address(
        parts.scheme,
        hosts,
        unquote(parts.path).strip("/"),
        unquote(parts.username or "") or None,
        unquote(parts.password or "") or None,
        dict(parse_qsl(parts.query, keep_blank_values=True)),
    )


def _host(text: str, default_port: int) -> Host:
    parts = urlsplit("//" + unquote(text))
    if not re.fullmatch(r"[\w.:-]+", parts.hostname or "") or parts.port == 0 or text[-1] == ":":
        raise ValueError
    return str(parts.hostname), parts.port or default_port
