"""From a partition's Arrow batches to keyed blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..kernels.hashing import combine, row_hashes
from ..memory import BLOCK_BYTES
from ..model.decoding import Census, Decoder, numbers
from ..rows import Block, RowInfo, is_sparse, unit_weights


@dataclass
class Report:
    """What staging saw. `info` is None if no row was usable, or widths differ."""

    census: Census = field(default_factory=Census)
    info: RowInfo | None = None

    def __add__(self, other: Report) -> Report:
        total = Report(self.census + other.census, self.info)
        total.include(other.info)
        return total

    @property
    def nbytes(self) -> int:
        return self.info.nbytes if self.info else 0

    @property
    def fingerprint(self) -> tuple[int, int]:
        """The row count and checksum, by which rows that are read again are known as the same."""
        return (self.info.count, self.info.checksum) if self.info else (0, 0)

    def include(self, info: RowInfo | None) -> None:
        if info and self.info:
            self.info = self.info + info if self.info.width == info.width else None
        else:
            self.info = self.info or info


def read_blocks(batches: Iterable[Any], decoder: Decoder, report: Report) -> Iterator[Block]:
    """Blocks from batches with a column "features", and optionally "weight" and "tag"."""
    waiting: list[Block] = []
    size = 0
    for batch in batches:
        names = batch.schema.names
        weights = numbers(batch.column("weight")) if "weight" in names else None
        rows, places = decoder(batch.column("features"), report.census, weights)
        if not len(places):
            continue
        hashes = row_hashes(rows)
        piece = Block(
            rows, unit_weights(len(places)) if weights is None else weights[places], hashes
        )
        if "tag" in names:
            piece.tags = numbers(batch.column("tag"))[places]
            piece.keys = combine(hashes, piece.tags)
        report.include(RowInfo.of(piece, piece.keys))
        # Every block costs a k x d table a pass, and sparse rows are wide.
        full = size >= BLOCK_BYTES * (8 if is_sparse(rows) else 1)
        if waiting and (full or _kind(piece) != _kind(waiting[0])):
            yield Block.join(waiting)
            waiting, size = [], 0
        waiting.append(piece)
        size += piece.nbytes
    if waiting:
        yield Block.join(waiting)


def _kind(block: Block) -> tuple[bool, int]:
    return is_sparse(block.rows), block.rows.shape[1]
