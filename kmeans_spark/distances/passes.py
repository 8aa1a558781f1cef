"""Small parts of the passes that several distances make."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from ..kernels.jit import frozen
from ..kernels.lp_norms import normalise
from ..rows import Array, Block, Matrix, State, dense, is_sparse
from .family import Family, Step

T = TypeVar("T")
_DENSE_CELLS = 1 << 20


def step_labels(family: Family, block: Block, step: Step) -> Array:
    """The labels under the step's centres: those of the pass that measured it, if still kept."""
    with block.state(step.slot) as state:
        if step.tag and state.get("tag") == step.tag:
            return state["labels"]
        return family.assign(block, step.centres, state)


def remembered(state: State, family: Family, centres: Array, compute: Callable[[], T]) -> T:
    """`compute()`, unless the state has its result for this family and these very centres."""
    key = hashlib.sha1(frozen(centres).data, usedforsecurity=False).hexdigest() + repr(family)
    if state.get("remembered", [None])[0] != key:
        state["remembered"] = (key, compute())
    return state["remembered"][1]


def dense_pieces(block: Block) -> Iterator[tuple[slice, Array, Array]]:
    """Positions, rows and weights for dense kernels. Sparse rows are filled in a few at a time."""
    sparse = is_sparse(block.rows)
    size = max(1, _DENSE_CELLS // block.rows.shape[1]) if sparse else len(block)
    for first in range(0, len(block), max(1, size)):
        part = slice(first, first + size)
        rows = dense(block.rows[part]) if sparse else block.rows
        yield part, frozen(rows), block.weights[part]


def unit_rows(rows: Matrix, order: int) -> Matrix:
    """Each row scaled to a 1-norm or 2-norm of one, in its own precision."""
    if is_sparse(rows):
        values, starts = rows.data, rows.indptr.astype(np.int64)
    else:
        values, starts = rows.reshape(-1), np.arange(len(rows) + 1) * rows.shape[1]
    unit = np.empty_like(values)
    normalise(frozen(values), starts, order, unit)
    if is_sparse(rows):
        return type(rows)((unit, rows.indices, rows.indptr), rows.shape)
    return unit.reshape(rows.shape)


def count_where(rows: Matrix, test: Callable[[Array], Array]) -> Array:
    """How many values in each row pass a test that zero fails."""
    if not is_sparse(rows):
        return np.count_nonzero(test(rows), axis=1)
    return np.diff(np.concatenate([[0], np.cumsum(test(rows.data))])[rows.indptr])


def all_zero(rows: Matrix) -> Array:
    if is_sparse(rows):
        return count_where(rows, lambda values: values != 0) == 0
    mask = ~rows[:, :1].any(axis=1)  # Most rows are settled by their first value.
    mask[mask] = ~rows[mask].any(axis=1)
    return mask
