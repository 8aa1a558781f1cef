"""Numbers as a person would write them."""

from __future__ import annotations

import math

from ..model.dates import as_date
from ..text import percent


def rounded(value: float | None) -> str:
    """Three significant digits, but whole numbers below a million stay whole."""
    if value is None or not math.isfinite(value):
        return ""
    size = abs(value)
    if size >= 1e15 or size < 99.95:
        return f"{value + 0.0:.3g}"
    for unit, word in (1e12, "trillion"), (1e9, "billion"), (1e6, "million"):
        if size >= 0.9995 * unit:
            return f"{value / unit:.3g} {word}"
    return f"{value:,.0f}"


def written(value: float | None, kind: str, spread: float = math.inf) -> str:
    """A value of a `Variable`, with more digits if its column's `spread` would not show."""
    if value is None or not math.isfinite(value):
        return ""
    if kind != "number":
        return as_date(value) if kind == "date" else percent(value)
    if 1800 < value < 2100 and 2 < spread < 150:  # a year
        return f"{value:.0f}"
    if 0 < spread < abs(value) / 30 and abs(value) < 1e15:
        places = max(0, 1 - math.floor(math.log10(spread)))
        return f"{value:,.{places}f}"
    return rounded(value)


def roundest(low: float, high: float) -> float:
    """The number in [low, high) with the fewest digits, and of those the nearest the middle."""
    if low <= 0 < high:
        return 0.0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(top, top - 17, -1):
        nearest = round(low / 2 + high / 2, -power)
        for value in nearest, round(nearest - 10.0**power, -power):
            if low <= value < high:
                return value
    return low
