"""The digest and the sample of a table in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.decoding import LARGEST
from ..model.features import Features
from ..model.local.labelling import answers
from ..model.local.table import Table, is_frame
from ..model.predictor import Predictor
from ..rows import Array
from .digest import Digest
from .sample import (
    DISTANCE,
    DRAW,
    FARTHEST,
    PREDICTION,
    REASON,
    SEED,
    UNPLACED,
    Sample,
    budget,
    rates,
)

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_DATED = ("datetime64", "datetime", "date")


def observe(
    predictor: Predictor, data: Any, outcomes: Sequence[str], quotes: bool
) -> tuple[Digest, Sample]:
    import pandas as pd

    features, space, k = predictor.features, predictor.fitted.space, predictor.fitted.count
    frame = _as_frame(predictor, data)
    table, cells = Table.of_frame(frame), {}
    if features.vector and features.vector not in frame and not features.reads_text:
        table = Table({features.vector: _positions(predictor, frame, outcomes)}, len(frame))
        cells[features.vector] = table[features.vector]
    found, valid = answers(predictor, table, ["prediction", "distance"])
    clusters, distances = np.where(valid, found["prediction"], k), found["distance"]

    table, dates = Table.of_frame(frame), set(space.dates)
    numbers = dict(zip(features.numeric, _matrix(table, features.numeric, dates).T, strict=True))
    for name in outcomes:
        kind = pd.api.types.infer_dtype(table[name])
        if name in numbers or name in features.categorical:
            continue
        dates |= {name} if kind in _DATED else set()
        if kind in _DATED + _NUMERIC:
            numbers[name] = _matrix(table, [name], dates)[:, 0]

    def added(values: Array | None, which: Array) -> Array:
        return np.bincount(clusters[which], None if values is None else values[which], k)

    sizes, invalid = added(None, valid), int((~valid).sum())
    sums = zip(added(distances, valid).tolist(), sizes.tolist(), strict=True)
    means = [total / size if size else None for total, size in sums]
    counts = Digest(
        sizes.tolist(), means, [None] * k, invalid, causes=+Counter({UNPLACED: invalid})
    )
    for name, values in numbers.items():
        usable = valid & (np.abs(values, dtype=float) < LARGEST)
        counts.totals[name] = np.column_stack([added(None, usable), added(values, usable)])

    names = [name for name in frame.columns if quotes or name in (*features.columns, *outcomes)]
    size = budget(len(names) + len(space.names) * bool(features.vector))
    draws = np.random.default_rng(SEED).random(len(frame))
    wanted = draws < rates(counts, size)[clusters]
    wanted[np.argsort(np.where(valid, -distances, np.inf))[: FARTHEST * quotes]] = True
    at = np.flatnonzero(wanted)
    some = Table.of_frame(frame.iloc[at])
    columns = {name: list(values[at]) for name, values in cells.items()}
    for name in names:
        if name in numbers:
            columns[name] = numbers[name][at].tolist()
        elif name in features.categorical or name in outcomes:
            columns[name] = some.texts(name).to_pylist()
        else:
            columns[str(name)] = some[name].astype(object).where(some[name].notna(), None).tolist()
    for key, values in (PREDICTION, clusters), (DISTANCE, distances):
        columns[key] = [
            v if ok else None for v, ok in zip(values[at].tolist(), valid[at], strict=True)
        ]
    columns |= {REASON: [None if ok else UNPLACED for ok in valid[at]], DRAW: draws[at].tolist()}
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return counts, Sample.of(predictor, records, counts, size, outcomes, dates)


def _matrix(table: Table, names: Sequence[str], dates: Collection[str] = ()) -> Array:
    return table.reader(Features(numeric=names, dates=dict.fromkeys(dates, "date")))(slice(None))


def _as_frame(predictor: Predictor, data: Any) -> Any:
    import pandas as pd

    if is_frame(data) and any(isinstance(name, str) for name in data.columns):
        return data
    if not (is_frame(data) or (isinstance(data, np.ndarray) and data.ndim == 2)):
        raise InputError(f"Give a pandas frame or a 2-D array, not {type(data).__name__}.")
    predictor.check_width(data.shape[1], "A row")
    return pd.DataFrame(np.asarray(data), columns=predictor.fitted.space.names)


def _positions(predictor: Predictor, frame: Any, outcomes: Sequence[str]) -> Array:
    """A vector's values, from a frame that has a column for each of them."""
    names, table = predictor.fitted.space.names, Table.of_frame(frame)
    others = [name for name in frame.columns if name not in outcomes]
    if not set(names) <= set(frame.columns):
        unnamed = names[0].startswith(f"{predictor.features.vector}[") and len(others) == len(names)
        names = others if unnamed else [str(predictor.features.vector)]
    return _matrix(table, names)
