"""Great-circle distance between positions on the Earth."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..kernels.sphere import EARTH_RADIUS
from ..rows import Array, Matrix, Rows, dense
from .base import Distance
from .euclidean import Euclidean
from .family import Step, Tally

LIMITS = (90, 180)  # of a latitude's and a longitude's size, in degrees
_ROUNDING = 1e-14  # A length this close to the radius, as a share of it, is on the sphere.
_CANCELLED = 1e-12  # of the radius: a mean this close to the Earth's centre has no direction


@dataclass(frozen=True)
class Haversine(Euclidean):
    """`Scaling` puts the rows on a sphere in space, and a cost is the square of a chord.

    A chord grows with its arc, so the nearest centre is the same by both, and the search is the
    Euclidean one. The best centre is the mean, lifted to the surface.
    """

    name = "haversine"
    centred = False
    on_sphere = True
    partition_is_exact = False
    domain = "no latitude from -90 to 90 followed by a longitude from -180 to 180"

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Distance:
        if options.get("categoricalCols") or len(options.get("featuresCols") or LIMITS) != 2:
            raise InputError(
                "The haversine distance takes two features and no others: a latitude and then a "
                "longitude, in degrees."
            )
        if options.get("scaling", "none") not in ("none", "auto") or options.get("columnWeights"):
            raise InputError(
                "The haversine distance is in kilometres, so it takes no scaling or columnWeights."
            )
        if options.get("handleInvalid") == "impute":
            raise InputError('A position cannot be imputed from means. Set handleInvalid="skip".')
        return super().of(options)

    def outside(self, rows: Matrix) -> Array:
        if rows.shape[1] != len(LIMITS):
            return np.ones(rows.shape[0], bool)
        north, east = np.abs(dense(rows)).T
        return (north > LIMITS[0]) | (east > LIMITS[1])

    def prepare(self, rows: Matrix) -> Matrix:
        """Lift trial centres, such as a point between two rows, to the surface."""
        return self.from_means(rows, rows)

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return self.from_means(super().refit(rows, step, tally), step.centres)

    def from_means(self, means: Array, old: Array) -> Array:
        lengths = np.sqrt(np.einsum("ij,ij->i", means, means))[:, None] / EARTH_RADIUS
        lengths[np.abs(lengths - 1) < _ROUNDING] = 1  # so that a row which is a centre costs zero
        # Where the rows cancel, every position costs the same.
        return np.where(lengths > _CANCELLED, means / np.maximum(lengths, _CANCELLED), old)

    def distances(self, costs: Array) -> Array:
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(np.sqrt(costs) / (2 * EARTH_RADIUS), 1))
