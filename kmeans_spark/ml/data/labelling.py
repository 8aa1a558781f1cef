"""`transform`: a scalar Arrow UDF on the features alone, so other columns stay in the JVM."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from ...engine.failures import portable
from ...engine.mapped.tasks import spare_the_collector
from ...engine.partitioning import with_udf_inputs
from ...errors import InputError
from ...model.decoding import Census, Decoder
from ...rows import Array, Matrix
from .columns import Features

OUTPUTS = f"kmeans_{uuid.uuid4().hex}"  # a name that no input has
# By Spark's name: the Arrow type of an output column.
_TYPES = {
    "int": pa.int32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "array<int>": pa.list_(pa.int32()),
    "array<double>": pa.list_(pa.float64()),
}


@dataclass(frozen=True)
class Labeller:
    """Turns a column of features into a struct of outputs, with nulls for invalid rows."""

    features: Features
    decoder: Decoder
    strict: bool
    domain: str
    score: Callable[[Matrix], dict[str, Array]]
    outputs: dict[str, str]  # the Spark type of each key that `score` returns

    def __call__(self, values: Any) -> Any:
        census = Census()
        rows, places = self.decoder(values, census)
        if census.invalid and self.strict:
            complaint = self.features.complaint(census, self.decoder.width, None, self.domain)
            raise InputError(
                f"In a batch of {census.rows:,}, {complaint}. "
                'Fix the data, or set handleInvalid="skip" or "impute".'
            )
        found = self.score(rows) if len(places) else {}
        source = np.full(len(values), -1)
        source[places] = np.arange(len(places))
        indices = pa.array(source, mask=source < 0)
        columns = [
            _arrow(found.get(key), _TYPES[kind]).take(indices) for key, kind in self.outputs.items()
        ]
        return pa.StructArray.from_arrays(columns, list(self.outputs))

    def applied(self, df: DataFrame) -> DataFrame:
        """The rows, with the struct of outputs as the column OUTPUTS."""
        rows = with_udf_inputs(df, {OUTPUTS: self.features.expression(df)})
        schema = ", ".join(f"`{key}` {kind}" for key, kind in self.outputs.items())
        if hasattr(F, "arrow_udf"):
            udf = F.arrow_udf(portable(partial(_in_worker, self)), schema)
        else:
            label = partial(self._through_pandas, to_arrow_type(rows.schema[OUTPUTS].dataType))
            udf = F.pandas_udf(portable(partial(_in_worker, label)), schema)  # type: ignore[attr-defined]
        return rows.withColumn(OUTPUTS, udf(F.col(OUTPUTS)))

    def _through_pandas(self, kind: Any, values: Any) -> Any:
        """Before Spark 4.1, a scalar UDF's batches come and go as pandas objects."""
        return pa.RecordBatch.from_struct_array(self(_from_pandas(values, kind))).to_pandas()


def _from_pandas(values: Any, kind: Any) -> Any:
    if not pa.types.is_struct(kind):
        return pa.array(values, kind, from_pandas=True)
    parts = [_from_pandas(values[each.name], each.type) for each in kind]
    return pa.StructArray.from_arrays(parts, list(values), mask=parts[0].is_null())


def _in_worker(label: Callable[[Any], Any], values: Any) -> Any:
    labelled = label(values)
    spare_the_collector()
    return labelled


def _arrow(values: Array | None, kind: Any) -> Any:
    if values is None:
        return pa.array([], kind)
    if values.ndim == 1:
        return pa.array(values, kind)
    offsets = pa.array(np.arange(len(values) + 1, dtype=np.int32) * values.shape[1])
    return pa.ListArray.from_arrays(offsets, pa.array(values.reshape(-1), kind.value_type))
