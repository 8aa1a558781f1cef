"""Labelling each row by the model of its group."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...distances import Distance
from ...errors import InputError
from ...rows import Array, Block, Matrix, dense, is_sparse
from ..decoding import Inquest
from ..features import Options
from ..kinds.centres import Centres, Question, Scores
from ..predictor import Predictor
from ..space import to_points
from .fitted import Groups
from .keys import UNSEEN

NO_MODEL = "noModel"  # an output of every row: whether its group lacks a model
# A call for one group takes as long as a third of a pass over a batch for one centre.
_GROUPS_A_CENTRE = 3
_NEUTRAL = {"knee": 0.0, "pivot": 0.0, "shift": 0.0, "scale": 1.0}  # as if it were left out


def predictor_of(fitted: Centres, options: Options) -> Predictor:
    if isinstance(fitted, Groups):
        return GroupPredictor(fitted, options)
    return Predictor(fitted, options)


@dataclass(frozen=True)
class GroupPredictor(Predictor):
    """Its column is a struct: the key, and then the features' array or the fields of their struct.

    A row gets no outputs if its group was not in training, or has no model.
    """

    fitted: Groups

    @cached_property
    def group_columns(self) -> list[str]:
        names, count = self.options.get("groupCol") or [], len(self.fitted.kinds)
        if len(names) != count:
            raise InputError(f"groupCol must name {count}, as in training; it names {len(names)}.")
        return names

    @property
    def fill(self) -> Array | None:
        """Gaps stay open while rows are decoded, since each group has its own means."""
        return None if super().fill is None else np.full(len(self.fitted.space.names), np.nan)

    @property
    def outside(self) -> Callable[[Matrix], Array | None] | None:
        return self.distance.outside if self.fill is None else None

    def types(self, keys: Collection[str]) -> dict[str, str]:
        own = super().types([key for key in keys if key != NO_MODEL])
        return {key: own.get(key, "boolean") for key in keys}

    def label(self, column: Any, keys: Sequence[str]) -> Any:
        own = [key for key in keys if key != NO_MODEL]
        parts = dict(zip(own, super().label(column, own).flatten(), strict=True))
        if NO_MODEL in keys:
            parts[NO_MODEL] = pa.array(self.groups_of(column.field(0)) == UNSEEN)
        return pa.StructArray.from_arrays([parts[key] for key in keys], list(keys))

    def groups_of(self, keys: Any) -> Array:
        """Each key's position, or UNSEEN if it has no model."""
        places = self.fitted.index.places(keys)
        return np.where(self.fitted.counts[places] > 0, places, UNSEEN)

    def scored(
        self, column: Any, keys: Collection[str], encoded: bool = False
    ) -> tuple[Scores, Array, Inquest]:
        group_keys, *parts = column.flatten()
        values = parts[0]
        if len(parts) > 1:
            names = [each.name for each in column.type][1:]
            values = pa.StructArray.from_arrays(parts, names, mask=values.is_null())
        rows, places, census = self.decoded(values)
        groups = self.groups_of(group_keys)[places]
        rows, kept = rows.astype(np.float64, copy=False), groups != UNSEEN
        if self.fill is not None:
            rows, inside = imputed(
                rows, lambda at: self._means[groups[at[0]], at[1]], self.distance
            )
            kept &= inside
        if not kept.all():
            rows, places, groups = rows[kept], places[kept], groups[kept]
        if not len(places):
            return {}, places, census
        outputs = self.fitted.outputs().keys() & keys
        if self._scalings and outputs <= {"prediction", "distance"} and not is_sparse(rows):
            return self._at_once(rows, groups), places, census
        return self._in_turn(rows, groups, outputs), places, census

    @cached_property
    def _means(self) -> Any:
        return self.fitted.by_column("mean", 0)

    @cached_property
    def _scalings(self) -> list[Any]:
        """Every group's knee, pivot, shift and scale; or nothing, if groups are scored in turn."""
        fitted = self.fitted
        many = len(fitted.table) > _GROUPS_A_CENTRE * fitted.count
        if not (many and fitted.kind.nearest_wins) or "scaling.mix" in fitted.table.column_names:
            return []
        return [fitted.by_column(f"scaling.{name}", value) for name, value in _NEUTRAL.items()]

    def _at_once(self, rows: Array, groups: Array) -> Scores:
        """All rows against their own group's first centre, then its second, and so on."""
        knee, pivot, shift, scale = (None if x is None else x[groups] for x in self._scalings)
        if knee is not None and pivot is not None:  # as in `Scaling.apply`
            rows, bent = rows.copy(), knee > 0
            rows[bent] = np.arcsinh((rows[bent] - pivot[bent]) / knee[bent])
        rows = rows if shift is None else rows - shift
        rest = replace(self.fitted.example.space.scaling, **dict.fromkeys(_NEUTRAL))
        block = Block.of(to_points(rows if scale is None else rows / scale, (rest, self.distance)))
        starts, last = self.fitted.starts[groups], self.fitted.counts[groups] - 1
        own = np.arange(len(block), dtype=np.int32)
        labels, least = np.zeros_like(own), np.full(len(own), np.inf)
        for cluster in range(last.max() + 1):
            centres = self.fitted.centres.take(starts + np.minimum(cluster, last), axis=0)
            costs = self.distance.costs(block, centres, own)
            labels[costs < least] = cluster
            least = np.minimum(least, costs)
        return {"prediction": labels, "distance": self.distance.distances(least)}

    def _in_turn(self, rows: Matrix, groups: Array, wanted: Collection[str]) -> Scores:
        order, asked = (
            np.argsort(groups, kind="stable"),
            Question(wanted, self.distance, self.options),
        )
        found: Scores = {}
        for own in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            if (group := int(groups[own[0]])) not in self._members:
                self._members[group] = self.fitted.member(group, self.options)
            scores = self._members[group].score(rows[own], asked)
            for key in wanted:
                if key not in found:
                    found[key] = np.empty(len(groups), scores[key].dtype)
                found[key][own] = scores[key]
        return found

    @cached_property
    def _members(self) -> dict[int, Centres]:
        return {}


def imputed(
    rows: Matrix, means: Callable[[Any], Array], distance: Distance
) -> tuple[Matrix, Array]:
    """The rows with each NaN filled in, and a mask of those on which the distance is then defined.

    `means` is given the gaps' rows and columns.
    """
    if np.isnan(rows.data if is_sparse(rows) else rows).any():
        rows = dense(rows).copy()
        gaps = np.nonzero(np.isnan(rows))
        rows[gaps] = means(gaps)
    outside = distance.outside(rows)
    return rows, np.ones(rows.shape[0], bool) if outside is None else ~outside
