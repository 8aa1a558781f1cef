"""Bounded samples that depend on the rows' keys, never on their order or partitioning."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..distances.family import Family
from ..kernels.hashing import combine, grouped, row_hashes
from ..rows import Array, Block, Matrix, Rows, unit_weights
from .repeats import Totals, distinct, summed, totals

S = TypeVar("S")
SAMPLE_BYTES = 128 << 20


@dataclass(frozen=True)
class Picked:
    """Rows in order of rising score, with the copies of each merged."""

    block: Block
    scores: Array
    drawn_at: Array  # the weight behind each score: a heavy row's total, or else one copy's
    identities: Array  # equal for copies

    def __len__(self) -> int:
        return len(self.scores)


def _at_most_nth(scores: Array, n: int) -> Array:
    """The positions of the n lowest finite scores, and of any that equal the last of them."""
    nth = np.partition(scores, n - 1)[n - 1] if len(scores) > n else np.inf
    return np.flatnonzero(scores <= min(nth, np.finfo(np.float64).max))


def _best(found: Picked, size: int) -> Picked:
    block, scores = found.block, found.scores
    for wanted in (size, len(scores)):  # All rows are grouped only if copies took up places.
        chosen = _at_most_nth(scores, wanted)
        # Copies whose total is unknown score by their own weights, so unequal ones stay apart.
        # Without the factor, a weight would hash as the row's first value does, and could swap.
        first, which = grouped(combine(3 * found.identities[chosen], found.drawn_at[chosen]))
        if len(first) >= size or len(chosen) < size:
            break
    groups = _at_most_nth(scores[chosen[first]], size)
    groups = groups[np.argsort(scores[chosen[first[groups]]])]
    if (np.diff(scores[at := chosen[first[groups]]]) == 0).any():
        groups = groups[np.lexsort((found.identities[at], scores[at]))]
    at = chosen[first[groups[:size]]]
    best = block[at]
    if len(first) < len(chosen):
        best.weights, best.copies = (total[groups[:size]] for total in summed(block, chosen, which))
    return Picked(best, scores[at], found.drawn_at[at], found.identities[at])


def _pick(block: Block, shared: tuple[Any, Any, int, Totals | None]) -> Picked:
    score, argument, size, heavy = shared
    seen = heavy.weighted(block) if heavy else replace(block, weights=unit_weights(len(block)))
    with np.errstate(divide="ignore", over="ignore"):
        scores = score(seen, argument)
    identities = block.keys if heavy else row_hashes(block.rows)
    return _best(Picked(block, scores, seen.weights, identities), size)


def _merge(left: Picked, right: Picked, size: int) -> Picked:
    names = ("scores", "drawn_at", "identities")
    parts = (np.append(getattr(left, name), getattr(right, name)) for name in names)
    return _best(Picked(Block.join([left.block, right.block]), *parts), size)


def lowest(
    rows: Rows, score: Callable[[Block, S], Array], shared: S, size: int, by_value: bool = False
) -> Picked:
    """The `size` different rows of lowest score, in one pass. An infinite score is never picked.

    `score` sees equal rows at their summed weight. With `by_value` it must not use weights, and
    rows count as equal if they have become so through scaling or normalising.
    """
    row_bytes = rows.info.nbytes // rows.info.count + 32
    task = (score, shared, size, None if by_value else totals(rows))
    return rows.aggregate(_pick, task, partial(_merge, size=size), size * row_bytes)


def _by_weight(block: Block, seed: Any) -> Array:
    return block.uniform(seed) / block.weights


def race(block: Block, seed: Any) -> Array:
    """Exponential times at the weights' rates: the lowest are a draw without replacement."""
    return -np.log(block.uniform(seed)) / block.weights


def draw(rows: Rows, size: int, seed: Any) -> Block:
    """Different rows, drawn in proportion to their weights."""
    return lowest(rows, race, seed, size).block


def capacity(rows: Rows, wanted: int) -> int:
    """How many of the wanted rows the driver may hold."""
    return min(wanted, max(16, SAMPLE_BYTES * rows.info.count // rows.info.nbytes))


def priority_sample(
    rows: Rows, score: Callable[[Block, S], Array], shared: S, size: int, seed: Any
) -> Block:
    """Priority sampling (Duffield, Lund and Thorup 2007), where score = uniform / importance.

    Dividing weights by the chance of inclusion makes every weighted sum unbiased. The rows come in
    the order of their keys.
    """
    picked = lowest(rows, score, shared, size + 1)
    if len(picked) <= size:
        return distinct(picked.block)
    block = picked.block[:size]
    chance = np.minimum(1, picked.scores[size] * block.uniform(seed) / picked.scores[:size])
    return distinct(replace(block, weights=block.weights / chance))


def prioritised(uniform: Array, importance: Array, size: int) -> tuple[Array, Array]:
    """A priority sample of rows at hand: their positions, in order, and each one's chance."""
    scores = uniform / importance
    cut = np.partition(scores, size)[size] if size < len(scores) else np.inf
    kept = np.flatnonzero(scores < cut)
    return kept, np.minimum(1, cut * importance[kept])


def sample(rows: Rows, size: int, seed: Any) -> Block:
    """At most `size` different rows, reweighted to stand for all. Fewer come whole."""
    return priority_sample(rows, _by_weight, seed, capacity(rows, size), seed)


def typical(rows: Rows, size: int, seed: Any, weighted: bool) -> Matrix:
    """At most `size` rows that all count alike, so a common row comes several times.

    If the rows are `weighted`, their weights are ignored.
    """
    block = sample(_Unweighted(rows) if weighted else rows, size, seed)
    # Systematic resampling: one row at each of some evenly spaced points of the summed weights.
    size, ends = min(size, rows.info.count), np.cumsum(block.weights)
    return block.rows[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]


class _Unweighted(Rows):
    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def run(self, work: Callable[[Block], S], merge: Callable[[S, S], S], result_bytes: int) -> S:
        return self._rows.run(
            lambda block: work(replace(block, weights=unit_weights(len(block)))),
            merge,
            result_bytes,
        )

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> Rows:
        return _Unweighted(self._rows.derive(fn, shared))


def _by_importance(block: Block, shared: tuple[Any, Family, Array, Array, float]) -> Array:
    seed, family, centres, base, per_cost = shared
    labels, costs = family.nearest(block, centres)
    return block.uniform(seed) / (block.weights * (base[labels] + per_cost * np.abs(costs)))


def coreset(rows: Rows, family: Family, rough: Array, pilot: Block, size: int, seed: Any) -> Block:
    """A weighted sample that favours rows far from the `rough` centres, and small clusters.

    This is sensitivity sampling (Bachem, Lucic and Krause 2018), with the totals estimated on a
    `pilot` sample. A far group that the pilot missed is costly, and so is kept.
    """
    tally = family.gather(pilot, rough, {})[0]
    weight = tally.weights.sum()
    base = 1 / weight + 0.5 / (len(rough) * np.maximum(tally.weights, weight / len(pilot)))
    per_cost = 1 / tally.cost if tally.cost > 1e-200 else 1e100
    shared = (seed, family, rough, base, per_cost)
    return priority_sample(rows, _by_importance, shared, capacity(rows, size), seed)


def _whole(block: Block, _: None) -> list[Block]:
    return [block[:]]


def collect(rows: Rows) -> Block:
    """All of a small table, in an order that depends only on its content."""
    block = Block.join(rows.aggregate(_whole, None))
    return block[np.lexsort((block.weights, block.keys))]
