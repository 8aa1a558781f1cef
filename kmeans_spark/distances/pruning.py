"""The exact nearest-centre search by squared distance, and the choice of how to prune it."""

from __future__ import annotations

import numpy as np

from ..kernels.euclidean.hamerly import nearest
from ..kernels.euclidean.int8 import MAX_WIDTH
from ..kernels.euclidean.kdtree import build_tree, tree_nearest
from ..kernels.euclidean.recheck import Bounds
from ..kernels.euclidean.sparse import sparse_nearest
from ..kernels.euclidean.sums import NO_SUMS, Sums
from ..kernels.simd import FAST_BYTES
from ..rows import Array, Matrix, State, is_sparse

PRUNING = ("auto", "none", "hamerly", "movers", "kdtree", "int8")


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
    call with that state. `state["scanned"]` counts the row-centre pairs that were computed.
    Some of the dense rows may be added to `sums` on the way.
    """
    k, d = centres.shape
    state.pop("tag", None)
    bias = np.zeros(k) if bias is None else bias
    if is_sparse(rows):
        return sparse_nearest(rows, centres, bias)
    auto = pruning == "auto"
    if pruning == "kdtree" or (auto and _tree_pays(k, d, state)):
        if "tree" not in state:
            state.clear()
            state["tree"] = build_tree(rows)
        labels, state["scanned"] = tree_nearest(rows, state["tree"], centres, bias)
        return labels
    # A bias is one more coordinate, in which every row is zero.
    points, drift = np.column_stack([centres, np.sqrt(bias)]), np.full(k, np.inf)
    if pruning in ("none", "int8") or "bounds" not in state:
        state.clear()
        state["bounds"] = Bounds.unknown(len(rows))
    else:
        gaps = points[: len(state["points"])] - state["points"][:k]
        drift[: len(gaps)] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps)) * (1 + 1e-12)
    partial = "points" in state and (pruning == "movers" or (auto and _prefixes_pay(d, drift)))
    coarse = pruning == "int8" or (auto and FAST_BYTES and d >= 24 and k >= 96 and len(rows) >= 512)
    state["points"] = points
    state["scanned"] = nearest(
        rows, centres, bias, state["bounds"], drift, partial, coarse and d <= MAX_WIDTH, sums
    )
    return state["bounds"].labels


def _tree_pays(k: int, d: int, state: State) -> bool:
    """Building a tree costs about a scan of 1,000 centres, so with fewer it waits for a reuse."""
    return d <= 3 and k >= (144 if state else 1500) * (4 if d == 3 else 1)


def _prefixes_pay(d: int, drift: Array) -> bool:
    """Choosing a prefix costs time on every row: there must be many centres, or most still."""
    k, moving = len(drift), int(np.count_nonzero(drift))
    work = k * (d + 6)
    return (work >= 16_384 and k >= 96) or (work >= 2048 and 3 * moving < k)
