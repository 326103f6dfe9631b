"""Which parts of an environment variable are secrets."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from opentelemetry_prism.privacy.patterns import pattern

_SECRET_WORD = pattern(
    r"(?:API|ACCESS|SECRET|PRIVATE|LICENSE)?KEYS?|.*(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE)"
    r"|PASS|PWD|PAT|AUTH|AUTHORIZATION|BEARER|COOKIE|CREDENTIALS?|DSN|CONNECTIONSTRING"
)
# A name that ends so says where a secret is, or how it is used: SSH_AUTH_SOCK, API_KEY_HEADER.
_ABOUT_A_SECRET = pattern(
    r"FILE|PATH|DIR|SOCK|URL|URI|HOST|ENDPOINT|DOMAIN|NAME|TYPE|MODE|METHOD|PROVIDER|BACKEND|PREFIX"
    r"|REGION|MODEL|LIMIT|TTL|TIMEOUT|VERSION|ENABLED|USER|USERNAME"
)
# Headers that route data. Their values are often the service's or the project's own name.
_ROUTING_HEADER = pattern(
    r".*(?:dataset|project|service|name|tenant|orgid|environment|version|content-type|user-agent)", re.I
)
_URL_PASSWORD = pattern(r"://[^\s/:@]{0,256}:([^\s/@]{1,512})@")


def secrets_in(name: str, value: str) -> Iterator[str]:
    words = re.findall("[A-Z]+", name.upper().replace("CONNECTION_STRING", "CONNECTIONSTRING"))
    if words[-1:] == ["HEADERS"]:
        yield from _header_values(value)
    elif _names_a_secret(words):
        yield value
        yield from value.split(",")
    for password in _URL_PASSWORD.findall(value):
        yield password
        yield unquote(password)


def _names_a_secret(words: list[str]) -> bool:
    if words == ["PWD"] or not any(map(_SECRET_WORD.fullmatch, words)):
        return False
    return not _ABOUT_A_SECRET.fullmatch(words[-1])


def _header_values(headers: str) -> Iterator[str]:
    for header in headers.split(","):
        name, _, value = header.partition("=")
        if not _ROUTING_HEADER.fullmatch(name.strip()):
            yield value
            yield unquote(value)
