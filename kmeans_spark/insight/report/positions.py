"""Positions on the Earth, laid out as on a map."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distances.haversine import LIMITS
from ...model.preparation.measurements import position
from ...rows import Array
from .axis import Axis
from .run import Run

_LEAST_SPAN = 1e-4  # degrees: about ten metres


def columns_of(run: Run, values: Array) -> list[int] | None:
    """Which of the values' columns are a latitude and a longitude, if any are."""
    if run.space.scaling.sphere:
        return [0, 1]
    names = list(run.features.numeric)
    at = [names.index(name) for name in position(names) or ()]
    return at if at and (np.abs(values[:, at]) <= LIMITS).all() else None


def laid_out(north: Array, east: Array, aspect: float) -> tuple[list[Array], list[dict[str, Any]]]:
    """Each row's shares of the way east and north, and the two axes, for a frame of this aspect.

    A kilometre is equally long both ways at the middle latitude. The map is cut at the widest gap
    between the longitudes, so rows on both sides of the date line stay together.
    """
    ordered = np.sort(east)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    east = np.where(east < west, east + 360, east)
    across, up = Axis.of(east), Axis.of(north)
    shrink = np.cos(np.radians((up.low + up.high) / 2))
    height = max(up.high - up.low, (across.high - across.low) * shrink / aspect, _LEAST_SPAN)
    across, up = _widened(across, min(360, height * aspect / shrink)), _widened(up, height)
    ticks = (
        [(across.shares(x), _degrees(180 - (180 - x) % 360, "EW")) for x in across.ticks()],
        [(up.shares(y), _degrees(y, "NS")) for y in up.ticks() if abs(y) <= LIMITS[0]],
    )
    return [across.shares(east), up.shares(north)], [{"ticks": each} for each in ticks]


def _widened(axis: Axis, span: float) -> Axis:
    middle = (axis.low + axis.high) / 2
    return Axis(middle - span / 2, middle + span / 2)


def _degrees(angle: float, sides: str) -> str:
    size = round(abs(angle), 6)
    return f"{size:.9g}\N{DEGREE SIGN}{sides[int(angle < 0)] if size % 180 else ''}"
