"""Category columns: which values are one category, and their one-hot encoding.

A category travels as text, since the same column may be text in one file and a number in the next.
Texts are compared by the value that they spell: 1 and 1.0, True and true, a date and its midnight.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..rows import Array, Matrix
from .decoding import Census, Decoder, numbers

UNSEEN, MISSING = -1, -2
# Not 007: leading zeros make a code, which is text.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]{1,3})?")
_PADDED = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+|([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00(?:\.0+)?")


def spelling_of(text: str) -> str:
    """What is left without the marks of a column's type, which never tell categories apart."""
    if found := _PADDED.fullmatch(text):
        return found[1] or found[2]
    return text.lower() if text.lower() in ("true", "false") else text


def value_of(text: str) -> Decimal | str:
    return Decimal(text) if _NUMBER.fullmatch(text) else spelling_of(text)


def levels_of(texts: Iterable[str]) -> tuple[str, ...]:
    """A column's categories, in order, each under the first of its spellings.

    Other spellings of one number stay apart if a table has both: 1.1 and 1.10 may be versions.
    """
    return tuple(sorted({spelling_of(text): text for text in sorted(texts, reverse=True)}.values()))


def codes(column: Any, levels: Sequence[str]) -> Array:
    """Each text's position among the levels, or UNSEEN or MISSING. The closest match counts."""
    if pa.types.is_dictionary(column.type):
        listed = np.append(codes(column.dictionary, levels), MISSING)
        return listed[numbers(column.indices.fill_null(len(column.dictionary)))]
    texts = pc.unique(column.drop_null())
    found = dict.fromkeys(texts.to_pylist(), UNSEEN)
    for form in (str, spelling_of, value_of):
        if not (left := [text for text, code in found.items() if code == UNSEEN]):
            break
        forms = [form(level) for level in levels]
        times = Counter(forms)
        known = {each: code for code, each in enumerate(forms) if times[each] == 1}
        found |= {text: known.get(form(text), UNSEEN) for text in left}
    return np.array([*found.values(), MISSING])[
        numbers(pc.index_in(column, texts).fill_null(len(texts)))
    ]


@dataclass(frozen=True)
class CategoryDecoder(Decoder):
    """Decodes a struct: an array of numbers, and then a text for each category column."""

    levels: Sequence[Sequence[str]] = ()

    def __call__(
        self, column: Any, census: Census, weights: Array | None = None
    ) -> tuple[Matrix, Array]:
        values, *texts = column.flatten()
        count, plain = len(column), numbers(values.flatten())
        first = len(plain) // max(1, count)
        rows = np.zeros((count, first + sum(map(len, self.levels))), plain.dtype)
        rows[:, :first] = plain.reshape(count, first)
        for position, (text, levels) in enumerate(zip(texts, self.levels, strict=True)):
            found, flags = codes(text, levels), rows[:, first : first + len(levels)]
            flags[found >= 0, found[found >= 0]], flags[found == MISSING] = 1, np.nan
            if unseen := int(np.count_nonzero(found == UNSEEN)):
                census.unseen[position] += unseen
            first += len(levels)
        offsets = np.arange(count + 1, dtype=np.int64) * rows.shape[1]
        encoded = pa.LargeListArray.from_arrays(offsets, rows.reshape(-1))
        return super().__call__(encoded, census, weights)
