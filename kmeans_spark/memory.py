"""The in-memory engine: for the driver's sample, for small tables, and for tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import reduce
from typing import TypeVar

import numpy as np

from .cores import in_order, pool, serial_blas
from .kernels.hashing import row_hashes
from .rows import Array, Block, Matrix, Rows, mapped

S = TypeVar("S")
T = TypeVar("T")

BLOCK_BYTES = 32 << 20
_SPLIT_BYTES = 3 << 19  # less than this is not worth a second thread


class MemoryRows(Rows):
    """Blocks in this process. A pass runs one thread a core; the kernels release the GIL."""

    def __init__(self, blocks: Sequence[Block], threads: Executor | None = None) -> None:
        self.blocks, self._threads = list(blocks), threads

    @staticmethod
    def of(rows: Matrix, weights: Array | None = None, parts: int | None = None) -> MemoryRows:
        """An array or a CSR matrix, keyed by content. Rows of weight zero are left out."""
        block = Block.of(rows, None if weights is None else np.asarray(weights, np.float64))
        if weights is not None:
            block = block[block.weights > 0]
        block.keys = row_hashes(block.rows)
        return MemoryRows.split(block, parts)

    @staticmethod
    def split(block: Block, parts: int | None = None) -> MemoryRows:
        """Cut by size alone, never by the number of cores, so sums round alike everywhere."""
        if parts is None:
            # Small blocks share the work evenly, but each needs rows enough to pay for its setup.
            size = min(max(BLOCK_BYTES // 8, 524_288 * block.nbytes // len(block)), BLOCK_BYTES)
            parts = 1 if block.nbytes <= _SPLIT_BYTES else 2 * -(-block.nbytes // (2 * size))
        return MemoryRows(list(block.pieces(-(-len(block) // parts))))

    def run(self, work: Callable[[Block], T], merge: Callable[[T, T], T], result_bytes: int) -> T:
        if len(self.blocks) == 1:
            return work(self.blocks[0])
        with serial_blas():
            return reduce(merge, in_order(self._threads or pool(), work, self.blocks))

    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> MemoryRows:
        # BLAS keeps its threads here: their number sets the last bits of a kernel's embedding.
        parts = pool().map(lambda block: list(mapped(block, fn, shared, BLOCK_BYTES)), self.blocks)
        return MemoryRows([block for part in parts for block in part])

    def close(self) -> None:
        self.blocks = []
