"""What the sections of the report are made from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.features import Features
from ..digest import Digest
from ..sample import Sample

Floats = NDArray[np.float64]
DETAILED_CLUSTERS = 24
# Paul Tol's "muted" and "vibrant" schemes, which most colour-blind readers can tell apart.
_COLOURS = (
    *("#0077BB", "#EE7733", "#009988", "#EE3377", "#332288", "#DDCC77"),
    *("#88CCEE", "#117733", "#882255", "#999933", "#CC6677", "#AA4499"),
)


@dataclass
class Earlier:
    """The model that a warm start began from."""

    centers: Floats | None
    shares: list[float] | None


@dataclass
class Run:
    summary: dict[str, Any]
    features: Features
    identifiers: list[str]
    columns: list[str]  # of the input
    names: list[str]  # one for each coordinate of a centre
    centers: Floats | None  # None if the model has none in the input's units
    means: Floats | None
    stds: Floats | None
    directions: bool  # rows are compared by direction, so centres have no units
    scaled: bool
    counts: Digest
    sample: Sample
    earlier: Earlier | None = None

    @cached_property
    def by_size(self) -> list[int]:
        return np.argsort([-size for size in self.counts.sizes], kind="stable").tolist()

    @property
    def detailed(self) -> list[int]:
        """The clusters that get a card of their own."""
        return self.by_size[:DETAILED_CLUSTERS]


def colour(cluster: int) -> str:
    return _COLOURS[cluster % len(_COLOURS)]
