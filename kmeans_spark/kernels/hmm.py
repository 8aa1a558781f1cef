"""The scaled forward and backward recursions (Rabiner 1989), one sequence to a vector lane.

Sequences are the rows of a CSR matrix whose stored values are symbol codes from 1. Code 0 pads a
short sequence to the length of its neighbours: every state emits it with probability 1. Time is
cut into chunks, and the backward pass recomputes each chunk from the distribution at its start,
so scratch memory hardly grows with length.
"""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .jit import Array, compiled, frozen, inlined
from .simd import aligned, load, multiply_add, splat, store, total, where_less

LANES = 16
_CHUNK_CELLS = 2048  # steps times states
_TINY = 2.0**-500  # a running product is rescaled below this, so no probability may be as small


class Models(NamedTuple):
    """Hidden Markov models, or expected counts in their shape."""

    start: Array  # (k, states)
    transitions: Array  # (k, states, states)
    emissions: Array  # (k, codes, states)


class _Lanes(NamedTuple):
    """Scratch. The last axis of each array is the lane."""

    codes: Array  # (steps,)
    emitted: Array  # (steps * states,) the probability of each step's symbol
    alpha: Array  # (steps * states,) forward probabilities before scaling, and later posteriors
    sums: Array  # (steps,) their totals: the probability of each symbol, given those before it
    ahead: Array  # (states,) the distribution of the next state
    behind: Array  # (2 * states,) scaled backward probabilities times emission, for two steps
    pairs: Array  # (states * states,) expected transitions, before multiplying by their chance
    lengths: Array
    weights: Array
    product: Array  # (2,) the likelihood so far, and how often it was rescaled


