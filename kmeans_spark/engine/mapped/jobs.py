"""One job over the staged partitions, and their repair when files are lost.

Jobs run over a small persisted RDD of handles, which sends each task to its files. The same RDD
unpersisted stages a lost partition again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

from ...errors import EngineError
from .. import partitioning
from ..failures import CHANGED, explained
from .tasks import Handle, Outcome, Repair, Task

TRIES = 3  # at a job that must reach certain files
Merge = Callable[[Any, Any], Any]
Outcomes = dict[int, Outcome]  # by partition


@dataclass
class Jobs:
    fit: str
    handles: Any
    source: Any
    fingerprints: list[tuple[int, int]] | None = None  # of the partitions as they were first staged
    broadcasts: list[Any] = field(default_factory=list)  # that last until `release`
    before_pass: Callable[[], None] = lambda: None  # It may `exchange` the partitions.

    def exchange(self, other: Jobs) -> None:
        """Swap partitions with another staging of the same rows."""
        for name in ("fit", "handles", "source", "fingerprints"):
            mine = getattr(self, name)
            setattr(self, name, getattr(other, name))
            setattr(other, name, mine)

    def run(self, action: Callable[[Handle], list[Any]], merge: Merge, result_bytes: int) -> Any:
        """The merged results of an action on every partition."""
        task = Task(action, self.fingerprints)
        with explained(read_before=self.fingerprints is not None):
            results = self.handles.mapPartitionsWithIndex(task)
            levels = partitioning.merge_levels(self.handles.getNumPartitions(), result_bytes)
            for count, width in levels:
                groups = results.repartitionAndSortWithinPartitions(count, partial(_group, width))
                results = groups.mapPartitions(partial(merge_neighbours, merge))
            outcomes = self._recovered(task, unchanged(results.collect()))
        return next(iter(merged(outcomes, merge)), None)

    def _recovered(self, task: Task, outcomes: Outcomes) -> Outcomes:
        outcomes = retried(outcomes, partial(_run_on, self.handles, task))
        for _ in range(TRIES):
            # Zipped with its handle, the rebuild runs on the executor that later passes will use.
            if missing := lost(outcomes):
                outcomes |= _run_on(self.handles.zip(self.source), Repair(self.fit, task), missing)
        if lost(outcomes):
            raise EngineError("Scratch files vanish as they are written: check spark.local.dir.")
        return outcomes

    def release(self) -> None:
        self.handles.unpersist()
        while self.broadcasts:
            self.broadcasts.pop().destroy()


def _run_on(rdd: Any, task: Any, partitions: Iterable[int]) -> Outcomes:
    return unchanged(rdd.context.runJob(rdd.mapPartitionsWithIndex(task), list, partitions))


def retried(outcomes: Outcomes, run: Callable[[list[int]], Outcomes]) -> Outcomes:
    """Run the tasks that were scheduled off their executor again, for as long as that helps.

    With free slots, locality holds.
    """
    before: list[int] = []
    while (missing := lost(outcomes)) and missing != before:
        before, outcomes = missing, outcomes | run(missing)
    return outcomes


def unchanged(outcomes: Sequence[tuple[int, Outcome]]) -> Outcomes:
    if any(outcome.status == "changed" for _, outcome in outcomes):
        raise EngineError(CHANGED)
    return dict(outcomes)


def lost(outcomes: Outcomes) -> list[int]:
    return sorted(index for index, outcome in outcomes.items() if outcome.status == "lost")


def merged(outcomes: Outcomes, merge: Merge) -> list[Any]:
    """All their values as one, if there are any."""
    values = [value for i in sorted(outcomes) for value in outcomes[i].values]
    return values and [reduce(merge, values)]


def _group(width: int, index: int) -> int:
    return index // width


def merge_neighbours(
    merge: Merge, outcomes: Iterable[tuple[int, Outcome]]
) -> list[tuple[int, Outcome]]:
    """Failures pass through, and keep their place in order."""
    runs: list[tuple[int, Outcome]] = []
    for index, outcome in outcomes:
        if runs and runs[-1][1].status == outcome.status == "done":
            values = runs[-1][1].values + outcome.values
            runs[-1] = (runs[-1][0], Outcome("done", values and [reduce(merge, values)]))
        else:
            runs.append((index, outcome))
    return runs
