"""Growing a clustering by splits, a level at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from ...distances import Distance
from ...rows import Array, Rows
from ..lloyd import Run, Stop, lloyd
from ..sampling import draw

# The centres that the next level starts from, or None when the clustering is complete.
Policy = Callable[[Rows, Run], Array | None]


def whole(rows: Rows, distance: Distance) -> Run:
    """All the rows as one cluster: where growing starts."""
    return lloyd(rows, distance, [distance.as_centres(draw(rows, 1, "whole").rows)], Stop())[0]


def grow(rows: Rows, distance: Distance, run: Run, policy: Policy, stop: Stop) -> Iterator[Run]:
    """Yield `run` and each level after it, until the policy ends or a level comes round again."""
    seen = set()
    while (level := (len(run.centres), f"{run.cost:.9e}")) not in seen:
        seen.add(level)
        yield run
        if (centres := policy(rows, run)) is None:
            return
        (run,) = lloyd(rows, distance, [centres], stop)


def last(levels: Iterable[Run]) -> Run:
    return deque(levels, maxlen=1)[0]
