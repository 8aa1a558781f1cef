"""Rows in memory, as the Arrow columns that Spark would send for the same table.

pandas is imported only where it is needed, since a server that labels arrays never does.
"""

from __future__ import annotations

import datetime
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ...rows import Array, Matrix, is_sparse
from ...text import listing, suggestion
from ..dates import date_kind, days
from ..features import Features
from ..symbols import Symbols

# The types that Spark sends as float32, which holds them exactly.
_FLOAT_EXACT = frozenset(map(np.dtype, ("float16", "float32", "int8", "int16", "bool")))
_FEW_TEXTS = 2000


@dataclass(frozen=True)
class Table:
    """Named columns of one length: Series, lists or arrays. A matrix is a column of vectors."""

    cells: Any  # a mapping or a frame
    count: int
    noun: str = "input"

    @staticmethod
    def of_frame(frame: Any) -> Table:
        return Table(frame, len(frame))

    def __getitem__(self, name: str) -> Any:
        if name not in self.cells:
            hint = suggestion(name, map(str, self.cells))
            what = f"{name!r}" if self.noun == "row" else f"column {name!r}"
            raise InputError(f"The {self.noun} has no {what}{hint or '.'}")
        found = self.cells[name]
        if hasattr(found, "columns"):
            raise InputError(f"The input has {found.shape[1]} columns named {name!r}.")
        return found

    def column(self, features: Features) -> Any:
        """What the features' decoder takes."""
        whole = self.reader(features)(slice(None))
        return as_lists(whole) if isinstance(whole, np.ndarray) else whole

    def matrix(self, features: Features) -> Array:
        """The numeric columns side by side, with NaN for a missing value."""
        return self.reader(Features(numeric=features.numeric, dates=features.dates))(slice(None))

    def reader(self, features: Features) -> Callable[[slice], Any]:
        """Gives some rows as their decoder takes them, or as a matrix if they are plain numbers."""
        if isinstance(features, Symbols):
            return _sequences(self[str(features.vector)], features).__getitem__
        if features.vector is not None:
            return _vectors(self[features.vector], features.vector).__getitem__
        if self._is_just(features):
            return self.cells.to_numpy().__getitem__
        parts = [self._feature(name, name in features.dates) for name in features.numeric]
        kind = np.result_type(np.float32, *{part.dtype for part in parts})
        texts = [self._coded(name) for name in features.categorical]

        def read(rows: slice) -> Any:
            shape = len(parts), len(range(self.count)[rows])
            numbers = np.array([part[rows] for part in parts], kind).reshape(shape).T
            if not texts:
                return numbers
            fields = [as_lists(numbers), *(each[rows] for each in texts)]
            return pa.StructArray.from_arrays(fields, [str(i) for i in range(len(fields))])

        return read

    def _is_just(self, features: Features) -> bool:
        """Whether it is a frame of exactly these features as doubles, which seldom needs a copy."""
        frame = self.cells
        same = is_frame(frame) and not features.categorical and [*frame] == [*features.numeric]
        return same and all(kind == np.float64 for kind in frame.dtypes)

    def _feature(self, name: str, dated: bool) -> Array:
        if not dated:
            return self.numbers(name)
        column = self.arrow(name)
        if column is not None and (date_kind(column.type) or "string" in str(column.type)):
            return days(column).to_numpy(zero_copy_only=False)
        return self.numbers(name).astype(np.float64)  # days already, as in the centres

    def date_kind(self, name: str) -> str | None:
        """Spark's name for the column's type, if it holds dates or times."""
        plain = getattr(getattr(self[name], "dtype", None), "kind", "O") in "biuf"
        column = None if plain else self.arrow(name)
        return None if column is None else date_kind(column.type)

    def arrow(self, name: str) -> Any:
        """The column in Arrow, or None if its values have no one type."""
        try:
            column = pa.array(self[name], from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):
            return None
        return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column

    def numbers(self, name: str) -> Array:
        values = as_floats(self[name], f"Column {name!r}")
        if values.ndim != 1:
            raise InputError(f"{name!r} holds lists, not numbers. Give many rows as a frame.")
        return values

    def texts(self, name: str) -> Any:
        """Each value as Spark casts it to text."""
        return self._coded(name).cast(pa.string())

    def _coded(self, name: str) -> Any:
        """The texts, in a dictionary if they are few: every batch looks all of that up."""
        import pandas as pd

        values = self[name]
        if self.count == 1:
            return pa.array([None if pd.isna(each) else as_text(each) for each in values], "string")
        codes, distinct = pd.factorize(pd.Series(values))
        texts = pa.array([as_text(each) for each in distinct.array], pa.string())
        indices = pa.array(codes, mask=codes < 0)
        few = len(texts) <= _FEW_TEXTS
        return pa.DictionaryArray.from_arrays(indices, texts) if few else texts.take(indices)


def table_of(data: Any, features: Features) -> Table:
    """A frame or records by name. Other rows are the vectors, or the features' columns in order."""
    if has_names(data := framed(data)):
        return Table.of_frame(data)
    data = data.to_numpy() if is_frame(data) else data
    if features.vector is not None:
        return Table({features.vector: data}, data.shape[0] if is_matrix(data) else len(data))
    rows = data.toarray() if hasattr(data, "toarray") else as_array(data)
    if not is_matrix(rows) or rows.shape[1] != len(features.columns):
        raise InputError(
            f"The input has no column names, so each row needs {len(features.columns):,} values: "
            f"{listing(features.columns)}."
        )
    return Table(dict(zip(features.columns, rows.T, strict=True)), len(rows))


