"""Rows as one byte a value, and their distances to float32 centres.

No sum here is fused or reordered, so every processor gives the same bits.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, frozen, inlined
from ..simd import STEP, load, splat

RUN = 32  # values a step: four registers, which hides the latency of an addition
FARTHEST = 1e12  # units. A row beyond is drawn in, so that its squares fit in float32.
_LINE = 64  # bytes of cache
_BULK = 0.9  # of the points, the nearest to their median, decide a frame
_AT_ONCE = 1024  # points that are converted


class Codes(NamedTuple):
    """Row i is about `steps[i] * values[i]`."""

    values: Array  # (n, d padded to RUN) int8
    steps: Array  # (n,) float32

    @staticmethod
    def of(centres: Array) -> Codes:
        """Of float32 centres that are already in a frame."""
        return Frame(np.zeros(centres.shape[1]), 1.0).encode(centres)

    def at(self, which: Array | slice) -> Codes:
        return Codes(self.values[which], self.steps[which])

    def decoded(self) -> Array:
        return self.values * self.steps[:, None]


class Frame(NamedTuple):
    """Codes stand for (row - origin) / unit: about 1 long, whatever the data's place and scale."""

    origin: Array  # (d,)
    unit: float

    @staticmethod
    def around(points: Array) -> Frame:
        """From a few float64 points. Far ones are left out, so as not to drag the origin."""
        far = np.square(points - np.median(points, axis=0)).sum(axis=1)
        points = points[far <= np.quantile(far, _BULK)]
        origin = points.mean(axis=0)
        return Frame(origin, float(np.sqrt(np.square(points - origin).sum(axis=1).mean())) or 1.0)

    def encode(self, rows: Array, picked: Array | None = None) -> Codes:
        picked = np.arange(len(rows)) if picked is None else picked
        values = np.zeros((len(picked), simd.round_up(rows.shape[1], RUN)), np.int8)
        codes = Codes(values, np.empty(len(picked), np.float32))
        _encode(frozen(rows), picked, simd.padded(self.origin[None])[0], self.unit, codes)
        return codes

    def inside(self, points: Array) -> Array:
        """Points as float32 centres for the codes."""
        centres = simd.aligned(len(points), simd.round_up(len(self.origin), RUN))
        view = centres[:, : len(self.origin)]
        for first in range(0, len(points), _AT_ONCE):
            view[first : first + _AT_ONCE] = (
                points[first : first + _AT_ONCE] - self.origin
            ) / self.unit
        return centres

    def outside(self, centres: Array) -> Array:
        """The reverse of `inside`, in float64."""
        return centres[:, : len(self.origin)] * np.full(1, self.unit) + self.origin


@compiled
def _encode(rows: Array, picked: Array, origin: Array, unit: float, codes: Codes) -> None:
    d, peaks = rows.shape[1], np.empty(STEP)
    for at in range(len(picked)):
        i, peak = picked[at], splat(unit / FARTHEST, STEP)
        for j in range(0, d, STEP):
            gap = simd.load_wide(rows, i * d + j, d - j) - load(origin, j, STEP)
            peak = simd.larger(simd.larger(gap, splat(0.0, STEP) - gap), peak)
        simd.store(peaks, 0, peak)
        largest = peaks[0]
        for j in range(STEP):
            largest = max(largest, peaks[j])
        row, out, factor = rows[i], codes.values[at], 127 / largest
        for j in range(d):
            out[j] = np.int32(np.rint((row[j] - origin[j]) * factor))
        codes.steps[at] = min(largest / unit, FARTHEST) / 127


@inlined
def decode(codes: Codes, i: int, point: Array) -> None:
    width, step = len(point), splat(codes.steps[i], RUN)
    for j in range(0, width, RUN):
        simd.store(point, j, simd.to_float(load(codes.values, i * width + j, RUN)) * step)