def _lanes(states: int) -> _Lanes:
    steps = max(32, _CHUNK_CELLS // states)
    sizes = (steps * states, steps * states, steps, states, 2 * states, states**2, 1, 1, 2)
    space, edges = aligned(sum(sizes), LANES, np.float64), accumulate(sizes, initial=0)
    parts = (space[first:end] for first, end in pairwise(edges))
    return _Lanes(np.zeros((steps, LANES), np.uint32), *parts)


def _sorted(offsets: Array, labels: Array | int = 0) -> tuple[Array, Array, Array]:
    """The order by label and then by falling length, and the starts and lengths in that order."""
    offsets = offsets.astype(np.int64)
    lengths = np.diff(offsets)
    order = np.argsort(labels * (lengths.max() + 1) - lengths, kind="stable")
    return order, offsets[order], lengths[order]


def log_likelihoods(rows: Any, part: slice, models: Models) -> Array:
    """Of a slice of the rows, under every model."""
    order, starts, lengths = _sorted(rows.indptr[part.start : part.stop + 1])
    found, table = np.empty((2, len(order), len(models.start)))
    _score(frozen(rows.data), starts, lengths, models, _lanes(models.start.shape[1]), found)
    table[order] = found
    return table


def expected_counts(
    rows: Any, weights: Array, labels: Array, models: Models
) -> tuple[Models, Array]:
    """Each model's Baum-Welch statistics from its rows, and each row's log-likelihood there."""
    order, starts, lengths = _sorted(rows.indptr, labels.astype(np.int64))
    k, states = models.start.shape
    lanes, counts = _lanes(states), Models(*(np.zeros(part.shape) for part in models))
    saved = np.empty((lengths.max() // len(lanes.codes) + 1, states, LANES))
    edges = np.searchsorted(labels[order], np.arange(k + 1))
    found, each = np.empty((2, len(order)))
    data, weights = frozen(rows.data), weights[order]
    for c, own in enumerate(map(slice, edges, edges[1:])):
        sequences = data, starts[own], lengths[own], weights[own], found[own]
        _expect(sequences, models, c, lanes, saved, counts)
    each[order] = found
    return counts, each


@compiled
def _score(
    data: Array, starts: Array, lengths: Array, models: Models, lanes: _Lanes, found: Array
) -> None:
    chunk = len(lanes.codes)
    for first in range(0, len(starts), LANES):
        longest = lengths[first]
        for c in range(len(models.start)):
            _begin(lengths, first, models, c, lanes)
            for time in range(0, longest, chunk):
                steps = min(chunk, longest - time)
                if c == 0 or longest > chunk:
                    _read(data, starts, first, time, steps, lanes)
                _forward(models, c, steps, lanes)
                _multiply(time, steps, lanes)
            for lane in range(min(LANES, len(starts) - first)):
                found[first + lane, c] = _logarithm(lanes, lane)


@compiled
def _expect(
    sequences: Any, models: Models, c: int, lanes: _Lanes, saved: Array, counts: Models
) -> None:
    """The counts of model c. `saved` keeps the state distribution at the start of each chunk."""
    data, starts, lengths, weights, found = sequences
    chunk, states = len(lanes.codes), len(lanes.ahead)
    for first in range(0, len(starts), LANES):
        longest, used = lengths[first], min(LANES, len(starts) - first)
        _begin(lengths, first, models, c, lanes)
        for lane in range(LANES):
            lanes.weights[0, lane] = weights[first + lane] if lane < used else 0.0
        for i in range(2 * states):
            store(lanes.behind, i * LANES, splat(1.0, LANES))
        chunks = (longest + chunk - 1) // chunk
        # Out through every chunk and back again; the last is still in the scratch at the turn.
        for visit in range(2 * chunks - 1):
            number = visit if visit < chunks else 2 * chunks - 2 - visit
            time = number * chunk
            steps = min(chunk, longest - time)
            for i in range(states):
                at = (number * states + i) * LANES
                if visit < chunks:
                    store(saved, at, load(lanes.ahead, i * LANES, LANES))
                else:
                    store(lanes.ahead, i * LANES, load(saved, at, LANES))
            _read(data, starts, first, time, steps, lanes)
            _forward(models, c, steps, lanes)
            if visit < chunks:
                _multiply(time, steps, lanes)
            if visit >= chunks - 1:
                _backward(models, c, time, steps, lanes)
                for t in range(steps):
                    for lane in range(used):
                        code = lanes.codes[t, lane]
                        for i in range(states):
                            posterior = lanes.alpha[np.uint64(t * states + i), lane]
                            counts.emissions[np.uint64(c), code, i] += posterior
        for lane in range(used):
            found[first + lane] = _logarithm(lanes, lane)
            for i in range(states):
                counts.start[c, i] += lanes.alpha[i, lane]
    for i in range(states):
        for j in range(states):
            at = (i * states + j) * LANES
            pairs = total(load(lanes.pairs, at, LANES))
            counts.transitions[c, i, j] = pairs * models.transitions[c, i, j]
            store(lanes.pairs, at, splat(0.0, LANES))


@inlined
def _begin(lengths: Array, first: int, models: Models, c: int, lanes: _Lanes) -> None:
    for lane in range(LANES):
        lanes.lengths[0, lane] = lengths[first + lane] if first + lane < len(lengths) else 0
        lanes.product[0, lane], lanes.product[1, lane] = 1.0, 0.0
    for i in range(len(lanes.ahead)):
        store(lanes.ahead, i * LANES, splat(models.start[c, i], LANES))


@inlined
def _read(data: Array, starts: Array, first: int, time: int, steps: int, lanes: _Lanes) -> None:
    for lane in range(LANES):
        left = max(0, min(steps, int(lanes.lengths[0, lane]) - time))
        start = starts[min(first + lane, len(starts) - 1)] + time
        for t in range(left):
            lanes.codes[t, lane] = np.int64(data[np.uint64(start + t)])
        for t in range(left, steps):
            lanes.codes[np.uint64(t), lane] = 0


@inlined
def _forward(models: Models, c: int, steps: int, lanes: _Lanes) -> None:
    states, model = len(lanes.ahead), np.uint64(c)
    for t in range(steps):
        for i in range(states):
            line = np.uint64(t * states + i)
            for lane in range(LANES):
                lanes.emitted[line, lane] = models.emissions[model, lanes.codes[t, lane], i]
    for t in range(steps):
        now, summed = t * states * LANES, splat(0.0, LANES)
        for i in range(states):
            at = now + i * LANES
            joint = load(lanes.ahead, i * LANES, LANES) * load(lanes.emitted, at, LANES)
            store(lanes.alpha, at, joint)
            summed = summed + joint
        store(lanes.sums, t * LANES, summed)
        scale = splat(1.0, LANES) / summed
        for j in range(states):
            reached = splat(0.0, LANES)
            for i in range(states):
                chance = splat(models.transitions[model, i, j], LANES)
                reached = multiply_add(load(lanes.alpha, now + i * LANES, LANES), chance, reached)
            store(lanes.ahead, j * LANES, reached * scale)


@inlined
def _multiply(time: int, steps: int, lanes: _Lanes) -> None:
    """Fold a chunk into the likelihood: kept as a rescaled product, to save logarithms."""
    one, tiny, lengths = splat(1.0, LANES), splat(_TINY, LANES), load(lanes.lengths, 0, LANES)
    product, rescaled = load(lanes.product, 0, LANES), load(lanes.product, LANES, LANES)
    for t in range(steps):
        now = splat(float(time + t), LANES)
        product = product * where_less(now, lengths, load(lanes.sums, t * LANES, LANES), one)
        rescaled = where_less(product, tiny, rescaled + one, rescaled)
        product = where_less(product, tiny, product * splat(1 / _TINY, LANES), product)
    store(lanes.product, 0, product)
    store(lanes.product, LANES, rescaled)


@inlined
def _logarithm(lanes: _Lanes, lane: int) -> float:
    return np.log(lanes.product[0, lane]) + lanes.product[1, lane] * np.log(_TINY)


@inlined
def _backward(models: Models, c: int, time: int, steps: int, lanes: _Lanes) -> None:
    """Add the chunk's transitions to `pairs`, and turn `alpha` into weighted posteriors."""
    states, model, zero = len(lanes.ahead), np.uint64(c), splat(0.0, LANES)
    lengths, weights = load(lanes.lengths, 0, LANES), load(lanes.weights, 0, LANES)
    for t in range(steps - 1, -1, -1):
        scale = splat(1.0, LANES) / load(lanes.sums, t * LANES, LANES)
        goes_on = where_less(splat(float(time + t + 1), LANES), lengths, weights, zero)
        mine, later = ((time + t) & 1) * states, ((time + t + 1) & 1) * states
        for i in range(states):
            at = (t * states + i) * LANES
            alpha, beta = load(lanes.alpha, at, LANES) * scale, zero
            leaving = alpha * goes_on
            for j in range(states):
                rest = load(lanes.behind, (later + j) * LANES, LANES)
                beta = multiply_add(splat(models.transitions[model, i, j], LANES), rest, beta)
                pair = (i * states + j) * LANES
                pairs = multiply_add(leaving, rest, load(lanes.pairs, pair, LANES))
                store(lanes.pairs, pair, pairs)
            store(lanes.alpha, at, alpha * beta * weights)
            store(lanes.behind, (mine + i) * LANES, load(lanes.emitted, at, LANES) * scale * beta)
