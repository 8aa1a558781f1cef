"""Hartigan's method (Hartigan 1975) on shortlists, and the best cut of a cluster.

A row moves if that lowers the cost once both means have moved too. Lloyd's rule ignores a row's own
pull on its mean, which in many dimensions holds it in almost any cluster.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, inlined
from ..simd import load, splat, store
from .codes import RUN, Codes, decode, fetch, gap_squared

COUNT, WEIGHT, SQUARES = range(3)
_LEAST_REST = 1e-3  # of a cluster's weight: a row that would leave less is its centre, and stays
_POWER_STEPS = 3


class Clusters(NamedTuple):
    """A partition of coded rows."""

    codes: Codes
    weights: Array  # (n,)
    labels: Array  # (n,) int32
    lists: Array  # (n, m) int32: the other clusters that each row considers, or -1
    means: Array  # (k, d padded) float32
    sizes: Array  # (k, 3): COUNT, WEIGHT and SQUARES
    sphere: float  # for cosine, the square of the codes' unit; else 0


@inlined
def _cost(weight: float, squares: float, sphere: float) -> float:
    """Of a cluster. Unit rows cost 2 * weight * (1 - |mean|) at their mean's direction."""
    return 2 * squares / (1 + np.sqrt(max(1 - sphere * squares / weight, 0.0)))


@inlined
def _change(clusters: Clusters, c: int, weight: float, gap: float) -> float:
    """In a cluster's cost, if a row joins it, or with a negative weight leaves it."""
    held, squares = clusters.sizes[c, WEIGHT], clusters.sizes[c, SQUARES]
    added = weight * gap * held / (held + weight) if held > 0 else 0.0
    if clusters.sphere == 0 or held == 0:
        return added
    after = _cost(held + weight, squares + added, clusters.sphere)
    return after - _cost(held, squares, clusters.sphere)


@inlined
def _saving(clusters: Clusters, i: int, gap: float, heat: float) -> float:
    """What the row's cluster saves if it leaves. `heat` counts its pull so many times more."""
    own, weight = clusters.labels[i], clusters.weights[i]
    held = clusters.sizes[own, WEIGHT]
    if clusters.sizes[own, COUNT] < 2 or held - weight < _LEAST_REST * held:
        return 0.0
    return -_change(clusters, own, -weight, gap) * (1 + heat * min(weight / held, 0.05))


class Offers(NamedTuple):
    """What each row found when it last went through its list."""

    targets: Array  # (n,) int32: the best other cluster, or -1
    losses: Array  # (n,) what going there would lose, if its own cluster were dissolved
    wanted: Array  # (n,) bool: whether going there alone would pay


@compiled
def propose(clusters: Clusters, first: int, end: int, heat: float, offers: Offers) -> None:
    """Make the offers of a range of rows. The clusters are only read."""
    codes, weights, labels, lists, means, sizes, sphere = clusters
    point = np.empty(means.shape[1], np.float32)
    for i in range(first, end):
        decode(codes, i, point)
        own, target, price = labels[i], np.int32(-1), np.inf
        for slot in range(lists.shape[1]):
            c = lists[i, slot]
            if c >= 0 and c != own:
                asked = _change(clusters, c, weights[i], gap_squared(point, means, c))
                target, price = c if asked < price else target, min(asked, price)
        gap = gap_squared(point, means, own)
        share = weights[i] * gap  # of its cluster's cost
        if sphere:
            share *= _cost(sizes[own, WEIGHT], sizes[own, SQUARES], sphere)
            share /= max(sizes[own, SQUARES], 1e-300)
        offers.targets[i], offers.losses[i] = target, price - share
        offers.wanted[i] = price < _saving(clusters, i, gap, heat)


@compiled
def move(clusters: Clusters, picked: Array, heat: float, targets: Array) -> int:
    """Move each picked row to its target if that still pays; return how many moved."""
    codes, weights, labels, lists, means, _, _ = clusters
    point, moved = np.empty(means.shape[1], np.float32), 0
    for at in range(len(picked)):
        fetch(codes, picked[min(at + 2, len(picked) - 1)])
        i = picked[at]
        own, target = labels[i], targets[i]
        decode(codes, i, point)
        near, far = gap_squared(point, means, own), gap_squared(point, means, target)
        if _change(clusters, target, weights[i], far) < _saving(clusters, i, near, heat):
            _add(clusters, own, point, -weights[i], near)
            _add(clusters, target, point, weights[i], far)
            labels[i], targets[i], moved = target, own, moved + 1
            listed = False
            for slot in range(lists.shape[1]):
                listed |= lists[i, slot] == own
            for slot in range(lists.shape[1]):
                if lists[i, slot] == target and not listed:
                    lists[i, slot] = own
    return moved