@inlined
def fetch(codes: Codes, i: int) -> None:
    """Start reading a row that is wanted soon."""
    width = codes.values.shape[1]
    for j in range(0, width, _LINE):
        simd.prefetch(codes.values, i * width + j)


@inlined
def gap_squared(point: Array, centres: Array, c: int) -> Any:
    width, sums = len(point), splat(np.float32(0), RUN)
    for j in range(0, width, RUN):
        gap = load(point, j, RUN) - load(centres, c * width + j, RUN)
        sums = sums + gap * gap
    return simd.total(sums)


@compiled
def listed_costs(codes: Codes, lists: Array, centres: Array) -> Array:
    """(n, m) squared distances to the centres that each row lists; infinite where it lists -1."""
    costs, point = np.empty(lists.shape, np.float32), np.empty(centres.shape[1], np.float32)
    for i in range(len(lists)):
        decode(codes, i, point)
        for slot in range(lists.shape[1]):
            c = lists[i, slot]
            costs[i, slot] = gap_squared(point, centres, c) if c >= 0 else np.inf
    return costs


@compiled
def group(labels: Array, k: int) -> tuple[Array, Array]:
    """Positions in the order of their labels, and where each label's begin. -1 is left out."""
    starts = np.zeros(k + 2, np.int64)
    for label in labels:
        if label >= 0:
            starts[label + 2] += 1
    for c in range(k):
        starts[c + 2] += starts[c + 1]
    members = np.empty(starts[k + 1], np.int64)
    for i in range(len(labels)):
        if labels[i] >= 0:
            members[starts[labels[i] + 1]] = i
            starts[labels[i] + 1] += 1
    return members, starts[: k + 1]


@compiled
def average(
    codes: Codes, weights: Array, members: Array, starts: Array, means: Array, sizes: Array
) -> None:
    """Each group's mean, and its count, weight and sum of squares. An empty one's mean stays."""
    width = means.shape[1]
    sums = np.empty(width)
    for c in range(len(means)):
        weight, squares = 0.0, 0.0
        for j in range(width):
            sums[j] = 0
        for at in range(starts[c], starts[c + 1]):
            fetch(codes, members[min(at + 2, len(members) - 1)])
            i = members[at]
            row, factor, norm = codes.values[i], weights[i] * codes.steps[i], np.int32(0)
            for j in range(width):
                sums[j] += factor * row[j]
            for j in range(width):
                norm = np.int32(norm + np.int32(row[j]) * np.int32(row[j]))
            weight += weights[i]
            squares += factor * codes.steps[i] * norm
        if weight > 0:
            for j in range(width):
                means[c, j] = sums[j] / weight
                squares -= sums[j] * (sums[j] / weight)
        sizes[c, 0], sizes[c, 1] = starts[c + 1] - starts[c], weight
        sizes[c, 2] = max(squares, 0.0)


@compiled
def permute(values: Array, order: Array) -> None:
    """`values[:] = values[order]` by following cycles, since a copy would double the memory."""
    done, spare = np.zeros(len(order), np.bool_), np.empty(values.shape[1], values.dtype)
    for first in range(len(order)):
        if done[first]:
            continue
        for j in range(len(spare)):
            spare[j] = values[first, j]
        i = first
        while not done[i]:
            source, target = spare if order[i] == first else values[order[i]], values[i]
            for j in range(len(spare)):
                target[j] = source[j]
            done[i], i = True, order[i]


@compiled
def add_offsets(
    codes: Codes, factors: Array, labels: Array, centres: Array, places: Array, sums: Array
) -> None:
    """Add each row's factor * (row - centre), rounded, to the int32 `sums` at its place."""
    point = np.empty(centres.shape[1], np.float32)
    for i in range(len(labels)):
        decode(codes, i, point)
        centre, out = centres[labels[i]], sums[places[i]]
        for j in range(len(point)):
            out[j] += np.int32(np.rint(factors[i] * (point[j] - centre[j])))
