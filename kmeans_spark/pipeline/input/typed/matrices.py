"""NumPy's .npy files: a matrix as one vector a row, or a structured array as named columns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from posixpath import basename
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.files.archives import expanded
from kmeans_spark.pipeline.input.files.folders import unescaped
from kmeans_spark.pipeline.input.files.listing import MAX_UNSPLIT_BYTES, OFFSET, PATH, Listing
from kmeans_spark.pipeline.input.typed.loaded import Loaded, refuse_twins

_BATCH_BYTES = 2**23
_ROW, _FILE, _FEATURES = "row", "file", "features"


def read_matrices(files: Listing) -> Loaded:
    remedy = "split it into several, or save it as Parquet"
    files.require_at_most(MAX_UNSPLIT_BYTES, files.files, "a .npy file", remedy)
    headers = [_header(files, file) for file in files.files]
    empty = headers[0][1]
    for file, (_, other) in zip(files.files, headers, strict=True):
        if (other.shape, other.dtype) != (empty.shape, empty.dtype):
            raise InputError(
                f"{basename(files.files[0])} and {basename(file)} differ in width or in type;"
                " choose the files with a glob"
            )
    # A matrix has no key, so its rows' numbers are all that ties a cluster to a row.
    indexes = [] if empty.dtype.names else [_ROW]
    names = list(empty.dtype.names or [_ROW, _FEATURES])
    refuse_twins(names, basename(files.files[0]))
    kinds = [from_arrow_type(each.type) for each in _columns(empty, 0)]
    contents = files.contents(files.files)
    schema = T.StructType([*map(T.StructField, names, kinds), *contents.schema.fields[1:]])
    frame = contents.mapInArrow(partial(expanded, _batches), schema)
    if indexes and len(files.files) > 1:
        frame = frame.withColumn(_FILE, unescaped(F.substring_index(PATH, "/", -1)))
    rows = sum(rows for rows, _ in headers)
    return Loaded(frame.drop(PATH, OFFSET), rows, indexes=set(indexes))


def _header(files: Listing, file: str) -> tuple[int, np.ndarray]:
    """The number of rows, and an array of the same kind that has none."""
    name, npy = basename(file), np.lib.format
    with files.open(file) as stream:
        try:
            old = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, _, dtype = read_header(stream)
        except ValueError as error:
            raise InputError(f"{name} is not a sound .npy file ({error})") from None
    if len(shape) not in ((1,) if dtype.names else (1, 2)) or 0 in shape[1:]:
        raise InputError(
            f"{name} has the shape {shape}; save a matrix with one row for each point, as with"
            " reshape(len(array), -1)"
        )
    for kind in [dtype[field] for field in dtype.names] if dtype.names else [dtype]:
        if kind.kind not in ("biufU" if dtype.names else "biuf") or kind.char == "g":
            raise InputError(
                f"{name} holds values of type {kind}; save numbers, as with astype(float), or save"
                " the table as Parquet"
            )
    return shape[0], np.empty((0, *shape[1:]), dtype)


def _batches(stream: IO[bytes], file: str) -> Iterator[list[pa.Array]]:
    try:
        array = np.load(stream, allow_pickle=False)
        step = max(1, _BATCH_BYTES // max(1, array[:1].nbytes))
        for start in range(0, len(array), step):
            yield _columns(array[start : start + step], start)
    except ValueError as error:
        raise InputError(f"{basename(file)} cannot be read ({error}); save it again") from None


def _columns(rows: np.ndarray, start: int) -> list[pa.Array]:
    if rows.dtype.names:
        return [_values(rows[name]) for name in rows.dtype.names]
    width = rows.shape[1] if rows.ndim == 2 else 1
    values = _values((rows.astype(np.int8) if rows.dtype == bool else rows).ravel())
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * width
    return [pa.array(start + np.arange(len(rows))), pa.ListArray.from_arrays(offsets, values)]


def _values(values: np.ndarray) -> pa.Array:
    """In a type that Spark has: it lacks unsigned integers and half floats."""
    native: Any = np.float32 if values.dtype.str[1:] == "f2" else values.dtype.newbyteorder("=")
    array = pa.array(values.astype(native, copy=False))
    return array.cast(pa.int64()) if values.dtype.kind == "u" else array
