"""Names and counts as they appear in messages."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable, Sequence


def plain(name: str) -> str:
    """What two spellings of one name share, whatever their case, spacing and accent form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def suggestion(name: str, known: Iterable[str]) -> str:
    """The tail of a message that offers the closest known name, if any is close."""
    by_plain = {plain(each): each for each in known}
    close = difflib.get_close_matches(plain(name), by_plain, n=1)
    return f"; did you mean {by_plain[close[0]]}?" if close else ""


def listing(items: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def excerpt(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "...")


def figure(value: float | None) -> str:
    """A number with about four significant digits, and no exponent in the everyday range."""
    if value is None or value != value:
        return ""
    if 1000 <= abs(value) < 1e15:
        return f"{value:.0f}" if abs(value) < 10_000 else f"{value:,.0f}"
    return f"{value:.4g}"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.995 <= share < 1 else f"{share:.0%}"
