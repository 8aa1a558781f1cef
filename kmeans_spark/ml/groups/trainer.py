"""Fitting one group after another, on the driver or in a task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ...algorithms.group_fit import GroupFit
from ...algorithms.repeats import merged, totals
from ...distances import Distance
from ...errors import InputError
from ...kernels.hashing import row_hashes
from ...memory import MemoryRows
from ...model.features import Features, Options
from ...model.groups.fitted import Member, tabulated
from ...model.groups.predictor import imputed
from ...model.kinds.centres import Centres
from ...model.preparation.learning import learn
from ...model.space import Space, to_points
from ...rows import Array, Block, Matrix, RowInfo, Rows, dense, is_sparse, unit_weights
from ..data.limits import SizeLimits
from ..data.training import Training
from .pieces import Piece, count_rows, unpacked

if TYPE_CHECKING:
    from ..base import Clusterer

NO_ROWS = "It has no valid row."
FEW_ROWS = "It has fewer distinct rows than k."
_AT_ONCE = 1000  # groups whose models are objects, before they become rows of a table


@dataclass(frozen=True)
class Trainer:
    estimator: Clusterer[Any]
    features: Features
    names: list[str]  # of the coordinates
    kind: type[Centres]
    quick: GroupFit | None  # in place of the estimator's `train`, where it suits
    limits: SizeLimits  # for one group

    @cached_property
    def _options(self) -> Options:
        return self.estimator.values()

    @cached_property
    def _distance(self) -> Distance:
        return self.estimator.distance()

    def check(self, centres: int) -> None:
        """Refuse too many centres in all the groups together."""
        asked_by = f"groups x {self.limits.asked_by}"
        replace(self.limits, centres=centres, asked_by=asked_by).check(len(self.names))

    def centres_for(self, groups: Iterable[Sequence[Piece]]) -> int:
        return sum(min(self.limits.centres, count_rows(own, len(self.names))) for own in groups)

    def tables(self, groups: Iterable[tuple[str, Iterable[Piece]]]) -> Iterator[Any]:
        """The models of these groups, as `tabulated` gives them."""
        members = (self._of_pieces(key, list(own)) for key, own in groups)
        while some := list(islice(members, _AT_ONCE)):
            yield tabulated(some)

    def _of_pieces(self, key: str, own: Sequence[Piece]) -> Member:
        rows, weights = unpacked(own, len(self.names))
        invalid = sum(each.invalid for each in own)
        try:
            if self._options["handleInvalid"] == "impute" and len(weights):
                rows, kept = imputed(
                    rows, lambda at: self._means(rows, weights)[at[1]], self._distance
                )
                rows, weights, invalid = rows[kept], weights[kept], invalid + int((~kept).sum())
            if not len(weights):
                return Member(key=key, invalid=invalid, note=NO_ROWS)
            block, quick = _ordered(rows, weights), self.quick
            if quick and not is_sparse(rows):
                distinct = 1 + int(np.count_nonzero(block.keys[1:] != block.keys[:-1]))
                if quick.holds(distinct, len(self.names)):
                    found = self._whole(block, distinct < len(block), quick)
                    return found._replace(key=key, invalid=invalid)
            return self.member(key, MemoryRows.split(block), invalid)
        except InputError as error:
            return Member(key=key, rows=len(weights), invalid=invalid, note=str(error))

    def _means(self, rows: Matrix, weights: Array) -> Array:
        block = _ordered(dense(rows), weights)
        known = block.weights @ ~np.isnan(block.rows)
        if not known.all():
            raise InputError(f"Column {self.names[known.argmin()]!r} has no value to impute from.")
        return block.weights @ np.nan_to_num(block.rows) / known

    def _space(self, rows: Rows) -> Space:
        method, weights = self._options["scaling"], self._options.get("columnWeights")
        return learn(rows, self.features, self.names, self._distance, method, weights)

    def _whole(self, block: Block, repeats: bool, quick: GroupFit) -> Member:
        """`_trained` for rows in the cache, with no passes, which would take most of the time."""
        rows = MemoryRows([block])
        rows.known = info = RowInfo.of(block, block.keys)
        space, block = self._space(rows), merged(block, block.keys) if repeats else block
        points = replace(block, rows=to_points(block.rows, (space.scaling, self._distance)))
        found, sizes, cost = quick.whole(points)
        facts = cost, found.iterations, found.stop, self._shortfall(len(sizes))
        return Member(self.kind(space, found.centres), sizes, *facts, info.count, info.weight)

    def member(self, key: str, rows: Rows, invalid: int) -> Member:
        """The model of a group's valid rows, wherever they are."""
        try:
            found = self._trained(rows)._replace(weight=rows.info.weight)
        except InputError as error:
            found = Member(note=str(error))
        return found._replace(key=key, rows=rows.info.count, invalid=invalid)

    def _trained(self, rows: Rows) -> Member:
        info, quick, estimator = rows.info, self.quick, self.estimator
        data = Training.of(rows, estimator, self.names, None, self.features)
        if quick and not info.sparse and quick.suits(totals(data.rows).distinct, info.width):
            run = quick.sampled(data.rows)
            facts = run.cost, len(run.history), str(run.reason), self._shortfall(len(run.centres))
            return Member(self.kind(data.space, run.centres), run.tally.counts, *facts)
        model = estimator.train(estimator.prepared(replace(data, messages=())))
        found = model.summary
        facts = found.trainingCost, found.numIter, found.stopReason, " ".join(found.messages)
        return Member(model.fitted, found.clusterSizes, *facts)

    def _shortfall(self, clusters: int) -> str:
        return FEW_ROWS if clusters < self._options["k"] else ""


def _ordered(rows: Matrix, weights: Array) -> Block:
    """In an order that depends on their content alone, so that every sum rounds alike."""
    rows = rows if is_sparse(rows) else np.ascontiguousarray(rows)
    keys = row_hashes(rows)
    order = np.argsort(keys)
    plain = (weights == 1).all()
    if not (plain or np.diff(keys[order]).all()):
        order = np.lexsort((weights, keys))
    rows = rows[order] if is_sparse(rows) else rows.take(order, axis=0)  # which is quicker
    return Block(rows, unit_weights(len(keys)) if plain else weights[order], keys[order])
