"""A stream's centres, their decayed weights, and how far it has come."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from typing_extensions import Self

from ...rows import Array
from ..features import Options
from .centres import Centres


class Progress(NamedTuple):
    batches: int = 0  # that had rows
    rows: int = 0
    last_batch: int | None = None
    replaced: tuple[int, ...] = ()  # the ids that the last batch gave to new clusters


@dataclass(frozen=True, eq=False)
class RunningMeans(Centres):
    weights: Array
    freshness: Array  # the decay since each cluster's last row
    progress: Progress

    keys = ("weights", "freshness")

    def state(self) -> dict[str, Any]:
        return super().state() | {"progress": list(self.progress)}

    @classmethod
    def restored(cls, state: dict[str, Any], options: Options, **parts: Any) -> Self:
        batches, rows, last, replaced = state["progress"]
        progress = Progress(batches, rows, last, tuple(replaced))
        return super().restored(state, options, progress=progress)
