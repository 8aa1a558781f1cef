"""The limits on the categories and symbols that a fit learns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ...model.categories import levels_of
from ...model.symbols import Symbols

MAX_LEVELS = 1000  # of a category column
MAX_LENGTH = 10_000_000  # of a sequence


def checked_levels(name: str, texts: Iterable[str]) -> tuple[str, ...]:
    found = levels_of(texts)
    if not 0 < len(found) <= MAX_LEVELS:
        amount = f"more than {MAX_LEVELS:,} different" if found else "no"
        raise InputError(f"Categorical column {name!r} has {amount} values.")
    return found


def checked_alphabet(features: Symbols, symbols: Sequence[Any], longest: int) -> Symbols:
    if longest > MAX_LENGTH:
        raise InputError(f"A sequence has {longest:,} symbols; the limit is {MAX_LENGTH:,}.")
    if longest and not symbols:
        raise InputError(f"Every symbol in column {features.vector!r} is null.")
    return replace(features, levels=[sorted(symbols)], longest=max(1, longest))
