"""Decoded rows in pieces of one group each, so that a shuffle moves few, long records.

A dense piece is float64 lines of a weight and a row. A sparse one is pairs of a column and a value,
and the column -1 starts a row, with its weight as the value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.frames import binary_parts
from ...errors import InputError
from ...model.decoding import Census, Decoder, numbers
from ...model.features import Features
from ...rows import Array, Matrix, is_sparse, matrix_bytes, stack

SCHEMA = "key string, invalid long, sparse boolean, lines binary"
_BUFFER_BYTES = 32 << 20  # of rows, that are sorted into pieces at once
_PIECE_BYTES = 4 << 10  # 40 MB in a batch of Spark's default 10,000 records


class Piece(NamedTuple):
    key: str
    invalid: int  # rows that were left out
    sparse: bool
    lines: Array


@dataclass(frozen=True)
class Packer:
    features: Features
    decoder: Decoder
    weight: str | None
    domain: str
    strict: bool  # whether an invalid row is an error
    buffer_bytes: int = _BUFFER_BYTES

    def __call__(self, batches: Iterable[Any]) -> Iterator[Any]:
        """From batches with the columns "key", "features" and optionally "weight", to SCHEMA."""
        waiting: list[tuple[Any, Matrix, Array]] = []
        size = 0
        for batch in batches:
            keys, census = batch["key"], Census()
            weights = numbers(batch["weight"]) if self.weight else None
            rows, places = self.decoder(batch["features"], census, weights)
            weights = np.ones(len(keys)) if weights is None else weights
            if census.invalid:
                yield self._left_out(keys, np.setdiff1d(np.flatnonzero(weights), places), census)
            if waiting and (
                size > self.buffer_bytes or is_sparse(rows) != is_sparse(waiting[0][1])
            ):
                yield _packed(waiting)
                waiting, size = [], 0
            if len(places):
                waiting.append((keys.take(places), rows, weights[places]))
                size += matrix_bytes(rows)
        if waiting:
            yield _packed(waiting)

    def _left_out(self, keys: Any, invalid: Array, census: Census) -> Any:
        if self.strict:
            found = self.features.complaint(census, self.decoder.width, self.weight, self.domain)
            raise InputError(
                f"In a batch of {census.rows:,}, {found}. "
                'Fix the data, or set handleInvalid="skip" or "impute".'
            )
        keys, counts = pc.value_counts(keys.take(invalid)).flatten()
        return _batch(keys, counts, False, np.empty(0), np.zeros(len(keys) + 1))


def _packed(parts: Sequence[tuple[Any, Matrix, Array]]) -> Any:
    keys, matrices, weights = zip(*parts, strict=True)
    coded = pc.dictionary_encode(pa.concat_arrays(keys))
    codes = coded.indices.to_numpy()
    # NumPy sorts short integers by radix.
    order = np.argsort(codes.astype(np.min_scalar_type(len(coded.dictionary))), kind="stable")
    rows, codes, count = stack(matrices), codes[order], len(order)
    if is_sparse(rows):
        rows = rows[order]
        columns = np.insert(rows.indices, rows.indptr[:-1], -1)
        values = np.insert(rows.data, rows.indptr[:-1], np.concatenate(weights)[order])
        lines = np.column_stack([columns, values])
        offsets = 16 * (rows.indptr + np.arange(count + 1))
    else:
        lines = np.empty((count, 1 + rows.shape[1]))
        lines[:, 0], lines[:, 1:] = np.concatenate(weights)[order], rows.take(order, axis=0)
        offsets = lines.strides[0] * np.arange(count + 1)
    starts = np.diff(codes, prepend=-1) != 0
    starts[:: max(1, _PIECE_BYTES * count // lines.nbytes)] = True
    first = np.flatnonzero(starts)
    keys = coded.dictionary.take(codes[first])
    ends = offsets[np.append(first, count)]
    return _batch(keys, np.zeros(len(first), np.int64), is_sparse(rows), lines, ends)


def _batch(keys: Any, invalid: Any, sparse: bool, lines: Array, offsets: Array) -> Any:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(lines)]
    content = pa.Array.from_buffers(pa.binary(), len(keys), buffers)
    columns = [keys.cast(pa.string()), pa.array(invalid), pa.array(np.full(len(keys), sparse))]
    return pa.record_batch([*columns, content], list(Piece._fields))


def pieces(batches: Iterable[Any]) -> Iterator[Piece]:
    """The batches' pieces, with neighbours of one group joined. Nothing is copied."""
    for batch in filter(len, batches):
        keys, sparse = batch["key"], numbers(batch["sparse"])
        offsets, content = binary_parts(batch["lines"])
        offsets, values = offsets // 8, content.view(np.float64)
        changes = numbers(pc.not_equal(keys[1:], keys[:-1])) | (sparse[1:] != sparse[:-1])
        first = np.flatnonzero(np.append(True, changes))
        yield from map(
            Piece,
            keys.take(first).to_pylist(),
            np.add.reduceat(numbers(batch["invalid"]), first).tolist(),
            sparse[first].tolist(),
            map(values.__getitem__, map(slice, offsets[first], offsets[[*first[1:], len(keys)]])),
        )


def gathered(batches: Iterable[Any]) -> dict[str, list[Piece]]:
    """Each group's pieces, from batches in any order."""
    by_key = defaultdict(list)
    for piece in pieces(batches):
        by_key[piece.key].append(piece)
    return by_key


def count_rows(own: Sequence[Piece], width: int) -> int:
    return sum(
        int((each.lines[::2] < 0).sum()) if each.sparse else len(each.lines) // (1 + width)
        for each in own
    )


def unpacked(own: Sequence[Piece], width: int) -> tuple[Matrix, Array]:
    """The rows and weights in one group's pieces."""
    plain = np.concatenate([np.empty(0), *(each.lines for each in own if not each.sparse)])
    plain = plain.reshape(-1, 1 + width)
    if not any(each.sparse for each in own):
        return plain[:, 1:], plain[:, 0]
    from scipy.sparse import csr_array

    columns, values = np.concatenate([each.lines for each in own if each.sparse]).reshape(-1, 2).T
    heads = np.flatnonzero(columns < 0)
    offsets = (np.append(heads, len(columns)) - np.arange(len(heads) + 1)).astype(np.int32)
    stored = np.delete(values, heads), np.delete(columns, heads).astype(np.int32)
    rows = csr_array((*stored, offsets), (len(heads), width))
    return stack([rows, plain[:, 1:]]), np.append(values[heads], plain[:, 0])
