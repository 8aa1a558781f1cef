"""Row hashes and the random numbers made from them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import Array, compiled, frozen, inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mix(z: Any) -> Any:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014): a bijection on 64 bits."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def _cell(value: Any, column: Any) -> Any:
    # Zeros add nothing, so that a row hashes alike as dense or sparse, float32 or float64.
    bits = np.float64(value).view(np.uint64)
    return _mix(bits + _GOLDEN * np.uint64(column + 1)) if value != 0 else np.uint64(0)


def row_hashes(rows: Any) -> Array:
    """A hash of each row's values."""
    hashes = np.empty(rows.shape[0], np.uint64)
    if isinstance(rows, np.ndarray):
        _hash_dense(frozen(rows), hashes)
    else:
        _hash_sparse(frozen(rows.data), frozen(rows.indices), frozen(rows.indptr), hashes)
    return hashes


@compiled
def _hash_dense(rows: Array, hashes: Array) -> None:
    for i in range(len(rows)):
        value = np.uint64(0)
        for j in range(rows.shape[1]):
            value += _cell(rows[i, j], j)
        hashes[i] = value


@compiled
def _hash_sparse(data: Array, indices: Array, indptr: Array, hashes: Array) -> None:
    for i in range(len(hashes)):
        value = np.uint64(0)
        for at in range(indptr[i], indptr[i + 1]):
            value += _cell(data[np.uint64(at)], indices[np.uint64(at)])
        hashes[i] = value


def combine(hashes: Array, bits: Array) -> Array:
    """Fold one more 64-bit value a row into the hashes."""
    return _combine(frozen(hashes), frozen(bits).view(np.uint64))


@compiled
def _combine(hashes: Array, bits: Array) -> Array:
    combined = np.empty(len(hashes), np.uint64)
    for i in range(len(hashes)):
        combined[i] = _mix(hashes[i] + _mix(bits[i] + _GOLDEN))
    return combined


def uniforms(keys: Array, salt: int) -> Array:
    """A number in (0, 1) for each key, independent between salts."""
    numbers = np.empty(len(keys))
    _uniforms(frozen(keys), np.uint64(salt), numbers)
    return numbers


@compiled
def _uniforms(keys: Array, salt: Any, numbers: Array) -> None:
    for i in range(len(keys)):
        numbers[i] = (np.int64(_mix(keys[i] ^ salt) >> np.uint64(12)) + 0.5) * 2.0**-52


def grouped(keys: Array) -> tuple[Array, Array]:
    """Where each different key first stands, and which of those each key is. Linear, by hashing."""
    slots = np.zeros(2 << len(keys).bit_length(), np.int32)
    first, which = np.empty((2, len(keys)), np.int64)
    return first[: _group(frozen(keys), slots, first, which)], which


@compiled
def _group(keys: Array, slots: Array, first: Array, which: Array) -> int:
    """Open addressing. A slot holds 1 + the position of a key's first copy."""
    mask, count = np.uint64(len(slots) - 1), 0
    for i in range(len(keys)):
        slot = keys[i] & mask
        while slots[slot] and keys[slots[slot] - 1] != keys[i]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot]:
            which[i] = which[slots[slot] - 1]
        else:
            slots[slot], first[count], which[i] = i + 1, i, count
            count += 1
    return count
