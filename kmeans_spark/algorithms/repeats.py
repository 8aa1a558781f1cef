"""Equal rows, which every random choice treats as one row with their summed weight.

Equal rows have one key wherever they are, so they share their random numbers. No block knows their
total weight, though, and a row that is most of the table must not be drawn as rarely as any other.
So the totals of the heavy keys are found first, by a summary of bounded size (Misra and Gries 1982;
merged as in Agarwal et al. 2012).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from ..kernels.hashing import combine, grouped
from ..rows import Array, Block, Rows

COUNTERS = 1 << 17  # A table with no more distinct rows than this has every total counted.


@dataclass(frozen=True)
class Totals:
    """The summed weight of some keys."""

    keys: Array
    weights: Array
    distinct: int  # rows in the table: exact up to COUNTERS, and beyond that all rows

    def places(self, keys: Array) -> Array:
        """Each key's position here; past the end for a key that is not listed."""
        return grouped(np.concatenate([self.keys, keys]))[1][len(self.keys) :]

    def weighted(self, block: Block) -> Block:
        """The block with each listed row at the weight of all its copies, for drawing from."""
        if not len(self.keys):
            return block
        places = self.places(block.keys)
        totals = self.weights.take(places, mode="clip")
        return replace(block, weights=np.where(places < len(self.keys), totals, block.weights))


_found: WeakKeyDictionary[Rows, Totals] = WeakKeyDictionary()


def totals(rows: Rows) -> Totals:
    """Of all keys if there are at most COUNTERS; else of those above 2 / COUNTERS of all weight.

    Which keys those are depends on the table alone, not on its blocks. It takes one pass over the
    keys, or two if there are both very many and heavy ones, and is done once for a set of rows.
    """
    if rows not in _found:
        _found[rows] = _count(rows)
    return _found[rows]


def _count(rows: Rows) -> Totals:
    info = rows.info
    summary = rows.aggregate(_Summary.of, None, result_bytes=16 * COUNTERS)
    keys, weights = summary.keys, summary.weights
    if not summary.undercount:
        listed = len(keys) if len(keys) < info.count else 0  # No row is repeated: none is needed.
        return Totals(keys[:listed], weights[:listed], len(keys))
    least = 2 * info.weight / COUNTERS  # The undercount is below half of this.
    maybe = weights + summary.undercount > least
    found = Totals(keys[maybe], weights[maybe], info.count)
    exact = rows.aggregate(_recount, found) if maybe.any() else found.weights
    return Totals(found.keys[exact > least], exact[exact > least], info.count)


def _recount(block: Block, found: Totals) -> Array:
    return np.bincount(found.places(block.keys), block.weights, len(found.keys))[: len(found.keys)]


@dataclass(frozen=True)
class _Summary:
    """At most COUNTERS keys. Any key's weight here, or 0, is at most `undercount` too low."""

    keys: Array
    weights: Array
    undercount: float

    @staticmethod
    def of(block: Block, _: None) -> _Summary:
        return _Summary(block.keys, block.weights, 0.0).pruned()

    def __add__(self, other: _Summary) -> _Summary:
        keys, weights = np.append(self.keys, other.keys), np.append(self.weights, other.weights)
        return _Summary(keys, weights, self.undercount + other.undercount).pruned()

    def pruned(self) -> _Summary:
        first, which = grouped(self.keys)
        weights = np.bincount(which, self.weights, len(first))
        cut = np.partition(weights, -COUNTERS - 1)[-COUNTERS - 1] if len(first) > COUNTERS else 0.0
        kept = weights > cut
        return _Summary(self.keys[first[kept]], weights[kept] - cut, self.undercount + float(cut))


def summed(block: Block, at: Array | slice, groups: Array) -> tuple[Array, Array]:
    """The weight and the number of copies in each of the groups that the rows `at` fall into."""
    copies = np.bincount(groups, None if block.copies is None else block.copies[at])
    return np.bincount(groups, block.weights[at]), copies.astype(np.int64)


def merged(block: Block, identities: Array) -> Block:
    """One row for each identity, with the summed weight."""
    first, which = grouped(identities)
    if len(first) == len(block):
        return block
    weights, copies = summed(block, slice(None), which)
    return replace(block[first], weights=weights, copies=copies)


def distinct(block: Block) -> Block:
    """Each row once, in the order of the keys."""
    block = merged(block, block.keys)
    return block[np.argsort(block.keys)]


def repeated(block: Block, most: int) -> Block:
    """Merged rows as separate ones again, about `most` in all, for statistics that count rows."""
    if block.copies is None:
        return block
    times = np.maximum(1, block.copies * min(1, most / block.copies.sum())).astype(np.int64)
    source = np.repeat(np.arange(len(block)), times)
    ranks = np.arange(len(source)) - np.repeat(np.cumsum(times) - times, times)
    keys = np.where(ranks > 0, combine(block.keys[source], ranks), block.keys[source])
    return replace(block[source], weights=(block.weights / times)[source], keys=keys, copies=None)
