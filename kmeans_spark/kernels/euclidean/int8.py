"""Lower bounds on a tile's scores from 8-bit rows and centres, at a fraction of the arithmetic.

With z = z' + e and c = c' + f, where z' and c' are the rounded vectors,
|z.c - z'.c'| <= |e| |c'| + |z| |f|. The rounding errors |e| and |f| are measured, not assumed, so
the bound holds for any data. It rules out all but a few centres, which are then measured exactly.

AVX2 multiplies bytes twice as fast if it may add the products in 16 bits. There the columns are
taken in runs, and both vectors are scaled so that, by Cauchy-Schwarz, no run's sum can overflow.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, inlined
from ..simd import (
    HALF_SUMS,
    TILE,
    dot_bytes,
    lanes,
    larger,
    load,
    multiply_add,
    smaller,
    splat,
    store,
)
from . import gemm
from .gemm import PANEL, Scratch

MAX_WIDTH = 65_536  # wider dot products could overflow int32
_ZERO = 1 << (simd.UNSIGNED_BITS - 1)  # the unsigned byte that stands for a row's 0
# Adding this in float32 rounds to an integer, and leaves that plus _ZERO in the low byte.
_MAGIC = 3 * 2.0**22 + _ZERO
_RUN = 16 if HALF_SUMS else MAX_WIDTH // 4  # words, of four columns
# The largest norms of the 32 columns that meet in one 16-bit sum. Rounding adds at most
# sqrt(32) / 2 to each, and (147 + 2.9) (215 + 2.9) < 2^15.
_ROW_NORM, _CENTRE_NORM = 147, 215


class Int8Centres(NamedTuple):
    """The scan's factors as signed bytes, four to a word; empty when the filter is off."""

    # (panels, words + runs, PANEL) int32, in the order of use. Each run begins with the sums that
    # cancel the _ZERO added to the rows.
    words: Array
    steps: Array  # (k padded,) float32: what 1 stands for in each centre
    worst: Array  # (2,) float32: the largest |c'| and |f|, in steps
    tile: Array  # (words, TILE) int32: working space for the rows, as unsigned bytes
    dots: Array  # (2 PANEL, TILE) int32: zeros, and then a panel's products so far


