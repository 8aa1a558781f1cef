"""Latitudes and longitudes as points in space.

The sine is a polynomial, not the C library's: it vectorises, and gives the same bits on every
processor and in SQL. Angles are folded in degrees, which is exact, so a pole is one point whatever
its longitude, and so are the longitudes 180 and -180.
"""

from __future__ import annotations

import math

import numpy as np

from .jit import Array, compiled, frozen, inlined

EARTH_RADIUS = 6371.0088  # kilometres: the mean radius of the WGS 84 ellipsoid
RADIAN = math.pi / 180
# Taylor's series of sin(x) / x in x^2, highest power first. Up to 90 degrees it errs by 1e-18.
SINE_TERMS = tuple((-1) ** i / math.factorial(2 * i + 1) for i in reversed(range(11)))


def on_sphere(degrees: Array) -> Array:
    """(n, 2) latitudes and longitudes as (n, 3) kilometres from the Earth's centre."""
    points = np.empty((len(degrees), 3))
    pairs = frozen(degrees.astype(np.float64, copy=False)).reshape(2 * len(points))
    _convert(pairs, points.reshape(-1))
    return points


def in_degrees(points: Array) -> Array:
    """The inverse of `on_sphere`, for points at any height."""
    x, y, z = points.T
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


@inlined
def _sine(degrees: float) -> float:
    """Of an angle from -90 to 90."""
    x = degrees * RADIAN
    square, total = x * x, 0.0
    for term in SINE_TERMS:
        total = total * square + term
    return total * x


@compiled
def _convert(degrees: Array, points: Array) -> None:
    for i in range(len(degrees) // 2):
        north, east = degrees[2 * i], degrees[2 * i + 1]
        from_axis = EARTH_RADIUS * _sine(90 - abs(north))
        points[3 * i] = from_axis * _sine(90 - abs(east))
        points[3 * i + 1] = from_axis * _sine(max(min(east, 180 - east), -180 - east))
        points[3 * i + 2] = EARTH_RADIUS * _sine(north)
