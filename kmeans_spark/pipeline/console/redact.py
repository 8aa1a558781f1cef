"""Keeping the credentials in paths and Spark settings out of logs, summaries and reports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

MASK = "***"
_SECRET = r"secret|passw(?:or)?d|token|credential|signature|(?:access|account|api|private)[._-]?key"
_SECRET_KEY = re.compile(rf"{_SECRET}|\.sas\b", re.IGNORECASE)
_PATTERNS = [
    # user:password@host. The password may hold slashes; a port and a path are not one.
    re.compile(r"(://)[^\s/:]*:(?!\d{1,5}/)[^\s]*(?=@)"),
    # token@host, except on Azure, where that place holds the container's name.
    re.compile(r"((?:\b(?!abfs|wasb)[a-z][a-z0-9]*)://)[^\s/@:]+(?=@)"),
    re.compile(r"(://[^\s?]*\?)[^\s'\"]*=[^\s'\"]*"),
    re.compile(rf"((?:{_SECRET})[\w.-]{{0,200}}=)[^\s;&'\"]+", re.IGNORECASE),
]
_known: set[str] = set()


def remember(settings: Iterable[tuple[str, str]]) -> None:
    """Note the values of secret settings, which an error from Spark may quote on their own."""
    _known.update(value for key, value in settings if _SECRET_KEY.search(key) and len(value) > 5)


def remember_in(path: str) -> None:
    """Note a path's password, since Hadoop may quote only the part after a slash in it."""
    if found := _PATTERNS[0].search(path):
        password = found[0].split(":", 2)[2]
        remember(("password", part) for part in [password, *password.split("/")])


def names_a_user(url: str) -> bool:
    """Whether the URL has a password or a token before its host."""
    return any(pattern.search(url) for pattern in _PATTERNS[:2])


def redact(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def redacted(value: Any) -> Any:
    """Options as a summary may hold them."""
    if isinstance(value, dict):
        return {
            key: MASK if _SECRET_KEY.search(key) else redacted(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value
