"""How a row of the input becomes a point: the same in training and in `transform`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..distances import Distance
from ..rows import Array, Matrix, RowInfo, Rows
from .scaling import Scaling

_SCALING = "scaling."  # begins the saved names of its parts


@dataclass(frozen=True)
class Space:
    """The features as they were in training: names, statistics in input units, and scaling."""

    names: list[str]
    mean: Array
    std: Array
    scaling: Scaling = field(default_factory=Scaling)
    levels: Any = ()  # of each categorical column

    @staticmethod
    def of(names: list[str], info: RowInfo, scaling: Scaling, levels: Any = ()) -> Space:
        return Space(names, info.mean, info.variance**0.5, scaling, levels)

    def points(self, rows: Rows, distance: Distance) -> Rows:
        """The rows as the distance sees them; the same rows if that changes nothing."""
        plain = type(distance).prepare is Distance.prepare and not self.scaling.arrays()
        points = rows if plain else rows.derive(to_points, (self.scaling, distance))
        distance.check(points)
        return points

    def state(self) -> dict[str, Any]:
        scaling = {_SCALING + name: part for name, part in self.scaling.arrays().items()}
        columns = {"names": self.names, "mean": self.mean, "std": self.std, "levels": self.levels}
        return columns | scaling

    @staticmethod
    def from_state(state: dict[str, Any]) -> Space:
        parts = {
            key.removeprefix(_SCALING): state[key] for key in state if key.startswith(_SCALING)
        }
        return Space(state["names"], state["mean"], state["std"], Scaling(**parts), state["levels"])


def to_points(rows: Matrix, shared: tuple[Scaling, Distance]) -> Matrix:
    scaling, distance = shared
    return distance.prepare(scaling.apply(rows))
