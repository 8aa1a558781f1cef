"""What the sections of the report are made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...distances.cosine import Cosine
from ...errors import InputError
from ...model.features import Features
from ...model.space import Space
from ...rows import Array
from ..digest import Digest
from ..findings import Findings
from ..sample import Sample

DETAILED_CLUSTERS = 24
# Paul Tol's "muted" and "vibrant" schemes, which most colour-blind readers can tell apart.
_COLOURS = (
    *("#0077BB", "#EE7733", "#009988", "#EE3377", "#332288", "#DDCC77"),
    *("#88CCEE", "#117733", "#882255", "#999933", "#CC6677", "#AA4499"),
)


@dataclass
class Earlier:
    """The model that a warm start began from."""

    centers: Array | None
    shares: list[float] | None
    names: list[str]


@dataclass
class Run:
    found: Findings
    summary: dict[str, Any]  # as much of a command's as is known
    identifiers: Sequence[str] = ()
    earlier: Earlier | None = None

    @property
    def sample(self) -> Sample:
        return self.found.sample

    @property
    def counts(self) -> Digest:
        return self.found.counts

    @property
    def features(self) -> Features:
        return self.sample.predictor.features

    @property
    def space(self) -> Space:
        return self.sample.predictor.fitted.space

    @property
    def coordinates(self) -> list[str]:
        """A name for each coordinate of a centre."""
        return self.space.names

    @cached_property
    def columns(self) -> list[str]:
        """Of the input."""
        first = self.sample.drawn[0] if self.sample.drawn else ()
        return [name for name in first if not name.startswith("__kmeans_")]

    @cached_property
    def centers(self) -> Array | None:
        """None if the model has none in the input's units."""
        try:
            return self.sample.predictor.fitted.in_input_units()
        except InputError:
            return None

    @property
    def directions(self) -> bool:
        """Whether rows are compared by direction, so that centres have no units."""
        return isinstance(self.sample.predictor.distance, Cosine)

    @property
    def detailed(self) -> list[int]:
        """The clusters that get a card of their own, the largest first."""
        return self.found.by_size[:DETAILED_CLUSTERS]


def colour(cluster: int) -> str:
    return _COLOURS[cluster % len(_COLOURS)]
