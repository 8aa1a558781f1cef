"""How much work a fit of many centres does.

It starts with several times too many clusters, and dissolves the weakest a few at a time. As in
Ward's agglomeration, tight groups then keep their own centres, and the rest are evenly spread.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

# The start has at most 512 MB of float32 centres, or so many times k if that is more.
_MOST_START_VALUES, _LEAST_START = 1 << 27, 1.5
_LEAST_SCANNED, _MOST_SCANNED = 512, 4096  # centres that a row may meet in a scan
_POLISH_RECALL = (
    0.99  # A polish has few scans, and starts with each row at the centre that it finds.
)


class Step(NamedTuple):
    """A sweep, and then perhaps a change in the number of clusters."""

    heat: float  # A row's pull on its own mean counts so many times more, which shakes it loose.
    surplus: float | None = None  # clusters to have: on a log scale, 0 is k and 1 as at the start


class Probing(NamedTuple):
    recall: float
    most: int


Round = tuple[Step, ...]  # what follows one scan of the centres


def _resizing(*surpluses: float) -> Round:
    return tuple(Step(2.0, surplus) for surplus in surpluses)


def _cooling(*heats: float) -> Round:
    return tuple(map(Step, heats))


@dataclass(frozen=True)
class Effort:
    rounds: tuple[Round, ...]  # that lead to k clusters
    polish: tuple[Round, ...]  # on all the driver's rows, if those rounds had only some
    start: float  # times k
    recall: float  # the share of the best centres that a scan should find
    scanned: float  # the share of k that a scan may meet for that
    # Rows for each centre: in the first rounds, on the driver, and in an epoch of batches.
    first: int
    held: int
    batched: int
    worth: float  # the share of the cost that an exact iteration must save

    def first_count(self, k: int, rows: int, width: int) -> int:
        """The clusters to start with. Most need several rows, to be judged by."""
        room = max(_MOST_START_VALUES // width, _LEAST_START * k)
        return int(min(self.start * k, k + (rows - k) // 4, room))

    def probing(self, k: int, polishing: bool = False) -> Probing:
        recall = _POLISH_RECALL if polishing else self.recall
        return Probing(recall, min(max(int(self.scanned * k), _LEAST_SCANNED), _MOST_SCANNED))


# Each rise cuts wide clusters, which finds the groups and far rows that the start missed.
_DESCENT = _resizing(0.78, 0.55), _resizing(0.6, 0.38, 0.18), _resizing(0.07, 0) + _cooling(2, 2)
_BREATH = _resizing(0.12, 0.12, 0.07, 0.03, 0) + _cooling(3, 3)
_WARM, _FREEZE = _cooling(4, 4, 4, 3, 3), _cooling(1.5, 0.7, 0, 0)
_QUICK = _resizing(0.5, 0), _cooling(1, 0)

EFFORTS = {
    "low": Effort(
        _QUICK, (), start=2, recall=0.7, scanned=0.1, first=128, held=128, batched=0, worth=0.05
    ),
    "medium": Effort(
        (*_DESCENT, _FREEZE),
        (_WARM, _FREEZE),
        start=6,
        recall=0.94,
        scanned=0.25,
        first=256,
        held=1024,
        batched=4096,
        worth=0.01,
    ),
    "high": Effort(
        (*_DESCENT, *[_BREATH] * 5, _FREEZE, _FREEZE),
        (_WARM, _WARM, _FREEZE),
        start=8,
        recall=0.99,
        scanned=0.5,
        first=512,
        held=4096,
        batched=16_384,
        worth=0.001,
    ),
}
