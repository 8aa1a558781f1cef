"""Which rows train: a sample by their keys, which comes to the driver as codes, or as batches."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...kernels.euclidean.codes import RUN, Codes, Frame
from ...kernels.euclidean.sums import row_costs
from ...kernels.hashing import grouped
from ...kernels.simd import round_up
from ...rows import Array, Block, Rows, salt, steady
from ..progress import announce
from ..repeats import Totals, totals
from ..sampling import SAMPLE_BYTES, prioritised

# The driver holds this much, or so many rows for each centre if that is more.
HELD_BYTES, _LEAST_HELD = 512 << 20, 16
_ROW_BYTES = 100  # of the search's state, beside a row's codes
_FAR = 4.0  # A row at this squared length in the frame is twice as likely to be drawn.
_SHIFT = 46  # The bits of a float64 above these tell its size to within a 64th.


def capacity(k: int, width: int, per_centre: int) -> int:
    """How many rows the driver takes."""
    return min(
        per_centre * k, max(HELD_BYTES // (round_up(width, RUN) + _ROW_BYTES), _LEAST_HELD * k)
    )


@dataclass(frozen=True)
class Draw:
    """Each row with a chance of `rate` times its importance, and reweighted to stand for the rest.

    Importance is weight. Given a frame it also grows with the distance from the origin, as in a
    lightweight coreset (Bachem, Lucic and Krause 2018), so that a small far group is not missed.
    """

    seed: Any
    heavy: Totals
    frame: Frame | None = None
    rate: float = np.inf

    @staticmethod
    def of(rows: Rows, size: int, seed: Any, frame: Frame | None = None) -> Draw:
        """Of just under `size` different rows; or of all, if there are no more."""
        draw = Draw(seed, totals(rows), frame)
        if draw.heavy.distinct <= size:
            return draw
        bins, counts = rows.aggregate(_histogram, draw, _add_histograms)
        over = bins[np.searchsorted(np.cumsum(counts), size + 0.5)]
        return replace(draw, rate=float((over << _SHIFT).reshape(1).view(np.float64)[0]))

    def importance(self, block: Block) -> Array:
        weights = steady(self.heavy.weighted(block).weights)
        if self.frame is None:
            return weights
        far = row_costs(block.rows, np.zeros(len(block), np.int32), self.frame.origin[None])
        return weights * (1 + far / (_FAR * self.frame.unit**2))

    def part(self, block: Block, number: int, parts: int) -> tuple[Array, Array]:
        """The positions and weights of the block's drawn rows, in one of some equal parts."""
        chosen = (block.uniform((self.seed, "part")) * parts).astype(np.int64) == number
        weights = block.weights
        if self.rate < np.inf:
            chances = np.minimum(1, self.rate * self.importance(block))
            chosen &= block.uniform(self.seed) < chances
            weights = weights / chances
        return np.flatnonzero(chosen), weights[chosen]


def _histogram(block: Block, draw: Draw) -> tuple[Array, Array]:
    """Rows by the rate at which they are first drawn. A row's copies count as one in all."""
    rates = block.uniform(draw.seed) / draw.importance(block)
    return _binned(
        rates.view(np.int64) >> _SHIFT, block.weights / draw.heavy.weighted(block).weights
    )


def _add_histograms(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    return _binned(*map(np.append, left, right))


def _binned(bins: Array, counts: Array) -> tuple[Array, Array]:
    bins, which = np.unique(bins, return_inverse=True)
    return bins, np.bincount(which, counts)


@dataclass(frozen=True)
class _Parcel:
    """Different rows. Their codes stay in pieces, so that adding two parcels copies few."""

    keys: Array
    weights: Array
    pieces: tuple[Codes, ...]

    def __add__(self, other: _Parcel) -> _Parcel:
        keys = np.append(self.keys, other.keys)
        first, which = grouped(keys)
        pieces = other.pieces
        if len(first) < len(keys):
            pieces = (_joined(pieces).at(first[len(self.keys) :] - len(self.keys)),)
        weights = np.bincount(which, np.append(self.weights, other.weights), len(first))
        return _Parcel(keys[first], weights, self.pieces + pieces)


def _joined(pieces: tuple[Codes, ...]) -> Codes:
    return Codes(*map(np.concatenate, zip(*pieces, strict=True)))


def _pack(block: Block, shared: tuple[Draw, Frame, int, int]) -> _Parcel:
    draw, frame, number, parts = shared
    picked, weights = draw.part(block, number, parts)
    first, which = grouped(block.keys[picked])
    weights, picked = np.bincount(which, weights, len(first)), picked[first]
    return _Parcel(block.keys[picked], weights, (frame.encode(block.rows, picked),))


def collect(rows: Rows, frame: Frame, size: int, seed: Any) -> tuple[Codes, Array]:
    """At most `size` different rows and their weights, in an order that only their keys decide."""
    draw, width = Draw.of(rows, size, seed, frame), round_up(rows.info.width, RUN)
    size = min(size, draw.heavy.distinct)
    codes = Codes(np.empty((size, width), np.int8), np.empty(size, np.float32))
    weights, count, parts = np.empty(size), 0, -(-size * width // SAMPLE_BYTES)
    for number in range(parts):  # A job's results pass through the driver's JVM.
        announce("sampling", number / parts)
        parcel = rows.aggregate(_pack, (draw, frame, number, parts))
        places = np.empty(len(parcel.keys), np.int64)
        places[np.argsort(parcel.keys)] = count + np.arange(len(places))
        weights[places], count = steady(parcel.weights), count + len(places)
        for piece in parcel.pieces:
            here, places = np.split(places, [len(piece.steps)])
            codes.values[here], codes.steps[here] = piece
    return codes.at(slice(count)), weights[:count]


def thinned(codes: Codes, weights: Array, size: int, seed: Any) -> tuple[Codes, Array]:
    """A priority sample of fewer rows. It too favours far ones, whose steps are long."""
    far = np.square(codes.steps, dtype=np.float64)
    importance = weights * (1 + far / (_FAR * np.median(far)))
    uniform = np.random.default_rng(salt(seed)).random(len(weights))
    kept, chances = prioritised(uniform, importance, size)
    return codes.at(kept), weights[kept] / chances
