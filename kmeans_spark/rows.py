"""The interface between algorithms and engines: blocks of rows, and passes over them."""

from __future__ import annotations

import hashlib
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from .kernels.hashing import combine, row_hashes, uniforms
from .kernels.jit import Array, compact
from .kernels.moments import column_moments

__all__ = ["Array", "Block", "Matrix", "RowInfo", "Rows", "State", "dense", "is_sparse", "stack"]

# A 2-D float32 or float64 array, or a csr_array with sorted indices. One `Rows` may hold both.
Matrix = Any
# What is kept beside a block between passes. Each owner keeps one entry, under its own type.
State = dict[Any, Any]
S = TypeVar("S")
T = TypeVar("T")

_STATE_BYTES_PER_ROW = 12  # a label and two bounds


def is_sparse(rows: Matrix) -> bool:
    return not isinstance(rows, np.ndarray)


def dense(rows: Matrix) -> Array:
    """A few rows as a float64 array."""
    return np.ascontiguousarray(rows.toarray() if is_sparse(rows) else rows, dtype=np.float64)


def stack(parts: Sequence[Matrix]) -> Matrix:
    if not any(map(is_sparse, parts)):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    from scipy import sparse

    return sparse.csr_array(sparse.vstack([sparse.csr_array(part) for part in parts], "csr"))


def matrix_bytes(rows: Matrix) -> int:
    return rows.data.nbytes + rows.indices.nbytes if is_sparse(rows) else rows.nbytes


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices over `count` items, of at most `size` each, but at least one."""
    size = max(1, size)
    return (slice(first, first + size) for first in range(0, count, size))


def steady(values: Array) -> Array:
    """Round to 36 bits before ranking. The last bits vary with the partitioning and processor."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2.0**36), exponent - 36)


def unit_weights(count: int) -> Array:
    """An array of ones that takes no memory."""
    return np.broadcast_to(1.0, count)


class Memo(Protocol):
    """Disposable state kept beside a block. A dict is one."""

    def pop(self, slot: int, default: State, /) -> State: ...

    def __setitem__(self, slot: int, state: State, /) -> None: ...


