"""A column of sequences as features: its alphabet, and the way from Arrow to coded rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...algorithms.variants.hmm import as_rows
from ...errors import InputError
from ...model.decoding import Census, Decoder, numbers, usable_weights
from ...rows import Array, Matrix
from .columns import Features, column, field, number_type

MAX_LENGTH = 10_000_000


@dataclass(frozen=True)
class Symbols(Features):
    """`vector` holds arrays of integers or strings, or text to split; `levels` the alphabet."""

    separator: str | None = None
    most: int = 0  # symbols to learn
    weight: str | None = None
    longest: int | None = None  # known only in training, where all rows need one width

    def learnt(self, df: DataFrame) -> Symbols:
        """With the symbols that occur in most sequences, and the greatest length."""
        sequences = self.expression(df).alias("sequence")
        if self.weight:
            number_type(df, self.weight)
            df = df.where(column(self.weight).cast("double") > 0)
        # Every sequence also gives a null, whose group therefore comes first and sees all lengths.
        symbols = "explode(concat(array(null), array_distinct(sequence))) as symbol"
        groups = (
            df.select(sequences).selectExpr(symbols, "size(sequence) as length").groupBy("symbol")
        )
        counted = groups.agg(F.count("*").alias("rows"), F.max("length").alias("longest"))
        found = counted.orderBy(F.desc("rows"), "symbol").limit(self.most + 1).collect()
        longest = max((row.longest for row in found), default=0)
        if longest > MAX_LENGTH:
            raise InputError(f"A sequence has {longest:,} symbols; the limit is {MAX_LENGTH:,}.")
        alphabet = sorted(row.symbol for row in found[1:])
        if longest and not alphabet:
            raise InputError(f"Every symbol in column {self.vector!r} is null.")
        return replace(self, levels=(tuple(alphabet),), longest=max(1, longest))

    def expression(self, df: DataFrame) -> Column:
        name = self.vector or ""
        kind = field(df, name).dataType
        if isinstance(kind, T.StringType):
            return F.array_remove(F.split(column(name), self._pattern), "")
        if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.IntegralType):
            return column(name).cast("array<long>")
        if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StringType):
            return column(name)
        raise InputError(
            f"Column {name!r} holds {kind.simpleString()}, not sequences: give text, or arrays of "
            "integers or strings."
        )

    def split(self, text: str) -> list[str]:
        """As `expression` splits a string."""
        return [symbol for symbol in re.split(self._pattern, text, flags=re.ASCII) if symbol]

    @property
    def _pattern(self) -> str:
        """Means the same to Java and to Python. Spaces around a separator are no symbols."""
        if not self.separator:
            return ""
        mark = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", self.separator.strip())
        return rf"^\s+|\s+$|\s*{mark}\s*" if mark else r"\s+"

    def decoder(self, plain: Decoder | None = None) -> SymbolDecoder:
        return SymbolDecoder(self.longest, alphabet=self.levels[0])

    def names(self, df: DataFrame | None = None, width: int = 0) -> list[str]:
        return [self.vector or ""]

    def complaint(self, census: Census, width: int | None, weight: str | None, domain: str) -> str:
        return super().complaint(census, width, weight, "an empty sequence")


@dataclass(frozen=True)
class SymbolDecoder(Decoder):
    alphabet: tuple[Any, ...] = ()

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
        census.count("domain", wanted & ~null & (lengths == 0))
        census.invalid += int(wanted.sum()) - len(places)
        symbols = (column if len(places) == len(column) else column.take(places)).flatten()
        known = pa.array(self.alphabet)
        if known.type != symbols.type:  # The integer 7 and the text "7" are one symbol.
            known, symbols = known.cast(pa.string()), symbols.cast(pa.string())
        codes = numbers(pc.index_in(symbols, value_set=known).fill_null(len(known))) + 1
        return as_rows(codes, lengths[places], self.width), places
