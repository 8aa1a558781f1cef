"""Nearest centres by filtering down a kd-tree of the rows (Kanungo et al. 2002), for low widths."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..jit import Array, compiled, frozen, inlined
from ..simd import padded
from .gemm import squared_distance

_LEAF = 48
_DEPTH = 48


class KdTree(NamedTuple):
    """Nodes in depth-first order, so that each comes before its descendants."""

    order: Array  # (n,) int32: each node is a run of these rows
    nodes: Array  # (m, 3) int32: first, end and depth
    boxes: Array  # (m, 2, d): lowest and highest corner


def build_tree(rows: Array) -> KdTree:
    n, d = rows.shape
    room = 8 * n // _LEAF + 2 * _DEPTH
    order, nodes = np.arange(n, dtype=np.int32), np.empty((room, 3), np.int32)
    tree = KdTree(order, nodes, np.empty((room, 2, d)))
    used = _build(rows.astype(np.float64), tree, np.zeros((_DEPTH + 2, 3), np.int32))
    return KdTree(order, nodes[:used].copy(), tree.boxes[:used].copy())


@compiled
def _build(points: Array, tree: KdTree, pending: Array) -> int:
    """Split each box across the middle of its widest side, moving `points` along with `order`."""
    order, nodes, boxes = tree
    d, used, top = points.shape[1], 0, 1
    pending[0, 1] = len(points)
    while top:
        top -= 1
        first, end, depth = pending[top, 0], pending[top, 1], pending[top, 2]
        nodes[used, 0], nodes[used, 1], nodes[used, 2] = first, end, depth
        axis, widest, middle = 0, 0.0, 0.0
        for j in range(d):
            low, high = np.inf, -np.inf
            for i in range(first, end):
                low, high = min(low, points[np.uint32(i), j]), max(high, points[np.uint32(i), j])
            boxes[used, 0, j], boxes[used, 1, j] = low, high
            if high - low > widest:
                axis, widest, middle = j, high - low, (low + high) / 2
        used += 1
        if end - first <= _LEAF or depth == _DEPTH or used + top + 2 > len(nodes):
            continue
        split = np.uint32(first)
        for row in range(first, end):  # Always swapping leaves no branch to mispredict.
            at = np.uint32(row)
            left = points[at, axis] < middle
            for j in range(d):
                points[at, j], points[split, j] = points[split, j], points[at, j]
            order[at], order[split] = order[split], order[at]
            split = np.uint32(split + left)
        if first < split < end:
            pending[top, 0], pending[top, 1], pending[top, 2] = split, end, depth + 1
            pending[top + 1, 0], pending[top + 1, 1], pending[top + 1, 2] = first, split, depth + 1
            top += 2
    return used


def tree_nearest(rows: Array, tree: KdTree, centres: Array, bias: Array) -> tuple[Array, int]:
    """The labels, and the number of row-centre distances computed."""
    labels = np.empty(len(rows), np.int32)
    return labels, _descend(frozen(rows), tree, padded(centres), bias, labels)


@inlined
def _filter(box: Array, exact: Array, bias: Array, given: Array, count: int, kept: Array) -> int:
    """Keep, in order, the centres that are not beaten all over the box by the most central one."""
    central, lowest = 0, np.inf
    for at in range(count):
        c = given[at]
        farthest = bias[c]
        for j in range(box.shape[1]):
            farthest += max(exact[c, j] - box[0, j], box[1, j] - exact[c, j]) ** 2
        if farthest < lowest:
            central, lowest = c, farthest
    left = 0
    for at in range(count):
        c = given[at]
        own, rival = bias[c], bias[central]
        for j in range(box.shape[1]):  # The corner that favours c most.
            corner = box[1, j] if exact[c, j] > exact[central, j] else box[0, j]
            own += (corner - exact[c, j]) ** 2
            rival += (corner - exact[central, j]) ** 2
        kept[left] = c
        left += not own - rival > 1e-12 * (own + lowest)  # The margin leaves ties to the rows.
    return left


@compiled
def _descend(rows: Array, tree: KdTree, exact: Array, bias: Array, labels: Array) -> int:
    candidates = np.empty((_DEPTH + 2, len(exact)), np.int32)  # Row 1 + depth is a node's.
    counts = np.full(_DEPTH + 2, len(exact))
    for c in range(len(exact)):
        candidates[0, c] = c
    order, nodes, boxes = tree
    done, measured = 0, 0
    for node in range(len(nodes)):
        first, end, depth = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if first < done:  # An ancestor has labelled these rows.
            continue
        kept = candidates[depth + 1]
        count = _filter(boxes[node], exact, bias, candidates[depth], counts[depth], kept)
        counts[depth + 1] = count
        if count == 1:
            for at in range(first, end):
                labels[np.uint32(order[np.uint32(at)])] = kept[0]
        elif node + 1 == len(nodes) or nodes[node + 1, 2] <= depth:
            measured += count * (end - first)
            for at in range(first, end):
                i, label, best = order[at], 0, np.inf
                for c in kept[:count]:
                    cost = squared_distance(rows, i, exact, c, exact.shape[1]) + bias[c]
                    if cost < best:
                        label, best = c, cost
                labels[i] = label
        else:
            continue
        done = end
    return measured
