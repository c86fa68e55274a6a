"""Store URLs, and keeping their passwords out of logs, errors and pages."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from ..exceptions import ConfigurationError

# Greedy, because a password may hold an unescaped "@" or "/".
_CREDENTIALS = re.compile(r"(://)(.*)@", re.DOTALL)
_SECRET_OPTION = re.compile(r"([?&][^=&]*(?:pass|secret|token)[^=&]*=)([^&]*)", re.IGNORECASE)
_URL = re.compile(r"([a-z+]+)://(?:([^/?#]*)@)?([^/?#@]+)(?:/([^?#@]*))?(?:\?([^#]*))?")
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?")


def redact(url: str) -> str:
    """`url` without its secrets. One that is malformed keeps only its scheme."""
    if url.startswith("file:///"):
        return str.__str__(url)
    if ":" not in url and "@" not in url:
        return str.__str__(url)
    match = _URL.fullmatch(url)
    if not match or not all(_HOST.fullmatch(host) for host in match[3].split(",")):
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
    hosts: list[tuple[str, int]]
    path: str
    username: str | None
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)


def parse_address(url: str, default_port: int, options: tuple[str, ...], example: str) -> Address:
    address = _match_address(url, default_port)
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


def _match_address(url: str, default_port: int) -> Address | None:
    if not (match := _URL.fullmatch(url)):
        return None
    scheme, credentials, host_list, path, query = match.groups("")
    hosts = []
    for text in host_list.split(","):
        host = _HOST.fullmatch(text)
        if not host or not 0 < int(host[3] or default_port) < 65536:
            return None
        hosts.append((host[1] or host[2], int(host[3] or default_port)))
    username, _, password = credentials.partition(":")
    return Address(
        scheme,
        hosts,
        unquote(path).strip("/"),
        unquote(username) or None,
        unquote(password) or None,
        dict(parse_qsl(query, keep_blank_values=True)),
    )