def framed(data: Any) -> Any:
    """Records with names as a pandas frame; other rows as they are."""
    if is_matrix(data):
        return data
    if isinstance(data, str | Mapping) or not hasattr(data, "__len__") or hasattr(data, "columns"):
        raise InputError(
            f"Rows in memory are a pandas frame, a 2-D array or a list, not a "
            f"{type(data).__module__.partition('.')[0]} {type(data).__name__}."
        )
    if not len(data) or by_name(next(iter(data))) is None:
        return data
    import pandas as pd

    return pd.DataFrame([by_name(row) for row in data], dtype=object)


def by_name(value: Any) -> Mapping[str, Any] | None:
    """A row whose values have names, as a mapping."""
    if hasattr(value, "__fields__"):
        return value.asDict()
    if hasattr(value, "_asdict"):
        return value._asdict()
    if not hasattr(value, "keys") or not any(isinstance(key, str) for key in value.keys()):  # noqa: SIM118
        return None
    return dict(value.items())


def is_frame(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def has_names(value: Any) -> bool:
    """Whether it is a pandas frame whose columns are not just numbered."""
    return is_frame(value) and any(isinstance(name, str) for name in value.columns)


def as_array(values: Any) -> Array:
    """NumPy would turn numbers into text where a list has both."""
    if isinstance(values, np.ndarray):
        return values
    with suppress(ValueError):  # rows of several lengths
        if (array := np.asarray(values)).dtype.kind in "biuf":
            return array
    return np.array(values, object)


def as_floats(values: Any, what: str) -> Array:
    """Numbers of any type, in any shape, with NaN for the missing ones."""
    if isinstance(values, np.ma.MaskedArray):
        return as_floats(values.data, what) + np.where(values.mask, np.float32("nan"), False)
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array.astype(np.float32 if array.dtype in _FLOAT_EXACT else np.float64, copy=False)
    import pandas as pd

    known = ~pd.isna(array)
    kind = pd.api.types.infer_dtype(array[known])
    if kind not in ("string", "bytes", "complex") and not kind.startswith(("date", "time")):
        try:
            return np.where(known, array, np.nan).astype(np.float64)
        except (TypeError, ValueError):
            pass
    if known.any():
        held = "text" if kind == "string" else f"{kind} values"
        raise InputError(f"{what} holds {held}, not numbers. Categories go in categoricalCols.")
    return np.full(array.shape, np.nan)


def as_lists(rows: Matrix) -> Any:
    """A matrix as an Arrow column of arrays, or of Spark's sparse Vectors."""
    count, width = rows.shape
    if not is_sparse(rows):
        offsets = np.arange(count + 1, dtype=np.int64) * width
        return pa.LargeListArray.from_arrays(offsets, np.ascontiguousarray(rows).reshape(-1))
    rows = rows.tocsr().astype(np.float64)  # a copy, so the caller's indices stay as they are
    rows.sum_duplicates()
    stored = rows.indices.astype(np.int32), rows.data
    lists = [pa.ListArray.from_arrays(rows.indptr.astype(np.int32), each) for each in stored]
    parts = [np.zeros(count, np.int8), np.full(count, width, np.int32), *lists]
    return pa.StructArray.from_arrays(parts, ["type", "size", "indices", "values"])


def is_matrix(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2 and not hasattr(type(value), "to_spark")


def _vectors(values: Any, name: str) -> Any:
    what = f"Column {name!r}"
    if is_matrix(values):
        return as_lists(values if is_sparse(values) else as_floats(values, what))
    cells = [None if _is_null(each) else each for each in values]
    if any(hasattr(each, "indices") for each in cells):
        return pa.array([each if each is None else _unwrapped(each) for each in cells], _VECTOR)
    arrays = [each if each is None else as_floats(_plain(each), what) for each in cells]
    if any(each.ndim != 1 for each in arrays if each is not None):
        raise InputError(
            f"{what} does not hold arrays of numbers. For plain numeric columns, use featuresCols; "
            "for a 1-D array, reshape(-1, 1)."
        )
    narrow = all(each.dtype == np.float32 for each in arrays if each is not None)
    return pa.array(arrays, pa.large_list(pa.float32() if narrow else pa.float64()))


_VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def _unwrapped(vector: Any) -> dict[str, Any]:
    if hasattr(vector, "indices"):
        return {"type": 0, "size": vector.size, "indices": vector.indices, "values": vector.values}
    return {"type": 1, "values": np.asarray(_plain(vector), np.float64)}


def _plain(vector: Any) -> Any:
    return vector.toArray() if hasattr(vector, "toArray") else vector


def _is_null(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or (np.isscalar(cell) and cell != cell)


def _sequences(values: Any, features: Symbols) -> Any:
    cells = [features.split(each) if isinstance(each, str) else each for each in values]
    try:
        column = pa.array([None if _is_null(each) else list(each) for each in cells])
        whole = pa.types.is_list(column.type) and pa.types.is_integer(column.type.value_type)
        return column.cast(pa.list_(pa.int64() if whole else pa.string()))
    except (TypeError, pa.ArrowException):
        raise InputError(
            f"Column {features.vector!r} does not hold sequences: give text, or arrays of "
            "integers or strings."
        ) from None


def as_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and value and not 1e-3 <= abs(float(value)) < 1e7:
        if np.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        digits, exponent = np.format_float_scientific(value, trim="0").split("e")
        return f"{digits}E{int(exponent)}"
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime.datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}" + f".{value.microsecond:06}".rstrip("0").rstrip(".")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