@inlined
def _add(clusters: Clusters, c: int, point: Array, weight: float, gap: float) -> None:
    means, sizes, width = clusters.means, clusters.sizes, len(point)
    share = weight / (sizes[c, WEIGHT] + weight)
    sizes[c, SQUARES] = max(sizes[c, SQUARES] + share * sizes[c, WEIGHT] * gap, 0.0)
    sizes[c, WEIGHT] += weight
    sizes[c, COUNT] += 1 if weight > 0 else -1
    for j in range(0, width, RUN):
        mean = load(means, c * width + j, RUN)
        step = (load(point, j, RUN) - mean) * splat(np.float32(share), RUN)
        store(means, c * width + j, mean + step)


@compiled
def project(clusters: Clusters, members: Array, starts: Array, chosen: Array, along: Array) -> None:
    """Set `along` to the place of each chosen cluster's rows on its long axis.

    The axis comes from a few steps of the power method, which start at the costliest row.
    """
    codes, weights, _, _, means, _, _ = clusters
    width = means.shape[1]
    point, axes = np.empty(width, np.float32), np.empty((2, width), np.float32)
    for c in chosen:
        worst, costliest = -1.0, members[starts[c]]
        for at in range(starts[c], starts[c + 1]):
            fetch(codes, members[min(at + 2, starts[c + 1] - 1)])
            decode(codes, members[at], point)
            cost = weights[members[at]] * gap_squared(point, means, c)
            worst, costliest = (cost, members[at]) if cost > worst else (worst, costliest)
        decode(codes, costliest, point)
        for j in range(width):
            axes[1, j] = point[j] - means[c, j]
        for _ in range(_POWER_STEPS):
            length = 1e-60
            for j in range(width):
                length += np.float64(axes[1, j]) ** 2
            for j in range(width):
                axes[0, j], axes[1, j] = axes[1, j] * (1 / np.sqrt(length)), 0
            for at in range(starts[c], starts[c + 1]):
                i, sums = members[at], splat(np.float32(0), RUN)
                decode(codes, i, point)
                for j in range(0, width, RUN):
                    gap = load(point, j, RUN) - load(means, c * width + j, RUN)
                    store(point, j, gap)
                    sums = sums + gap * load(axes, j, RUN)
                along[i] = place = simd.total(sums)
                pull = splat(np.float32(place * weights[i] / clusters.sizes[c, WEIGHT]), RUN)
                for j in range(0, width, RUN):
                    store(axes, width + j, load(axes, width + j, RUN) + load(point, j, RUN) * pull)


@compiled
def cut(weights: Array, along: Array, ordered: Array, starts: Array, beyond: Array) -> Array:
    """What the best cut of each group along its axis saves. Rows past it are marked `beyond`.

    `ordered` has each group's rows by their place on the axis, where its mean is at 0.
    """
    gains = np.zeros(len(starts) - 1)
    for c in range(len(gains)):
        whole, weight, moment, place = 0.0, 0.0, 0.0, starts[c + 1]
        for at in range(starts[c], starts[c + 1]):
            whole += weights[ordered[at]]
        for at in range(starts[c], starts[c + 1] - 1):
            weight += weights[ordered[at]]
            moment += weights[ordered[at]] * along[ordered[at]]
            gain = moment * moment * whole / (weight * max(whole - weight, 1e-9 * whole))
            if gain > gains[c] and along[ordered[at]] < along[ordered[at + 1]]:
                gains[c], place = gain, at + 1
        for at in range(place, starts[c + 1]):
            beyond[ordered[at]] = True
    return gains


@compiled
def list_twins(labels: Array, lists: Array, twins: Array) -> None:
    """After each cluster that was cut, list its new half. The last entries make room."""
    length = lists.shape[1]
    new = np.empty(length + 1, np.int32)
    for i in range(len(labels)):
        count, own = 0, labels[i]
        if twins[own] >= 0:
            new[0], count = twins[own], 1
        for slot in range(length):
            c = lists[i, slot]
            if c >= 0 and c != own and count < length:
                new[count], new[count + 1] = c, twins[c]
                count += 1 + (twins[c] >= 0)
        for slot in range(length):
            lists[i, slot] = new[slot] if slot < count else -1
