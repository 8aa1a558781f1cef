"""Small parts of the passes that several distances make."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator

import numpy as np

from ..kernels.jit import compact, frozen
from ..kernels.lp_norms import normalise
from ..rows import Array, Block, Matrix, dense, is_sparse, slices
from .family import Family, LastLabels, Step

_DENSE_CELLS = 1 << 20


def step_labels(family: Family, block: Block, step: Step) -> Array:
    """The labels under the step's centres: those of the pass that measured it, if still kept."""
    with block.state(step.slot) as state:
        if step.tag and (last := state.get(LastLabels)) and last.tag == step.tag:
            return last.labels
        return family.assign(block, step.centres, state)


def fingerprint(family: Family, centres: Array) -> str:
    """Stored with a result in a block's state, to tell whether it still applies."""
    return hashlib.sha1(frozen(centres).data, usedforsecurity=False).hexdigest() + repr(family)


def dense_pieces(block: Block, labels: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, weights and labels for dense kernels. Sparse rows are made dense a few at a time."""
    sparse = is_sparse(block.rows)
    for part in slices(len(block), _DENSE_CELLS // block.rows.shape[1] if sparse else len(block)):
        rows = dense(block.rows[part]) if sparse else block.rows
        yield frozen(rows), compact(block.weights[part]), frozen(labels[part])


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
    mask = ~rows[:, :1].any(axis=1)  # The first value rules out most rows.
    mask[mask] = ~rows[mask].any(axis=1)
    return mask
