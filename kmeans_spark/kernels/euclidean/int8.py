"""Lower bounds on a tile's scores from 8-bit rows and centres, at a fraction of the arithmetic.

With z = z' + e and c = c' + f, where z' and c' are the rounded vectors,
|z.c - z'.c'| <= |e| |c'| + |z| |f|. The rounding errors |e| and |f| are measured, not assumed, so
the bound holds for any data. It rules out all but a few centres, which are then measured exactly.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, inlined
from ..simd import TILE, dot_bytes, lanes, larger, load, multiply_add, splat, store
from . import gemm
from .gemm import PANEL, Scratch

MAX_WIDTH = 65_536  # wider dot products could overflow int32
_ZERO = 1 << (simd.UNSIGNED_BITS - 1)  # the unsigned byte that stands for a row's 0
# Adding this in float32 rounds to an integer, and leaves that plus _ZERO in the low byte.
_MAGIC = 3 * 2.0**22 + _ZERO


class Int8Centres(NamedTuple):
    """The scan's factors as signed bytes, four to an int32; empty when the filter is off."""

    words: Array  # (k padded, d / 4) int32
    start: Array  # (k padded,) int32: cancels the _ZERO added to the rows
    sizes: Array  # (k padded, 3) float32: the step, |c'| and |f|
    worst: Array  # (3,) float32: the largest of each
    tile: Array  # (d / 4, TILE) int32: working space for the rows, as unsigned bytes


def quantise(factors: Array) -> Int8Centres:
    k, d = factors.shape
    steps = np.abs(factors).max(axis=1, initial=1e-30) / np.float32(127)
    rounded = np.rint(factors / steps[:, None])
    whole = np.zeros((k, simd.round_up(d, 4)), np.int8)
    whole[:, :d] = rounded
    errors = factors / steps[:, None] - rounded
    # The margins cover float32's rounding in these norms and in the rows'.
    size, error = (np.sqrt(np.einsum("ij,ij->i", part, part)) * 1.01 for part in (rounded, errors))
    sizes = np.column_stack([steps, steps * size, steps * error]).astype(np.float32)
    start = (-_ZERO * rounded.sum(axis=1)).astype(np.int32)
    tile = simd.aligned(whole.shape[1] // 4, TILE, np.int32)
    return Int8Centres(whole.view(np.int32), start, sizes, sizes.max(axis=0, initial=0), tile)


NO_INT8 = quantise(np.empty((0, 4), np.float32))


@inlined
def _round_tile(int8: Int8Centres, scratch: Scratch) -> tuple[Any, Any]:
    """Write the tile as bytes; return each row's step and rounding error."""
    largest, squares = lanes(1e-30), lanes(0)
    for j in range(4 * len(int8.tile)):
        z = load(scratch.tile, j * TILE, TILE)
        largest = larger(larger(z, lanes(0) - z), largest)
    step, shrink = largest * lanes(1 / (_ZERO - 1)), lanes(_ZERO - 1) / largest
    for word in range(len(int8.tile)):
        packed = splat(np.int32(0), TILE)
        for j in range(4 * word, 4 * word + 4):
            z = load(scratch.tile, j * TILE, TILE)
            shifted = multiply_add(z, shrink, lanes(_MAGIC))
            error = z - (shifted - lanes(_MAGIC)) * step
            packed, squares = simd.push_byte(packed, shifted), multiply_add(error, error, squares)
        store(int8.tile, word * TILE, packed)
    return step, simd.root(squares)


@inlined
def _lower_bound(dots: Any, at: Any, norms: Array, sizes: Array, row: Any) -> Any:
    step, error, size = row
    score = multiply_add(simd.to_float(dots) * step, lanes(sizes[at, 0]), lanes(norms[at]))
    return multiply_add(
        size, lanes(-sizes[at, 2]), multiply_add(error, lanes(-sizes[at, 1]), score)
    )


@compiled
def multiply_int8(
    int8: Int8Centres, norms: Array, count: int, scratch: Scratch, pooled: bool
) -> None:
    """As `multiply`, but each score is a lower bound, at most `found[ERROR]` too low."""
    words, start, sizes, worst, tile = int8
    step, error = _round_tile(int8, scratch)
    row = (step, error, simd.root(load(scratch.found, gemm.NORM * TILE, TILE)))
    gemm.start_search(scratch, error * lanes(2 * worst[1]) + row[2] * lanes(2 * worst[2]))
    for first in range(0, count, PANEL):
        at = np.uint32(first)
        s0, s1 = splat(start[at], TILE), splat(start[at + 1], TILE)
        s2, s3 = splat(start[at + 2], TILE), splat(start[at + 3], TILE)
        s4, s5 = splat(start[at + 4], TILE), splat(start[at + 5], TILE)
        for j in range(len(tile)):
            z = load(tile, j * TILE, TILE)
            s0 = dot_bytes(z, splat(words[at, j], TILE), s0)
            s1 = dot_bytes(z, splat(words[at + 1, j], TILE), s1)
            s2 = dot_bytes(z, splat(words[at + 2, j], TILE), s2)
            s3 = dot_bytes(z, splat(words[at + 3, j], TILE), s3)
            s4 = dot_bytes(z, splat(words[at + 4, j], TILE), s4)
            s5 = dot_bytes(z, splat(words[at + 5, j], TILE), s5)
        scores = (
            _lower_bound(s0, at, norms, sizes, row),
            _lower_bound(s1, at + 1, norms, sizes, row),
            _lower_bound(s2, at + 2, norms, sizes, row),
            _lower_bound(s3, at + 3, norms, sizes, row),
            _lower_bound(s4, at + 4, norms, sizes, row),
            _lower_bound(s5, at + 5, norms, sizes, row),
        )
        if pooled:
            gemm.pool_panel(scratch, first, scores)
        else:
            gemm.keep_panel(scratch, first, scores)
