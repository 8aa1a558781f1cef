"""The bounded sample of labelled rows that the report draws and quotes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FARTHEST = 10
# Keys of a record, beside the input's own columns.
PREDICTION, DISTANCE, REASON = "__kmeans_prediction", "__kmeans_distance", "__kmeans_reason"
Record = dict[str, Any]  # by the input's column names, and the keys above


@dataclass
class Sample:
    rows: list[Record]  # small clusters are over-represented
    draws: NDArray[np.float64]  # the uniform number that picked each row
    clusters: NDArray[np.int64]
    values: Any  # the numeric features (rows x features), dense or sparse; None for sequences
    farthest: list[Record]
    left_out: list[Record]
    complete: bool
