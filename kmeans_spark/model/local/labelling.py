"""`predict` and `transform` for rows in memory: which values are the features, and the answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...cores import pool, serial_blas
from ...errors import InputError
from ...rows import Array, is_sparse, slices
from ..decoding import LARGEST
from ..features import Features
from ..groups.predictor import GroupPredictor
from ..kinds.centres import Scores
from ..predictor import Predictor
from . import groups
from .table import (
    Table,
    as_array,
    as_floats,
    as_lists,
    by_name,
    framed,
    has_names,
    is_frame,
    is_matrix,
    table_of,
)

ADDED = "kmeans_spark.added"  # in a labelled frame's `attrs`: the columns that are no features
_BATCH_VALUES, _LEAST_BATCH = 1 << 18, 2048  # 2 MB of rows stay in the cache while they are scaled


class Answers(NamedTuple):
    values: Scores  # with a line for every row; an invalid row's is arbitrary
    valid: Array


def predicted(predictor: Predictor, value: Any) -> Any:
    """One id, or None, for one row. For many, an array with -1 for a row that is skipped."""
    if not _is_many(predictor, value):
        return one(predictor, value)
    values, valid = answers(predictor, rows_of(predictor, value), ["prediction"])
    return values["prediction"] if valid.all() else np.where(valid, values["prediction"], -1)


def one(predictor: Predictor, value: Any, key: str = "prediction") -> Any:
    """An output for one row. A mapping, Row or Series is read by name, others by position."""
    named, features = by_name(value), predictor.features
    if isinstance(predictor, GroupPredictor):
        if named is None:
            raise groups.unnamed(predictor.group_columns)
    elif named is not None and features.vector not in (None, *named):
        names = predictor.fitted.space.names
        if set(names) <= set(named):
            value, named = [named[name] for name in names], None
        elif not isinstance(value, Mapping):
            named = None
    if named is not None:
        rows: Any = Table({name: [cell] for name, cell in named.items()}, 1, "row")
    elif features.reads_text:
        rows = Table({features.vector: [value]}, 1)
    else:
        value = value.toArray() if hasattr(value, "toArray") else value
        rows = _by_position(predictor, as_array(value).reshape(1, -1), "The row")
    values, valid = answers(predictor, rows, [key])
    return values[key][0].tolist() if valid[0] else None


def transformed(predictor: Predictor, data: Any) -> Any:
    """A pandas frame with the output columns added; for an array, the ids."""
    if not is_frame(data):
        return predicted(predictor, data)
    import pandas as pd

    names, frame = predictor.columns(), data.copy(deep=False)
    values, valid = answers(predictor, rows_of(predictor, data), list(names))
    for key, name in names.items():
        if name in frame.columns:
            raise InputError(f"Column {name!r} already exists: name the output otherwise.")
        found: Any = values[key]
        if found.ndim == 2:
            found = pd.Series(list(found), frame.index, object).where(valid, None)
        elif not valid.all():
            found = pd.Series(found if found.dtype.kind == "f" else pd.array(found), frame.index)
            found = found.where(valid)
        frame[name] = found
    frame.attrs = {**data.attrs, ADDED: [*data.attrs.get(ADDED, ()), *names.values()]}
    return frame


def answers(predictor: Predictor, rows: Any, keys: Sequence[str]) -> Answers:
    """For a `Table`, or a matrix in the model's coordinates. Batches run a thread a core."""
    encoded = not isinstance(rows, Table)
    if encoded:
        count, read = rows.shape[0], (as_lists(rows) if is_sparse(rows) else rows).__getitem__
    elif isinstance(predictor, GroupPredictor):
        count, read = rows.count, groups.reader(rows, predictor.features, predictor.group_columns)
    else:
        count, read = rows.count, rows.reader(predictor.features)

    def batch(part: slice) -> Answers:
        return _batch(predictor, read(part), keys, encoded)

    size = _LEAST_BATCH * max(1, _BATCH_VALUES // len(predictor.fitted.space.names) // _LEAST_BATCH)
    if count <= size:
        return batch(slice(None))
    with serial_blas():
        parts = list(pool().map(batch, slices(count, size)))
    joined = {key: _joined([part.values[key] for part in parts]) for key in keys}
    return Answers(joined, np.concatenate([part.valid for part in parts]))


def _batch(predictor: Predictor, rows: Any, keys: Sequence[str], encoded: bool) -> Answers:
    count = len(rows)
    if isinstance(rows, np.ndarray):
        if count and _is_clean(predictor, rows):  # Decoding would give the same rows back.
            return Answers(predictor.score(rows, keys), np.ones(count, bool))
        rows = as_lists(rows)
    found, places, _ = predictor.scored(rows, keys, encoded)
    valid, source = np.zeros(count, bool), np.zeros(count, int)
    valid[places], source[places] = True, np.arange(len(places))
    if not len(places):
        kinds = predictor.types(keys).items()
        blank = {"int": np.int32, "boolean": bool}
        return Answers({key: np.zeros(count, blank.get(kind, float)) for key, kind in kinds}, valid)
    return Answers({key: found[key][source] for key in keys}, valid)


def _joined(parts: list[Array]) -> Array:
    """A batch with no valid row does not know the width of a list, and takes the others'."""
    model = max(parts, key=np.ndim)
    shaped = [
        part if part.ndim == model.ndim else np.zeros((len(part), model.shape[1]), model.dtype)
        for part in parts
    ]
    return np.concatenate(shaped)


def _is_clean(predictor: Predictor, rows: Array) -> bool:
    if not (float(rows.min()) > -LARGEST and float(rows.max()) < LARGEST):
        return False
    outside = predictor.distance.outside(rows)
    return outside is None or not outside.any()


def _is_many(predictor: Predictor, value: Any) -> bool:
    if is_matrix(value) or hasattr(type(value), "columns"):
        return True
    if isinstance(value, str) or by_name(value) is not None or hasattr(value, "toArray"):
        return False
    if predictor.features.reads_text and hasattr(value, "iloc"):
        return True  # A list of texts is one sequence of symbols, but a Series is a column.
    if not hasattr(value, "__len__"):
        return False
    if not len(value):
        return not predictor.features.reads_text
    first = next(iter(value))
    return hasattr(first, "__len__") and not isinstance(first, str | bytes)


def rows_of(predictor: Predictor, data: Any) -> Any:
    """Many rows as a `Table`, or as a matrix in the model's coordinates."""
    if isinstance(predictor, GroupPredictor):
        return groups.named_table(data, predictor.group_columns)
    features, names, data = predictor.features, predictor.fitted.space.names, framed(data)
    if has_names(data):
        table = Table.of_frame(data)
        if features.vector in (None, *data.columns) or features.reads_text:
            return table
        if set(names) <= set(data.columns):
            return table.matrix(Features(numeric=names))
        if data.shape[1] != len(names) or not names[0].startswith(f"{features.vector}["):
            return table  # It will say which column is missing.
    data = data.to_numpy() if is_frame(data) else data
    if features.reads_text or (features.vector and not is_matrix(data)):
        return table_of(data, features)
    if hasattr(data, "tocsr"):
        predictor.check_width(data.shape[1], "A row")
        return data
    if not len(data):
        return np.empty((0, len(names)))
    if not is_matrix(data := as_array(data)):
        raise InputError("The rows are not all of one length.")
    return _by_position(predictor, data, "A row")


def _by_position(predictor: Predictor, rows: Array, what: str) -> Any:
    """The values are the model's coordinates, or else its columns with raw categories and dates."""
    features, width = predictor.features, rows.shape[1]
    raw = rows.dtype.kind not in "biuf" or width != len(predictor.fitted.space.names)
    if raw and features.vector is None and width == len(features.columns):
        return table_of(rows, features)
    predictor.check_width(width, what)
    return as_floats(rows, what)
