"""How a row of the input becomes a point: the same in training and in `transform`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..distances import Distance
from ..errors import InputError
from ..rows import Array, Matrix, RowInfo, Rows
from ..text import listing
from .scaling import Scaling

_PARTS = ("shift", "scale", "mix", "knee", "pivot", "sphere")


@dataclass(frozen=True)
class Space:
    """The features as they were in training: names, statistics in input units, and scaling."""

    names: list[str]
    mean: Array
    std: Array
    scaling: Scaling = field(default_factory=Scaling)
    levels: Any = ()  # of each categorical column
    dates: dict[str, str] = field(default_factory=dict)  # as in `Features`
    treatment: dict[str, str] = field(default_factory=dict)  # by column: what was done, in words

    @staticmethod
    def of(names: list[str], info: RowInfo, scaling: Scaling, levels: Any = ()) -> Space:
        return Space(names, info.mean, info.variance**0.5, scaling, levels)

    def measured(self, info: RowInfo) -> Space:
        """The same preparation, with the statistics of other rows."""
        return replace(self, mean=info.mean, std=info.variance**0.5)

    def preparation(self) -> list[str]:
        """What was done to the columns: a sentence for those that were treated alike."""
        alike: dict[str, list[str]] = {}
        for name, done in self.treatment.items():
            alike.setdefault(done, []).append(name)
        return [f"{listing(names, 40)}: {done}." for done, names in alike.items()]

    def points(self, rows: Rows, distance: Distance) -> Rows:
        """The rows as the distance sees them; the same rows if that changes nothing."""
        plain = not distance.prepares and self.scaling.is_identity
        points = rows if plain else rows.derive(to_points, (self.scaling, distance))
        distance.check(points)
        return points

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self.scaling, name) for name in _PARTS}
        scaling = {f"scaling.{name}": part for name, part in parts.items() if part is not None}
        columns = {"names": self.names, "mean": self.mean, "std": self.std, "levels": self.levels}
        later = {"dates": self.dates, "treatment": self.treatment}
        return columns | scaling | {key: value for key, value in later.items() if value}

    @staticmethod
    def from_state(state: dict[str, Any]) -> Space:
        scaling = Scaling(*(state.get(f"scaling.{name}") for name in _PARTS))
        later = state.get("dates", {}), state.get("treatment", {})
        return Space(state["names"], state["mean"], state["std"], scaling, state["levels"], *later)


def to_points(rows: Matrix, shared: tuple[Scaling, Distance]) -> Matrix:
    scaling, distance = shared
    if scaling.sphere:  # They are on it already.
        return scaling.apply(rows)
    if distance.on_sphere:
        raise InputError("The haversine distance needs a model that was fitted with it.")
    return distance.prepare(scaling.apply(rows))
