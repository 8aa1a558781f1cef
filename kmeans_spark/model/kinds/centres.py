"""Models that label a row by its nearest centre."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from typing_extensions import Self

from ...distances import Distance
from ...distances.index import Prober, cell_count, widest_indexed
from ...distances.ranking import n_nearest
from ...kernels.hashing import row_hashes
from ...rows import Array, Block, Matrix
from ..features import Features, Options
from ..space import Space, to_points

Scores = dict[str, Array]  # by the output's key, a line for each row


class Output(NamedTuple):
    """A column that `transform` can add."""

    option: str  # that names it
    type: str  # in Spark's SQL


class Question(NamedTuple):
    """What is asked of a model. Its options may have been set after the fit."""

    wanted: Collection[str]
    distance: Distance
    options: Options


@dataclass(frozen=True, eq=False)
class Centres:
    """What every fit finds. A subclass adds fields, and the outputs that come from them."""

    space: Space
    centres: Array  # (k, d) among the points: scaled, and prepared for the distance

    nearest_wins: ClassVar[bool] = True  # whether a row's cluster is that of its nearest centre
    keys: ClassVar[tuple[str, ...]] = ()  # a subclass's fields that are saved as they are

    @property
    def count(self) -> int:
        """Of clusters."""
        return len(self.centres)

    def in_input_units(self) -> Array:
        """A centre for each cluster."""
        return self.space.scaling.invert(self.centres.copy())

    def features(self, options: Options) -> Features:
        return replace(Features.of(options, self.space.levels), dates=self.space.dates)

    def outputs(self) -> dict[str, Output]:
        """By the key under which `score` returns them."""
        prediction, distance = Output("predictionCol", "int"), Output("distanceCol", "double")
        return {"prediction": prediction, "distance": distance}

    def score(self, rows: Matrix, asked: Question) -> Scores:
        """At least the wanted outputs, for valid rows in the input's units."""
        points = to_points(rows, (self.space.scaling, asked.distance))
        return self.score_points(Block.of(points), asked)

    def score_points(self, block: Block, asked: Question) -> Scores:
        found = {"prediction": asked.distance.assign(block, self.centres, {})}
        if "distance" in asked.wanted:
            costs = asked.distance.costs(block, self.centres, found["prediction"])
            found["distance"] = asked.distance.distances(costs)
        return found

    def recolumned(self, change: Callable[[Array], Array]) -> Self:
        """With columns added to, or taken from, all that lies among the points."""
        return replace(self, centres=change(self.centres))

    def state(self) -> dict[str, Any]:
        """What is saved: JSON values and arrays. The keys, and their order, are the format."""
        own = {key: getattr(self, key) for key in self.keys}
        return {"centres": self.centres} | self.space.state() | own

    @classmethod
    def restored(cls, state: dict[str, Any], options: Options, **parts: Any) -> Self:
        parts |= {key: state[key] for key in cls.keys if key in state}
        return cls(Space.from_state(state), state["centres"], **parts)


@dataclass(frozen=True, eq=False)
class Ranked(Centres):
    """Centres that can also list each row's next nearest, for search and de-duplication."""

    def outputs(self) -> dict[str, Output]:
        return super().outputs() | {
            "nearest": Output("nearestCol", "array<int>"),
            "nearestDistances": Output("nearestDistancesCol", "array<double>"),
        }

    def score_points(self, block: Block, asked: Question) -> Scores:
        first_only = {"nearest", "nearestDistances"}.isdisjoint(asked.wanted)
        listed = 0 if first_only else asked.options["numNearest"]
        distance, probes, (k, width) = (
            asked.distance,
            asked.options.get("numProbes"),
            self.centres.shape,
        )
        if probes and probes < cell_count(k) and width <= widest_indexed(distance):
            labels, costs = self._prober.n_nearest(distance, block, listed or 1, probes)
        elif listed:
            labels, costs = n_nearest(distance, block, self.centres, listed)
        else:
            return super().score_points(block, asked)
        distances = distance.distances(costs)
        first = {"prediction": labels[:, 0].copy(), "distance": distances[:, 0].copy()}
        return first | {"nearest": labels, "nearestDistances": distances}

    @cached_property
    def _prober(self) -> Prober:
        return Prober.of(self.centres)

    def __getstate__(self) -> dict[str, Any]:
        """Without the index; and with the centres as float32, if that loses nothing."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        with np.errstate(over="ignore", under="ignore"):
            narrow = self.centres.astype(np.float32)
        return state | {"centres": narrow} if np.array_equal(narrow, self.centres) else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, centres=np.asarray(state["centres"], np.float64))


@dataclass(frozen=True, eq=False)
class Means(Ranked):
    cut: float | None = None  # after a trimmed fit, the distance beyond which a row is an outlier

    keys = ("cut",)

    def outputs(self) -> dict[str, Output]:
        flag = {} if self.cut is None else {"outlier": Output("outlierCol", "boolean")}
        return super().outputs() | flag

    def score_points(self, block: Block, asked: Question) -> Scores:
        if "outlier" not in asked.wanted:
            return super().score_points(block, asked)
        found = super().score_points(block, asked._replace(wanted={*asked.wanted, "distance"}))
        # The row at the cut may round otherwise now.
        cut = math.inf if self.cut is None else self.cut * (1 + 1e-12)
        return found | {"outlier": found["distance"] > cut}

    def state(self) -> dict[str, Any]:
        return {key: value for key, value in super().state().items() if value is not None}


@dataclass(frozen=True, eq=False)
class Medoids(Ranked):
    rows: Array  # the medoids exactly as they were in the input
    ids: list[Any] | None = None

    keys = ("rows", "ids")

    def in_input_units(self) -> Array:
        return self.rows.copy()

    def outputs(self) -> dict[str, Output]:
        return super().outputs() | {"medoid": Output("", "int")}  # the one that a row equals, or -1

    def score(self, rows: Matrix, asked: Question) -> Scores:
        if "medoid" not in asked.wanted:
            return super().score(rows, asked)
        medoids, hashes = row_hashes(self.rows), row_hashes(rows)
        order = np.argsort(medoids)
        at = order[np.minimum(np.searchsorted(medoids[order], hashes), len(order) - 1)]
        return {"medoid": np.where(medoids[at] == hashes, at, -1).astype(np.int32)}
