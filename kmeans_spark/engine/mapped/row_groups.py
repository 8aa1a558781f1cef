"""Parquet row groups, as the batches that Spark would send. This is all that a worker imports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...model.decoding import numbers
from ...model.local.table import as_lists

_BATCH_VALUES = 1 << 18  # so that a batch stays in the cache from decoding to hashing
_BUFFER_BYTES = 1 << 16  # for each column; without it a whole row group is read at once


class Group(NamedTuple):
    path: Path
    number: int
    rows: int
    values: int


def outline(kind: Any) -> Any:
    """A type without what writers differ in: the kind of list, its item's name, and nullability."""
    if pa.types.is_struct(kind):
        return [(each.name, outline(each.type)) for each in kind]
    if hasattr(kind, "value_field"):
        return "list", outline(kind.value_type)
    return str(kind).removeprefix("large_")


@dataclass(frozen=True)
class Reader:
    features: list[str]
    whole: bool  # whether the one feature is an array or a Vector
    weight: str | None
    kinds: dict[str, Any]  # each column's `outline`
    row_type: Any  # of the features, once they are put together
    carried: Sequence[str] = ()

    def groups(self, listed: tuple[Path, int]) -> list[Group] | None:
        """None if the file is not the size that Spark listed, or Spark would convert its values."""
        path, size = listed
        with pq.ParquetFile(path) as file:
            found = [(each.name, outline(each.type)) for each in file.schema_arrow]
            footer = file.metadata
        if path.stat().st_size != size or any(found.count(x) != 1 for x in self.kinds.items()):
            return None
        leaves = [
            at
            for at in range(footer.num_columns if self.whole else 0)
            if footer.schema.column(at).path.startswith(f"{self.features[0]}.")
        ]
        result = []
        for number in range(footer.num_row_groups):
            group = footer.row_group(number)
            inside = sum(group.column(at).num_values for at in leaves)
            values = inside or group.num_rows * len(self.kinds)
            result.append(Group(path, number, group.num_rows, values))
        return [group for group in result if group.rows]

    def batches(self, groups: Sequence[Group]) -> Iterator[Any]:
        """They end early at a file that does not read, so the caller must count the rows."""
        # Page checksums stand in for Hadoop's, which Spark would verify.
        options = {"buffer_size": _BUFFER_BYTES, "page_checksum_verification": True}
        with suppress(OSError, IndexError, KeyError, pa.ArrowException):
            for path, together in groupby(groups, lambda group: group.path):
                some = list(together)
                size = max(1, min(_BATCH_VALUES * each.rows // each.values for each in some))
                wanted, names = [group.number for group in some], list(self.kinds)
                with pq.ParquetFile(path, pre_buffer=False, **options) as file:
                    batches = file.iter_batches(size, wanted, names, use_threads=False)
                    yield from map(self._converted, batches)

    def _converted(self, batch: Any) -> Any:
        names, weight = self.features, self.weight
        if pa.types.is_struct(self.row_type):
            parts = {"features": batch[names[0]]}
        elif self.whole:
            parts = {"features": batch[names[0]].cast(self.row_type, safe=False)}
        else:
            kind = self.row_type.value_type.to_pandas_dtype()
            by_column = np.array([numbers(batch[name]) for name in names], kind)
            parts = {"features": as_lists(by_column.T)}
        if weight:
            parts["weight"] = batch[weight].cast(pa.float64(), safe=False)
        parts |= {f"carried{at}": batch[name] for at, name in enumerate(self.carried)}
        return pa.record_batch(list(parts.values()), list(parts))