def quantise(factors: Array) -> Int8Centres:
    k, width = len(factors), simd.round_up(factors.shape[1], simd.STEP) // 4
    words = np.zeros((k // PANEL, width - (-width // _RUN), PANEL), np.int32)
    steps, worst = np.zeros(k, np.float32), np.zeros(2, np.float32)
    if k:
        _round_centres(factors, words, steps, worst)
    space = (simd.aligned(count, TILE, np.int32) for count in (width, 2 * PANEL))
    return Int8Centres(words, steps, worst, *space)


@compiled
def _round_centres(factors: Array, words: Array, steps: Array, worst: Array) -> None:
    d = factors.shape[1]
    for c in range(len(factors)):
        steps[c] = _step(factors[c])
        shrink, size, error, at = 1 / np.float64(steps[c]), 0.0, 0.0, 0
        for first in range(0, d, 4 * _RUN):
            low, high = 0, 0
            for j in range(first, min(first + 4 * _RUN, d)):
                value = factors[c, j] * shrink
                whole = int(np.rint(value))
                size, error = size + whole * whole, error + (value - whole) ** 2
                low, high = (low, high - _ZERO * whole) if j & 2 else (low - _ZERO * whole, high)
                words[c // PANEL, at + 1 + (j - first) // 4, c % PANEL] |= whole % 256 << j % 4 * 8
            words[c // PANEL, at, c % PANEL] = high << 16 | low % 65536 if HALF_SUMS else low + high
            at += _RUN + 1
        # The margins cover float32's rounding in the rows' norms and in the scores.
        worst[0] = max(worst[0], 1.01 * np.sqrt(size))
        worst[1] = max(worst[1], 1.01 * np.sqrt(error))


@inlined
def _step(factors: Array) -> float:
    """The finest step at which a centre fits bytes, and its runs fit _CENTRE_NORM."""
    step = 1e-30
    for first in range(0, len(factors), 4 * _RUN):
        low, high = 0.0, 0.0
        for j in range(first, min(first + 4 * _RUN, len(factors))):
            value = np.float64(factors[j])
            step = max(step, abs(value) * (1 / 127))
            low, high = (low, high + value * value) if j & 2 else (low + value * value, high)
        step = max(step, HALF_SUMS * np.sqrt(max(low, high)) / _CENTRE_NORM)
    return step


NO_INT8 = quantise(np.empty((0, 4), np.float32))


@inlined
def _round_tile(int8: Int8Centres, scratch: Scratch) -> tuple[Any, Any]:
    """Write the tile as bytes; return each row's step and rounding error."""
    largest, heaviest, words = lanes(1e-30), lanes(0), len(int8.tile)
    for first in range(0, words, _RUN):
        low, high = lanes(0), lanes(0)
        for word in range(first, min(first + _RUN, words)):
            a, b, c, d = _columns(scratch, word)
            top, bottom = larger(larger(a, b), larger(c, d)), smaller(smaller(a, b), smaller(c, d))
            largest = larger(larger(top, lanes(0) - bottom), largest)
            low, high = low + multiply_add(a, a, b * b), high + multiply_add(c, c, d * d)
        heaviest = larger(larger(low, high), heaviest)
    step = largest * lanes(1 / (_ZERO - 1))
    if HALF_SUMS:  # TINY covers squares that underflowed.
        step = larger(simd.root(heaviest + lanes(gemm.TINY)) * lanes(1 / _ROW_NORM), step)
    shrink, squares = lanes(1) / step, lanes(0)
    for word in range(words):
        packed, errors = splat(np.int32(0), TILE), lanes(0)
        for z in _columns(scratch, word):
            shifted = multiply_add(z, shrink, lanes(_MAGIC))
            error = multiply_add(lanes(_MAGIC) - shifted, step, z)
            packed, errors = simd.push_byte(packed, shifted), multiply_add(error, error, errors)
        store(int8.tile, word * TILE, packed)
        squares = squares + errors
    return step, simd.root(squares)


@inlined
def _columns(scratch: Scratch, word: int) -> tuple[Any, Any, Any, Any]:
    tile, at = scratch.tile, 4 * word * TILE
    a, b = load(tile, at, TILE), load(tile, at + TILE, TILE)
    return a, b, load(tile, at + 2 * TILE, TILE), load(tile, at + 3 * TILE, TILE)


@inlined
def _add_word(sums: Any, z: Any, words: Array, at: int) -> Any:
    return (
        dot_bytes(z, simd.repeated(words, at), sums[0]),
        dot_bytes(z, simd.repeated(words, at + 1), sums[1]),
        dot_bytes(z, simd.repeated(words, at + 2), sums[2]),
        dot_bytes(z, simd.repeated(words, at + 3), sums[3]),
        dot_bytes(z, simd.repeated(words, at + 4), sums[4]),
        dot_bytes(z, simd.repeated(words, at + 5), sums[5]),
    )


@inlined
def _multiply_run(int8: Int8Centres, at: int, first: int, count: int) -> Any:
    """A panel's products up to the end of a run, which is `count` words from the tile's `first`."""
    words, tile, one = int8.words, int8.tile, simd.repeated
    a, b, c = one(words, at), one(words, at + 1), one(words, at + 2)
    sums = (a, b, c, one(words, at + 3), one(words, at + 4), one(words, at + 5))
    column, end = first * TILE, (first + count) * TILE
    while True:
        sums = _add_word(sums, load(tile, column, TILE), words, at + PANEL)
        sums = _add_word(sums, load(tile, column + TILE, TILE), words, at + 2 * PANEL)
        at, column = at + 2 * PANEL, column + 2 * TILE
        if column == end:
            return sums


@inlined
def _total(int8: Int8Centres, sums: Any, c: int, first: int) -> Any:
    """One centre's product so far, after the run that began at word `first`."""
    earlier = load(int8.dots, ((first > 0) * PANEL + c) * TILE, TILE)
    return simd.add_words(simd.joined(sums[c]), earlier)


@inlined
def _lower_bound(int8: Int8Centres, sums: Any, c: int, norms: Array, at: int, row: Any) -> Any:
    step, slack, last = row
    in_steps = multiply_add(simd.to_float(_total(int8, sums, c, last)), step, slack)
    return multiply_add(in_steps, simd.repeated(int8.steps, at + c), simd.repeated(norms, at + c))


@compiled
def multiply_int8(
    int8: Int8Centres, norms: Array, count: int, scratch: Scratch, pooled: bool
) -> None:
    """As `multiply`, but scores are lower bounds: the best is at most `found[ERROR]` too low."""
    (step, error), worst, width = _round_tile(int8, scratch), int8.worst, len(int8.tile)
    size = simd.root(load(scratch.found, gemm.NORM * TILE, TILE) + lanes(gemm.TINY))
    slack = error * lanes(worst[0]) + size * lanes(worst[1])  # in steps of the centre
    gemm.start_search(scratch, lanes(np.inf) if pooled else slack + slack)
    last, at = (width - 1) // _RUN * _RUN, 0
    row = (step, lanes(0) - slack, last)
    for panel in range(0, count, PANEL):
        for first in range(0, last, _RUN):
            sums = _multiply_run(int8, at, first, _RUN)
            for c in range(PANEL):
                store(int8.dots, (PANEL + c) * TILE, _total(int8, sums, c, first))
            at += (_RUN + 1) * PANEL
        sums = _multiply_run(int8, at, last, width - last)
        at += (width - last + 1) * PANEL
        scores = (
            _lower_bound(int8, sums, 0, norms, panel, row),
            _lower_bound(int8, sums, 1, norms, panel, row),
            _lower_bound(int8, sums, 2, norms, panel, row),
            _lower_bound(int8, sums, 3, norms, panel, row),
            _lower_bound(int8, sums, 4, norms, panel, row),
            _lower_bound(int8, sums, 5, norms, panel, row),
        )
        if pooled:
            gemm.pool_panel(scratch, panel, scores)
        else:
            gemm.keep_panel(scratch, panel, scores)
    for lane in range(TILE):
        scratch.found[gemm.ERROR, lane] *= int8.steps[np.uint32(scratch.found[gemm.PLACE, lane])]
