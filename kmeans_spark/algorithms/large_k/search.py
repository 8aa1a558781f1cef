"""The search on the driver's coded rows: Hartigan's moves, between cuts and removals of clusters.

Threads only read the clusters, or write what belongs to their own rows, so their number does not
change the result.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ...cores import pool, usable
from ...distances.index import Index
from ...kernels.euclidean import hartigan
from ...kernels.euclidean.codes import Codes, average, group, listed_costs, permute
from ...kernels.euclidean.hartigan import COUNT, SQUARES, WEIGHT, Clusters, Offers
from ...kernels.simd import aligned
from ...rows import Array, salt, slices
from .effort import Probing

LISTED = 6  # clusters that a row considers between two scans
_BATCHES = 8  # in a sweep. Rows of one batch choose their targets before any of them moves.
_TRIED = 2  # so many times as many clusters as are to be cut, the costliest, are tried
_PIECES = 4  # of the work, for each core
_AT_ONCE = 256  # means that are subtracted
# The scan's error is about 0.5% of a row's squared length, which begins to raise the cost where
# centres are nearer than the first share of that. The second share of the rows may be so placed.
_BLUR, _MOST_BLURRED = 0.02, 0.01


def _shared(work: Callable[[slice], Any], count: int, size: int | None = None) -> None:
    """Run `work` on slices of `count` items. This thread works too, as waking another is slow."""
    parts = iter(list(slices(count, size or -(-count // (_PIECES * usable())))))

    def drain() -> None:
        for part in parts:
            work(part)

    helpers = [pool().submit(drain) for _ in range(usable() - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


class Search:
    """A partition that improves in place. It takes the codes over, and puts them in `order`.

    `order` and `labels`, which is in that order, are all that is needed to go on from a scan.
    """

    def __init__(
        self,
        codes: Codes,
        weights: Array,
        sphere: float,
        order: Array,
        labels: Array,
        lists: Array | None = None,
    ) -> None:
        n, self.order = len(order), order
        permute(codes.values, order)
        codes = Codes(codes.values, codes.steps[order])
        lists = np.full((n, LISTED), -1, np.int32) if lists is None else lists
        self._ends = np.cumsum(np.bincount(np.arange(n) % _BATCHES)).tolist()
        self.offers = Offers(np.empty(n, np.int32), np.empty(n), np.empty(n, bool))
        empty = np.empty((0, 0), np.float32), np.empty((0, 3))
        self.clusters = Clusters(codes, weights[order], labels, lists, *empty, sphere)
        self._recount(int(max(labels.max(), lists.max())) + 1)

    @staticmethod
    def around(
        codes: Codes, weights: Array, sphere: float, centres: Codes, probing: Probing, seed: Any
    ) -> Search:
        """Each row with the nearest of the centres, and with its list made."""
        index = Index.of(centres, salt(seed)).tuned(codes, *probing)
        lists = np.empty((len(weights), LISTED), np.int32)
        _list(index, codes, lists)
        labels = lists[:, 0]
        # Within a batch, rows that want the same centres follow each other, and find them cached.
        order = np.lexsort((labels, index.cells[labels], np.arange(len(labels)) % _BATCHES))
        return Search(codes, weights, sphere, order, labels[order], lists[order])

    @property
    def k(self) -> int:
        return len(self.clusters.means)

    @property
    def cost(self) -> float:
        sizes = self.clusters.sizes
        return float(self._costs(sizes[:, WEIGHT], sizes[:, SQUARES]).sum())

    @property
    def explained(self) -> float:
        """The sum of squares between the clusters."""
        means, held = self.clusters.means, self.clusters.sizes[:, WEIGHT]
        mean = np.einsum("i,ij->j", held, means) / held.sum()
        squares = np.einsum("ij,ij->i", means, means, dtype=np.float64)
        return float((held * squares).sum() - held.sum() * np.square(mean).sum())

    def _lengths(self, weights: Array, squares: Array) -> Array:
        """For cosine, of the means of the unit rows; else ones."""
        return np.sqrt(np.maximum(1 - self.clusters.sphere * squares / weights, 1e-8))

    def _costs(self, weights: Array, squares: Array) -> Array:
        return 2 * squares / (1 + self._lengths(weights, squares))

    def _recount(self, k: int) -> None:
        """Compute the means afresh from labels below k. Empty clusters go, and the ids close up."""
        codes, weights, labels, lists = self.clusters[:4]
        members, starts = group(labels, k)
        used = np.diff(starts) > 0
        if not used.all():
            ids = np.append(np.where(used, np.cumsum(used) - 1, -1), -1).astype(np.int32)
            labels[:], lists[:], starts = ids[labels], ids[lists], np.unique(starts)
        k = len(starts) - 1
        means, sizes = aligned(k, codes.values.shape[1]), np.empty((k, 3))
        self.clusters = self.clusters._replace(means=means, sizes=sizes)

        def fill(part: slice) -> None:
            average(codes, weights, members, starts[part.start :], means[part], sizes[part])

        _shared(fill, k)

    def settle(self) -> None:
        """Clear the means of the rounding that moves have left in them."""
        self._recount(self.k)

    def scan(self, probing: Probing, seed: Any) -> None:
        """List the clusters that a row of the usual weight would be cheapest to add to."""
        codes, weights, _, lists, means, sizes, sphere = self.clusters
        held, lengths = sizes[:, WEIGHT], self._lengths(sizes[:, WEIGHT], sizes[:, SQUARES])
        slopes = held / (held + np.median(weights)) / lengths
        offsets = -np.square(1 - lengths) / lengths / (sphere or 1)
        index = Index.of(Codes.of(means), salt(seed), slopes, offsets)
        _list(index.tuned(codes, *probing), codes, lists)

    def is_blurred(self) -> bool:
        """Straight after a sweep: whether clusters are too close, so far out, for the codes."""
        _, weights, labels, _, means, sizes, _ = self.clusters
        far = np.einsum("ij,ij->i", means, means)[labels]
        gaps = self.offers.losses / weights + (sizes[:, SQUARES] / sizes[:, WEIGHT])[labels]
        blurred = np.maximum(gaps, self.cost / weights.sum()) < _BLUR * far
        return bool(blurred.mean() > _MOST_BLURRED)

    def sweep(self, heat: float = 0.0) -> int:
        """Let each row move once; return how many did. With `heat`, a move may lose a little."""
        return sum(self._batch(*ends, heat) for ends in pairwise([0, *self._ends]))

    def _batch(self, first: int, end: int, heat: float) -> int:
        def propose(part: slice) -> None:
            last = min(first + part.stop, end)
            hartigan.propose(self.clusters, first + part.start, last, heat, self.offers)

        _shared(propose, end - first)
        picked = first + np.flatnonzero(self.offers.wanted[first:end])
        return hartigan.move(self.clusters, picked, heat, self.offers.targets)

    def resize(self, k: int) -> None:
        """Straight after a sweep: go to k clusters, or as near as one step can."""
        if k != self.k:
            (self._shrink if k < self.k else self._grow)(k)

    def reach(self, k: int) -> None:
        """Straight after a sweep: go on until there are k clusters, or none can be cut."""
        before = 0
        while self.k not in (k, before):
            before = self.k
            self.resize(k)
            self.sweep()

    def _shrink(self, k: int) -> None:
        """Dissolve the clusters that are missed least.

        Light ones go a little sooner. That costs next to nothing, and evens the sizes, which an
        inverted file on the centres gains by.
        """
        codes, _, labels, lists, means, _, _ = self.clusters
        heirs, losses = self._heirs(), np.bincount(labels, self.offers.losses, self.k)
        merging = self._merging(heirs)
        bias = np.sqrt(np.sqrt(self.clusters.sizes[:, WEIGHT]))  # Roots round alike everywhere.
        gone = weakest(np.minimum(losses, merging) * bias, heirs, self.k - k)
        orphans = np.flatnonzero(gone[labels])
        whole = (merging < losses)[labels[orphans]]
        homes = np.where(whole, heirs[labels[orphans]], self.offers.targets[orphans])
        lost = orphans[again := (homes < 0) | gone[homes]]
        choices = np.column_stack([heirs[labels[lost]], lists[lost]]).astype(np.int32)
        choices[gone[choices]] = -1
        best = listed_costs(codes.at(lost), choices, means).argmin(axis=1)
        homes[again] = choices[np.arange(len(lost)), best]
        labels[orphans] = homes
        lists[:] = np.append(np.where(gone, heirs, np.arange(self.k)), -1).astype(np.int32)[lists]
        self._recount(self.k)

    def _merging(self, heirs: Array) -> Array:
        """What joining each cluster, whole, to its heir would lose (Ward 1963)."""
        means, (_, held, squares) = self.clusters.means, self.clusters.sizes.T
        gaps = np.concatenate(
            [
                np.square(means[part] - means[heirs[part]]).sum(axis=1)
                for part in slices(self.k, _AT_ONCE)
            ]
        )
        both = held + held[heirs]
        joined = squares + squares[heirs] + gaps * held * held[heirs] / both
        apart = self._costs(held, squares)
        return self._costs(both, joined) - apart - apart[heirs]

    def _heirs(self) -> Array:
        """For each cluster, the other that would take the most of its rows."""
        labels, targets, k = self.clusters.labels, self.offers.targets, self.k
        pairs = (labels * np.int64(k) + targets)[targets >= 0]
        pairs, counts = np.unique(pairs, return_counts=True)
        most = (np.arange(k) + 1) % k  # for a cluster whose rows list no other
        np.maximum.at(most, pairs // k, counts * k + pairs % k)
        return most % k

    def _grow(self, k: int) -> None:
        """Cut in two the clusters where that saves most, to make k, or as many as can be."""
        _, _, labels, lists, _, _, _ = self.clusters
        gains, beyond = self._cuts(_TRIED * (k - self.k))
        widest = np.argsort(-gains, kind="stable")[: min(k - self.k, np.count_nonzero(gains))]
        twins = np.full(self.k, -1, np.int32)
        twins[widest] = self.k + np.arange(len(widest))
        hartigan.list_twins(labels, lists, twins)
        moving = np.flatnonzero(beyond & (twins[labels] >= 0))
        lists[moving, 0], labels[moving] = labels[moving], twins[labels[moving]]
        self._recount(self.k + len(widest))

    def _cuts(self, count: int) -> tuple[Array, Array]:
        """What cutting each of the costliest clusters would save, and which rows would leave it."""
        _, weights, labels, _, _, sizes, _ = self.clusters
        chosen = np.argsort(-sizes[:, SQUARES] * (sizes[:, COUNT] > 1), kind="stable")[:count]
        along, grouped = np.zeros(len(labels), np.float32), group(labels, self.k)

        def project(part: slice) -> None:
            hartigan.project(self.clusters, *grouped, chosen[part], along)

        _shared(project, len(chosen))
        rows = np.flatnonzero(np.isin(labels, chosen))
        rows = rows[np.argsort(along[rows], kind="stable")]
        members, starts = group(labels[rows], self.k)
        beyond = np.zeros(len(labels), bool)
        gains = hartigan.cut(weights, along, rows[members], starts, beyond)
        return gains / self._lengths(sizes[:, WEIGHT], sizes[:, SQUARES]), beyond


def _list(index: Index, codes: Codes, lists: Array) -> None:
    def fill(part: slice) -> None:
        lists[part] = index.search(codes.at(part), LISTED)

    _shared(fill, len(lists), index.chunk)


def weakest(losses: Array, heirs: Array, count: int) -> Array:
    """A mask of up to `count` clusters of low loss. Each one's heir stays, so the losses hold."""
    gone, needed = np.zeros((2, len(losses)), bool)
    for weak in np.argsort(losses, kind="stable").tolist():
        if count > 0 and not needed[weak] and not gone[heirs[weak]]:
            gone[weak] = needed[heirs[weak]] = True
            count -= 1
    return gone
