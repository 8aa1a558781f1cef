"""The bounded sample of labelled rows that the report draws and quotes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import functions as F
from scipy import sparse

from kmeans_spark.insight.digest import QUANTILE_ERROR, QUANTILES, Digest
from kmeans_spark.insight.sample import DISTANCE, FARTHEST, PREDICTION, Record, Sample
from kmeans_spark.pipeline.columns.labelling import Assignments
from kmeans_spark.pipeline.columns.preview import for_display
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.pipeline.input.cells import numbers
from kmeans_spark.pipeline.output.digest import by_cluster

MAX_ROWS = 10_000
MAX_VALUES = 600_000


def draw(assignments: Assignments, counts: Digest, features: Selection, row_values: int) -> Sample:
    """`row_values` is about how many numbers one row holds."""
    budget = int(np.clip(MAX_VALUES // max(1, row_values), 200, MAX_ROWS))
    complete = counts.rows <= budget
    least = budget / 2 / len(counts.sizes)
    rates = [max(budget / counts.rows, least / max(1, size)) for size in counts.sizes]
    cluster = assignments.column(PREDICTION)
    rate = F.coalesce(by_cluster(rates, cluster), F.lit(40 / max(1, counts.invalid)))
    distance, number = assignments.column(DISTANCE), F.col("__kmeans_draw")
    picked = number < rate
    whole = assignments.written[features.vector] if features.vector else None
    # One job for both: the sample comes first, and the farthest of the rest fill the places left.
    expected = sum(min(1, rate) * size for rate, size in zip(rates, counts.sizes, strict=True))
    found = (
        assignments.frame.select("*", F.rand(0).alias("__kmeans_draw"))
        .where(picked | (distance >= _far(counts)))
        .orderBy(picked.desc(), distance.desc())
        .limit(int(1.2 * expected) + 300)
        .select(*for_display(assignments.frame, whole), number, picked)
        .collect()
    )
    records = [(dict(zip(assignments.written, row, strict=False)), *row[-2:]) for row in found]
    left_out = [row for row, _, _ in records if row[PREDICTION] is None]
    placed = [each for each in records if each[0][PREDICTION] is not None]
    farthest = sorted((row for row, _, _ in placed), key=lambda row: -row[DISTANCE])[:FARTHEST]
    rows = [row for row, _, is_picked in placed if is_picked]
    draws = np.array([drawn for _, drawn, is_picked in placed if is_picked])
    clusters = np.array([row[PREDICTION] for row in rows], dtype=np.int64)
    return Sample(rows, draws, clusters, _values(rows, features), farthest, left_out, complete)


def _far(counts: Digest) -> float:
    """A distance that the farthest rows are sure to reach, and few others."""
    bounds = [
        distance
        for size, distances in zip(counts.sizes, counts.quantiles, strict=True)
        for level, distance in zip(QUANTILES, distances or (), strict=False)
        if size * (1 - level - QUANTILE_ERROR) >= FARTHEST
    ]
    return max(bounds, default=-np.inf)


def _values(rows: list[Record], features: Selection) -> Any:
    if not rows:
        return None
    if features.numeric:
        return np.column_stack([_column([row[name] for row in rows]) for name in features.numeric])
    cells = [row[features.vector] for row in rows] if features.vector else []
    if not cells or any(cell is None or isinstance(cell, str) for cell in cells):
        return None
    if any(hasattr(cell, "indices") for cell in cells):
        parts = [
            (cell.indices, cell.values)
            if hasattr(cell, "indices")
            else (np.arange(len(cell)), cell.values)
            for cell in cells
        ]
        starts = np.cumsum([0, *(len(indices) for indices, _ in parts)])
        indices, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        return sparse.csr_array(
            (np.nan_to_num(values, posinf=0, neginf=0), indices, starts),
            shape=(len(cells), len(cells[0])),
        )
    if len({len(cell) for cell in cells}) > 1 or any(isinstance(x, str) for x in cells[0]):
        return None
    return np.array([getattr(cell, "values", cell) for cell in cells], dtype=float)


def _column(cells: list[Any]) -> NDArray[np.float64]:
    if any(isinstance(cell, str) for cell in cells):
        return numbers(pa.array(cells), ".").to_numpy(zero_copy_only=False)
    return np.array(cells, dtype=float)
