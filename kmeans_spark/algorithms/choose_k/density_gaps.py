"""Count the groups in a clustering that regions of low density separate from the others.

Costs and likelihoods reward cutting any large group that is not round and Gaussian. But a cut
through one group leaves the rows as dense at the boundary as on one side of it, where a boundary
between two groups runs along a valley.

Density is compared inside the prism that a boundary sweeps out along the line between the two
means. Which rows it holds does not depend on their place along that line, so the shapes of the
cells make no valleys of their own: a log-concave cloud has none, however it is cut.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.special import betainc

from ...distances import Euclidean
from ...rows import Array, Block, is_sparse

_NEIGHBOURS = 12  # the nearest means, which bound a cluster's cell
_FACES = 6  # those of them whose boundaries are examined
_BINS = 8  # from a mean to the boundary
_WINDOWS = np.array([(4, 2), (4, 4), (2, 6), (1, 7)])  # bins around the mean, and at the boundary
_DEPTH = 0.8  # a valley has less than this share of the density around the mean
_SIGNIFICANCE = 0.05  # of the test for a valley
_CONTACT = 0.5  # a prism counts if it holds this share of what the cluster's fullest one holds
_MEMBERS = 2000  # rows of one cluster are enough to show a valley
_GRID_ROWS = 2000
_EUCLIDEAN = Euclidean()


def separate_groups(block: Block, labels: Array, means: Array) -> int:
    """The number of groups, once each cluster has joined any neighbour not across a valley.

    Every cluster must have rows in the block.
    """
    k = len(means)
    if k < 2:
        return 1
    order = np.argsort(labels, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(labels, minlength=k))[:-1])
    neighbours = _neighbours(means)
    faces = neighbours[:, 1 : _FACES + 1]
    # By cluster, face, moment (weight, squared weight), window (core, strip) and bin.
    counts = np.zeros((*faces.shape, 2, 2, _BINS + 1))
    for cluster, rows in enumerate(members):
        some = block[rows[:: -(-len(rows) // _MEMBERS)]]
        some.weights = some.weights * (block.weights[rows].sum() / some.weights.sum())
        counts[cluster] = _histograms(some, means[neighbours[cluster]], faces.shape[1])
    held = counts[:, :, 0, 0].sum(axis=-1)
    touching = held >= _CONTACT * held.max(axis=1, keepdims=True)
    source, face = np.nonzero(touching & ~_valleys(counts, faces))
    return _sinks(source, faces[source, face], k)


def _neighbours(means: Array) -> Array:
    """For each mean: itself, and then the nearest others."""
    found = []
    for part, table in _EUCLIDEAN.tables(Block.of(means), means):
        table[np.arange(len(table)), np.arange(len(means))[part]] = -1
        found.append(np.argsort(table, axis=1, kind="stable")[:, : _NEIGHBOURS + 1])
    return np.concatenate(found)


def _histograms(block: Block, means: Array, faces: int) -> Array:
    """The rows of the first mean in each prism, by distance from it and from the boundary."""
    table, between = (_EUCLIDEAN.table(rows, means) for rows in (block.rows, means))
    weights = block.weights
    margins = np.ascontiguousarray((table[:, 1:] - table[:, :1]).T)
    # A row pulls its own mean towards it, which in many dimensions would look like a valley.
    pull = table[:, 0] * ((1 - np.minimum(weights / weights.sum(), 0.5)) ** -2 - 1)
    found = np.zeros((faces, 2, 2, _BINS + 1))
    for face in np.flatnonzero(between[0, 1 : faces + 1] > 0):
        length = between[0, face + 1]
        depth = margins[face] / length  # 0 at the boundary, and 1 level with the mean
        # Slide each row to the boundary, and see whether a third mean is then nearer.
        slopes = (length + between[0, 1:] - between[face + 1, 1:]) / 2
        inside = (margins - slopes[:, None] * depth).min(axis=0) >= -1e-9 * length
        depth, held = (depth - pull / length)[inside], weights[inside]
        for window, gap in enumerate((np.abs(1 - depth), np.abs(depth))):
            bins = np.minimum(gap * _BINS, _BINS).astype(np.intp)
            for moment in range(2):
                found[face, moment, window] = np.bincount(bins, held ** (moment + 1), _BINS + 1)
    return found


def _valleys(counts: Array, faces: Array) -> Array:
    """Whether each boundary is thinner than its cluster's core, by a binomial test."""
    cores, strips = (counts[:, :, :, i].cumsum(axis=-1)[..., _WINDOWS[:, i] - 1] for i in range(2))
    # Where the neighbour examined the same boundary, its side doubles the strip.
    back = faces[faces] == np.arange(len(faces))[:, None, None]
    mutual = back.any(axis=2)
    strips = strips + strips[faces, back.argmax(axis=2)] * mutual[:, :, None, None]
    room = _DEPTH * _WINDOWS[:, 1] * (1 + mutual[:, :, None]) / (2 * _WINDOWS[:, 0])
    core, strip, both = cores[:, :, 0], strips[:, :, 0], cores + strips
    with np.errstate(divide="ignore", invalid="ignore"):
        unit = both[:, :, 1] / both[:, :, 0]  # turns weight into an effective number of rows
        p_value = betainc(core / unit, strip / unit + 1, 1 / (1 + room))
    return ((core > 0) & (p_value < _SIGNIFICANCE)).any(axis=-1)


def _sinks(source: Array, target: Array, k: int) -> int:
    """The strongly connected parts of a graph that no edge leaves."""
    graph = csr_array(
        (np.ones(len(source)), (source.astype(np.int32), target.astype(np.int32))), (k, k)
    )
    count, part = csgraph.connected_components(graph, connection="strong")
    return count - len(np.unique(part[source[part[source] != part[target]]]))


def smoothed(block: Block) -> Block:
    """Jitter rounded columns, such as ratings, so that the gaps between steps are no valleys.

    A column of under four values is left alone: it is likely a category.
    """
    block = Block(block.rows, block.weights / block.weights.max(), block.keys)
    if is_sparse(block.rows):
        return block
    some = np.sort(block.rows[:: len(block) // _GRID_ROWS + 1], axis=0)
    gaps = np.diff(some.astype(np.float64), axis=0)
    values = (gaps > 0).sum(axis=0) + 1
    rounded = np.flatnonzero((values >= 4) & (2 * values <= len(some)))
    if len(rounded):
        block.rows = block.rows.astype(np.float64)
    for j in rounded:
        levels = np.unique(some[:, j]).astype(np.float64)
        steps, column = _steps(np.diff(levels)), block.rows[:, j]
        below = np.interp(column, levels, np.append(steps[0], steps)) / 2
        above = np.interp(column, levels, np.append(steps, steps[-1])) / 2
        column += (below + above) * block.uniform(("step", int(j))) - below
    return block


def _steps(gaps: Array) -> Array:
    """How much of each gap between a column's values is due to rounding.

    On an even grid, that is the least gap. Counts on a logarithmic scale have steps that shrink
    gradually, so there a gap is taken for a step as far as it is within twice the next step.
    """
    multiples = gaps / gaps.min()
    if np.allclose(multiples, multiples.round(), rtol=1e-3):
        return np.full(len(gaps), gaps.min())
    sizes, places = np.log2(gaps), np.arange(len(gaps))
    rising = np.minimum.accumulate(sizes - places) + places
    falling = np.minimum.accumulate((sizes + places)[::-1])[::-1] - places
    return np.exp2(np.minimum(rising, falling))
