"""From raw columns to a model's outputs: what `transform` runs in a task, and `predict` at home."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..distances import Distance, chosen
from ..errors import InputError
from ..rows import Array, Matrix
from .decoding import FAULTS, Census, Decoder, Inquest
from .features import Features, Options
from .kinds.centres import Centres, Question, Scores

_TYPES = {
    "int": pa.int32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "array<int>": pa.list_(pa.int32()),
    "array<double>": pa.list_(pa.float64()),
}


@dataclass(frozen=True)
class Predictor:
    """What was fitted, under the options that the model has now."""

    fitted: Centres
    options: Options

    @cached_property
    def distance(self) -> Distance:
        return chosen(self.options)

    @cached_property
    def features(self) -> Features:
        return self.fitted.features(self.options)

    @property
    def fill(self) -> Array | None:
        return self.fitted.space.mean if self.options["handleInvalid"] == "impute" else None

    @property
    def outside(self) -> Callable[[Matrix], Array | None] | None:
        """Finds the decoded rows on which the distance is not defined."""
        return self.distance.outside

    def lenient(self) -> Predictor:
        """The same, but a row that would be an error gets null outputs."""
        policy = "skip" if self.fill is None else "impute"
        return replace(self, options={**self.options, "handleInvalid": policy})

    def columns(self) -> dict[str, str]:
        """The outputs that the options ask for: each one's key and its column's name."""
        names = {key: self.options.get(o.option) for key, o in self.fitted.outputs().items()}
        return {key: name for key, name in names.items() if name}

    def types(self, keys: Collection[str]) -> dict[str, str]:
        """Spark's types. Beside the model's outputs there is "faults": see `_faults`."""
        outputs = self.fitted.outputs()
        return {key: "array<int>" if key == "faults" else outputs[key].type for key in keys}

    def score(self, rows: Matrix, wanted: Collection[str]) -> Scores:
        """For valid rows of numbers."""
        return self.fitted.score(rows, Question(wanted, self.distance, self.options))

    def decoded(self, column: Any, encoded: bool = False) -> tuple[Matrix, Array, Inquest]:
        """The valid rows, their positions, and what was wrong with the others.

        `column` is what `features.decoder` takes; or if `encoded`, one-hot and other numbers.
        """
        plain = Decoder(len(self.fitted.space.names), self.fill, self.outside)
        decoder, census = plain if encoded else self.features.decoder(plain), Inquest()
        rows, places = decoder(column, census)
        if census.invalid and self.options["handleInvalid"] == "error":
            raise InputError(
                f"In a batch of {census.rows:,}, {self._complaint(census, decoder)}. "
                'Fix the data, or set handleInvalid="skip" or "impute".'
            )
        return rows, places, census

    def scored(
        self, column: Any, keys: Collection[str], encoded: bool = False
    ) -> tuple[Scores, Array, Inquest]:
        """As `decoded`, with the rows' outputs in their place."""
        rows, places, census = self.decoded(column, encoded)
        return self.score(rows, keys) if len(places) else {}, places, census

    def label(self, column: Any, keys: Sequence[str]) -> Any:
        """An Arrow struct of these outputs, which are null for an invalid row."""
        found, places, census = self.scored(column, keys)
        source = np.full(len(column), -1)
        source[places] = np.arange(len(places))
        indices = pa.array(source, mask=source < 0)
        parts = [
            self._faults(census) if key == "faults" else _arrow(found.get(key), kind).take(indices)
            for key, kind in self.types(keys).items()
        ]
        return pa.StructArray.from_arrays(parts, list(keys))

    def _complaint(self, census: Census, decoder: Decoder) -> str:
        return self.features.complaint(census, decoder.width, None, self.distance.domain)

    def _faults(self, census: Inquest) -> Any:
        """For each row, a number for each column at fault: position * len(FAULTS) + fault."""
        lines, coordinates, kinds = np.concatenate([np.empty((3, 0), int), *census.faults], axis=1)
        codes = self.features.owners(coordinates) * len(FAULTS) + kinds
        lines, codes = np.unique([lines, codes], axis=1).astype(np.int32)
        offsets = np.searchsorted(lines, np.arange(census.rows + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, codes)

    def check_width(self, width: int, what: str) -> None:
        if width != (mine := len(self.fitted.space.names)):
            raise InputError(f"{what} has {width:,} values, but the model has {mine:,}.")


def _arrow(values: Array | None, spark_type: str) -> Any:
    kind = _TYPES[spark_type]
    if values is None:
        return pa.array([], kind)
    if values.ndim == 1:
        return pa.array(values, kind)
    offsets = pa.array(np.arange(len(values) + 1, dtype=np.int32) * values.shape[1])
    return pa.ListArray.from_arrays(offsets, pa.array(values.reshape(-1), kind.value_type))
