"""Which columns make up a row, and what is said when a row is invalid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from .categories import CategoryDecoder
from .decoding import Census, Decoder

Options = Mapping[str, Any]  # an estimator's or a model's, by name; those without a value left out


@dataclass(frozen=True)
class Features:
    """One column that holds the whole row, or numeric columns followed by one-hot encoded ones."""

    vector: str | None = None
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    levels: Sequence[Sequence[Any]] = ()  # of each categorical column
    # The numeric columns that count days, each with its type in training, as Spark names that.
    dates: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    reads_text: ClassVar[bool] = False  # whether `vector` may be a column of text

    @classmethod
    def of(cls, options: Options, levels: Sequence[Sequence[Any]] = ()) -> Features:
        numeric, categorical = options.get("featuresCols", []), options.get("categoricalCols", [])
        for name, times in Counter(numeric + categorical).items():
            if times > 1:
                raise InputError(f"Column {name!r} is named as a feature {times} times.")
        vector = None if numeric or categorical else options["featuresCol"]
        return Features(vector, numeric, categorical, levels)

    def as_options(self) -> dict[str, Any]:
        lists = {"featuresCols": self.numeric or None, "categoricalCols": self.categorical or None}
        return {"featuresCol": self.vector, **lists}

    @property
    def columns(self) -> list[str]:
        return [self.vector] if self.vector is not None else [*self.numeric, *self.categorical]

    def names(self, width: int = 0) -> list[str]:
        """A name for each coordinate of a row."""
        if self.vector is not None:
            return [f"{self.vector}[{i}]" for i in range(width)]
        pairs = zip(self.categorical, self.levels, strict=True)
        return [*self.numeric, *(f"{name}={level}" for name, found in pairs for level in found)]

    def owners(self, coordinates: Any) -> Any:
        """The position in `columns` of the column that each coordinate comes from."""
        if self.vector is not None:
            return np.zeros_like(coordinates)
        ends = np.cumsum([1] * len(self.numeric) + [len(each) for each in self.levels])
        return np.searchsorted(ends, coordinates, "right")

    def decoder(self, plain: Decoder) -> Decoder:
        """What decodes these columns, given what would for an array of numbers."""
        return CategoryDecoder(**vars(plain), levels=self.levels) if self.categorical else plain

    def unseen(self, census: Census) -> dict[str, int]:
        """By category column: the values that were none of its levels."""
        return {self.categorical[at]: count for at, count in sorted(census.unseen.items())}

    def complaint(self, census: Census, width: int | None, weight: str | None, domain: str) -> str:
        """Why rows are invalid, naming columns and counts."""
        places = where = f"column {self.vector!r}" if self.vector else "the features"
        if self.vector is None:
            counts = {self.columns[self.owners(at)]: n for at, n in census.cells.most_common()}
            named = [f"{name!r} ({count:,})" for name, count in list(counts.items())[:5]]
            more = f" and {len(counts) - 5} more" if len(counts) > 5 else ""
            places = f"column{'s' * (len(counts) > 1)} {', '.join(named)}{more}"
        reasons = [
            (census.incomplete, f"a value that is null, NaN, infinite or beyond 1e150 in {places}"),
            (census.problems["null"], f"null in {where}"),
            (census.problems["ragged"], f"a length other than {width or 'at least 1'} in {where}"),
            (census.problems["weight"], f"a negative or missing weight in column {weight!r}"),
            (census.problems["domain"], f"{domain} in {where}"),
        ]
        return "; ".join(
            f"{count:,} {'row has' if count == 1 else 'rows have'} {reason}"
            for count, reason in reasons
            if count
        )
