"""A column of sequences as features: its alphabet, and the way from Arrow to coded rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.variants.hmm import as_rows
from ..errors import InputError
from ..rows import Array, Matrix
from .decoding import Census, Decoder, numbers, usable_weights
from .features import Features, Options


@dataclass(frozen=True)
class Symbols(Features):
    """`vector` holds arrays of integers or strings, or text to split; `levels` the alphabet."""

    separator: str | None = None
    longest: int | None = None  # known only in training, where all rows need one width

    reads_text = True

    @classmethod
    def of(cls, options: Options, levels: Sequence[Sequence[Any]] = ()) -> Symbols:
        names = options.get("featuresCols") or [options["featuresCol"]]
        if len(names) > 1 or options.get("categoricalCols"):
            raise InputError("Sequences come from one column: name it in featuresCol.")
        return Symbols(names[0], levels=levels, separator=options.get("symbolSeparator"))

    @property
    def pattern(self) -> str:
        """Splits text in Java and in Python. Spaces around a separator are no symbols."""
        if not self.separator:
            return ""
        mark = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", self.separator.strip())
        return rf"^\s+|\s+$|\s*{mark}\s*" if mark else r"\s+"

    def split(self, text: str) -> list[str]:
        return [symbol for symbol in re.split(self.pattern, text, flags=re.ASCII) if symbol]

    def decoder(self, plain: Decoder) -> Decoder:
        return SymbolDecoder(self.longest, alphabet=self.levels[0])

    def names(self, width: int = 0) -> list[str]:
        return self.columns

    def complaint(self, census: Census, width: int | None, weight: str | None, domain: str) -> str:
        return super().complaint(census, width, weight, "an empty sequence")


@dataclass(frozen=True)
class SymbolDecoder(Decoder):
    alphabet: Sequence[Any] = ()

    def __call__(
        self, column: Any, census: Census, weights: Array | None = None
    ) -> tuple[Matrix, Array]:
        census.rows += len(column)
        wanted = usable_weights(len(column), weights, census)
        lengths, null = np.diff(numbers(column.offsets)), numbers(column.is_null())
        if self.width and (lengths[wanted & ~null] > self.width).any():
            raise InputError("The input gave other sequences when read again: checkpoint it.")
        places = np.flatnonzero(wanted & ~null & (lengths > 0))
        census.count("null", wanted & null)
        census.note(np.flatnonzero(null), 0, np.nan)
        census.count("domain", wanted & ~null & (lengths == 0))
        census.invalid += int(wanted.sum()) - len(places)
        symbols = (column if len(places) == len(column) else column.take(places)).flatten()
        known = pa.array(self.alphabet)
        if known.type != symbols.type:  # The integer 7 and the text "7" are one symbol.
            known, symbols = known.cast(pa.string()), symbols.cast(pa.string())
        codes = numbers(pc.index_in(symbols, value_set=known).fill_null(len(known))) + 1
        return as_rows(codes, lengths[places], self.width), places
