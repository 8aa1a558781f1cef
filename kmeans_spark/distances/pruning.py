"""The exact nearest-centre search by squared distance, and the choice of how to prune it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels.euclidean.hamerly import nearest
from ..kernels.euclidean.int8 import MAX_WIDTH
from ..kernels.euclidean.kdtree import KdTree, build_tree, tree_nearest
from ..kernels.euclidean.recheck import Bounds
from ..kernels.euclidean.sparse import sparse_nearest
from ..kernels.euclidean.sums import NO_SUMS, Sums
from ..kernels.simd import BYTE_PRODUCT
from ..rows import Array, Matrix, State, is_sparse
from .family import LastLabels

PRUNING = ("auto", "none", "hamerly", "movers", "kdtree", "int8")


class LastSearch(NamedTuple):
    """Block state: what the latest search leaves for the next."""

    kept: Bounds | KdTree
    points: Array  # (k, d + 1) its centres, with the root of the bias
    scanned: int  # row-centre pairs that it computed


def nearest_labels(
    rows: Matrix,
    centres: Array,
    state: State,
    pruning: str = "auto",
    bias: Array | None = None,
    sums: Sums = NO_SUMS,
) -> Array:
    """Each row's centre of least squared distance plus `bias` (not negative), as in float64.

    `state` carries bounds together with the centres that they belong to, so any earlier centres
    will do: moved, repaired, added or removed. The labels returned are overwritten by the next
    call with that state.
    Some of the dense rows may be added to `sums` on the way.
    """
    k, d = centres.shape
    state.pop(LastLabels, None)  # It shares its array with the bounds.
    bias = np.zeros(k) if bias is None else bias
    if is_sparse(rows):
        return sparse_nearest(rows, centres, bias)
    auto, last = pruning == "auto", state.get(LastSearch)
    # A bias is one more coordinate, in which every row is zero.
    points, drift = np.column_stack([centres, np.sqrt(bias)]), np.full(k, np.inf)
    use_tree = pruning == "kdtree" or (auto and _tree_pays(k, d, reused=bool(state)))
    if not (last and isinstance(last.kept, KdTree if use_tree else Bounds)):
        state.clear()  # A slot has room for only one owner's arrays.
        last = None
    if use_tree:
        kept = last.kept if last else build_tree(rows)
        labels, scanned = tree_nearest(rows, kept, centres, bias)
    else:
        partial = False
        if last and pruning not in ("none", "int8"):
            kept, gaps = last.kept, points[: len(last.points)] - last.points[:k]
            drift[: len(gaps)] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps)) * (1 + 1e-12)
            partial = pruning == "movers" or (auto and _prefixes_pay(d, drift))
        else:
            kept = Bounds(np.full(len(rows), -1, np.int32), *np.zeros((2, len(rows)), np.float32))
        int8 = pruning == "int8" or (auto and _int8_pays(len(rows), k, d))
        scanned = nearest(rows, centres, bias, kept, drift, partial, int8 and d <= MAX_WIDTH, sums)
        labels = kept.labels
    state[LastSearch] = LastSearch(kept, points, scanned)
    return labels


def _int8_pays(n: int, k: int, d: int) -> bool:
    """Rounding the rows and the centres is repaid only by a large product."""
    least = 6000 if BYTE_PRODUCT == "avx2" else 0  # AVX2's product is the slowest.
    return bool(BYTE_PRODUCT) and d >= 24 and k >= 96 and k * d >= least and n >= 512


def _tree_pays(k: int, d: int, reused: bool) -> bool:
    """Building a tree costs about a scan of 1,000 centres, so with fewer it waits for a reuse."""
    return d <= 3 and k >= (144 if reused else 1500) * (4 if d == 3 else 1)


def _prefixes_pay(d: int, drift: Array) -> bool:
    """Choosing a prefix costs time on every row: there must be many centres, or most still."""
    k, moving = len(drift), int(np.count_nonzero(drift))
    work = k * (d + 6)
    return (work >= 16_384 and k >= 96) or (work >= 2048 and 3 * moving < k)