@dataclass
class Block:
    """Some rows (never none), their weights (all positive), and a 64-bit key for each.

    Rows with one key are equal. An input row's key is the hash of its values and its tag.
    """

    rows: Matrix
    weights: Array
    keys: Array
    copies: Array | None = None  # in a sample: how many equal rows were merged into each
    tags: Array | None = None  # int64: a group that each row came with, such as its cluster
    memo: Memo = field(default_factory=dict[int, State], repr=False)

    @staticmethod
    def of(rows: Matrix, weights: Array | None = None) -> Block:
        """A block keyed by position, for centres, candidates and rows to label."""
        count = rows.shape[0]
        given = unit_weights(count) if weights is None else weights
        return Block(rows, given, np.arange(count, dtype=np.uint64))

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
        keys = np.concatenate([block.keys for block in blocks])
        if all(block.unweighted for block in blocks):
            weights = unit_weights(len(keys))
        else:
            weights = np.concatenate([block.weights for block in blocks])
        copies = None
        if any(block.copies is not None for block in blocks):
            each = [np.ones(len(b), np.int64) if b.copies is None else b.copies for b in blocks]
            copies = np.concatenate(each)
        tags = None if blocks[0].tags is None else np.concatenate([b.tags for b in blocks])
        return Block(stack([block.rows for block in blocks]), weights, keys, copies, tags)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Array | slice) -> Block:
        keys = self.keys[which]
        weights = unit_weights(len(keys)) if self.unweighted else self.weights[which]
        copies, tags = (None if x is None else x[which] for x in (self.copies, self.tags))
        return Block(self.rows[which], weights, keys, copies, tags)

    @property
    def unweighted(self) -> bool:
        return bool((compact(self.weights) == 1).all())

    @property
    def nbytes(self) -> int:
        return matrix_bytes(self.rows) + self.keys.nbytes

    def pieces(self, size: int) -> Iterator[Block]:
        """Slices of at most `size` rows."""
        return (self[part] for part in slices(len(self), size))

    def uniform(self, seed: Any) -> Array:
        """A random number in (0, 1) for each row, from its key and `seed`, so any task agrees."""
        return uniforms(self.keys, salt(seed))

    @contextmanager
    def state(self, slot: int | None) -> Iterator[State]:
        """Borrow the state in a slot. It may be empty, and an interrupted borrower loses it.

        Slots are kept while they take no more room than the rows (or two slots, if that is more).
        """
        slots = max(2, self.nbytes // len(self) // _STATE_BYTES_PER_ROW)
        if slot is None or slot >= slots:
            yield {}
            return
        state = self.memo.pop(slot, {})
        yield state
        self.memo[slot] = state


def salt(seed: Any) -> int:
    """64 bits from a seed, which is made of ints and strings, in tuples."""
    return int.from_bytes(hashlib.blake2b(repr(seed).encode(), digest_size=8).digest(), "little")


@dataclass(frozen=True)
class RowInfo:
    """Totals and column statistics. Adding two describes their union."""

    count: int
    weight: float
    mean: Array
    squares: Array  # weighted sums of squared deviations
    low: Array
    high: Array
    nbytes: int
    sparse: bool  # whether any block is
    checksum: int  # of the rows and their weights, in any order

    @staticmethod
    def of(block: Block, hashes: Array | None = None) -> RowInfo:
        """Describe a block; `hashes` are its row hashes, if already known."""
        hashes = row_hashes(block.rows) if hashes is None else hashes
        if not block.unweighted:
            hashes = np.where(block.weights == 1, hashes, combine(hashes, block.weights))
        return RowInfo(
            len(block),
            float(block.weights.sum()),
            *column_moments(block.rows, block.weights),
            block.nbytes,
            is_sparse(block.rows),
            int(hashes.sum()),
        )

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def variance(self) -> Array:
        """Of the population: divided by the total weight."""
        return self.squares / self.weight

    def __add__(self, other: RowInfo) -> RowInfo:
        # Chan, Golub and LeVeque's update, which subtracts no large sums.
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        return RowInfo(
            self.count + other.count,
            weight,
            self.mean + gap * share,
            self.squares + other.squares + gap * gap * self.weight * share,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.nbytes + other.nbytes,
            self.sparse or other.sparse,
            (self.checksum + other.checksum) % 2**64,
        )


class Rows(ABC):
    """A fixed set of weighted rows, wherever they live. Functions and arguments must pickle."""

    known: RowInfo | None = None

    @property
    def info(self) -> RowInfo:
        self.known = self.known or self.run(RowInfo.of, operator.add, 0)
        return self.known

    def aggregate(
        self,
        fn: Callable[[Block, S], T],
        shared: S,
        merge: Callable[[T, T], T] = operator.add,
        result_bytes: int = 0,
    ) -> T:
        """One pass: `fn` on every block, and the results merged in block order.

        `merge` must be associative. `result_bytes` tells the size of one result, where it is much
        more than that of `shared`, so that large results are merged away from the driver.
        """
        return self.run(lambda block: fn(block, shared), merge, result_bytes)

    @abstractmethod
    def run(self, work: Callable[[Block], T], merge: Callable[[T, T], T], result_bytes: int) -> T:
        """An engine's side of `aggregate`."""

    @abstractmethod
    def derive(self, fn: Callable[[Matrix, S], Matrix], shared: S) -> Rows:
        """The same rows through a row-wise map, computed once. Valid until this one is closed."""

    def close(self) -> None:  # noqa: B027
        """Release everything held for these rows."""


def add_each(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    """Merge for a pass that gives several results."""
    return [a + b for a, b in zip(left, right, strict=True)]


def mapped(
    block: Block, fn: Callable[[Matrix, S], Matrix], shared: S, size: int
) -> Iterator[Block]:
    """The block through a row-wise map, in blocks of about `size` bytes, however it widens rows."""
    probe = fn(block.rows[:64], shared)
    for piece in block.pieces(size * probe.shape[0] // max(1, matrix_bytes(probe))):
        yield replace(piece, rows=fn(piece.rows, shared))
