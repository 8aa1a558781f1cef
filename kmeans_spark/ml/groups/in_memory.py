"""The groups of a table in this process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from ...algorithms.progress import announce
from ...cores import available, serial_blas
from ...model.decoding import Census, Decoder
from ...model.features import Features
from ...model.local.groups import keys_of, named_table
from ...model.local.table import as_lists
from ...rows import slices
from .pieces import Packer, Piece, gathered
from .trainer import Trainer

_BATCH_VALUES = 1 << 20
# Smaller groups spend their time in Python, where threads would only compete for the GIL.
_THREADED_VALUES = 20_000
_SHARES = 16  # for each thread


class MemoryGroups:
    def __init__(self, data: Any, columns: Sequence[str]) -> None:
        self._table = named_table(data, columns)
        self._keys, self.kinds = keys_of(self._table, columns)

    def width(self, features: Features) -> int:
        """Of most vectors."""
        Decoder()(self._table.column(features), census := Census())
        return census.commonest_width() or 0

    def tables(self, packer: Packer, trainer: Trainer) -> list[Any]:
        groups = gathered(packer(self._batches(packer, len(trainer.names))))
        trainer.check(trainer.centres_for(groups.values()))
        return fitted_here(groups, trainer, available())

    def _batches(self, packer: Packer, width: int) -> Iterator[Any]:
        read = self._table.reader(packer.features)
        weights = self._table.numbers(packer.weight).astype(float) if packer.weight else None
        for part in slices(self._table.count, max(1000, _BATCH_VALUES // width)):
            rows = read(part)
            parts = {"features": as_lists(rows) if isinstance(rows, np.ndarray) else rows}
            parts |= {} if weights is None else {"weight": weights[part]}
            yield pa.RecordBatch.from_pydict(parts | {"key": self._keys[part]})


def fitted_here(by_key: Mapping[str, list[Piece]], trainer: Trainer, cores: int) -> list[Any]:
    """The models' tables."""
    sizes = {key: sum(len(each.lines) for each in own) for key, own in by_key.items()}
    groups = sorted(by_key.items(), key=lambda group: -sizes[group[0]])
    cores = cores if sum(sizes.values()) > _THREADED_VALUES * len(groups) else 1
    shares = [groups[part] for part in slices(len(groups), len(groups) // (_SHARES * cores))]
    tables: list[Any] = []
    # Not `cores.pool`, for which the passes over a large group wait.
    threads = ThreadPoolExecutor(cores)
    try:
        with serial_blas():
            for done in threads.map(lambda share: list(trainer.tables(share)), shares):
                tables += done
                count = sum(map(len, tables))
                announce("iterations", count / len(groups), f"in {count:,} groups")
    finally:
        threads.shutdown(cancel_futures=True)
    return tables
