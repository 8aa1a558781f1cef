"""A row's cluster and distance in SQL.

Rounding decides near-ties, so every operation is the kernels' own, in the kernels' order.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...kernels.simd import STEP
from ...rows import Array
from ..kinds.bisected import Bisected
from ..kinds.linked import LinkedCells
from ..predictor import Predictor
from .inputs import Row
from .script import Script, case, extreme

MAX_WIDTH = 400  # Engines parse a sum by recursion.
MAX_TERMS = 10_000  # centres times coordinates
_DISTANCES = ("euclidean", "cosine", "manhattan", "chebyshev")
_TINY = 1e-140  # only beside a smaller centre can a gap's square underflow


def centres_of(predictor: Predictor) -> Array:
    """Those that a row is measured against."""
    fitted = predictor.fitted
    return fitted.tree.centres if isinstance(fitted, Bisected) else fitted.centres


def obstacle(predictor: Predictor) -> str | None:
    """Why there is no formula for this model."""
    if predictor.features.reads_text:
        return "it labels sequences"
    if not (predictor.fitted.nearest_wins or isinstance(predictor.fitted, Bisected | LinkedCells)):
        return "it does not label a row by its distances to centres"
    if (name := predictor.distance.name) not in _DISTANCES:
        return f"its distance is {name}, and SQL is written only for {', '.join(_DISTANCES)}"
    count, width = centres_of(predictor).shape
    if width > MAX_WIDTH:
        return f"it is too large, with {width:,} features where the limit is {MAX_WIDTH:,}"
    if count * width > MAX_TERMS:
        size = f"{count:,} centres of {width:,} values"
        return f"it is too large, with {size} where the limit is {MAX_TERMS:,} values in all"
    return None


class Formula:
    def __init__(self, script: Script, predictor: Predictor, row: Row) -> None:
        self.script, self.predictor = script, predictor
        self.measure, self.centres = predictor.distance.name, centres_of(predictor)
        self.tests = [test for test, _ in row.checks]
        values = row.values
        if self.measure == "cosine":
            values = script.let(values)
            self.tests.append(f"({' OR '.join(f'{x} <> 0' for x in values)})")
        self.point = self._scaled(values)
        if self.measure == "cosine":
            self.point = self._unit(self.point)

    def outputs(self) -> dict[str, str]:
        """By their keys in `Centres.outputs`. They are null for an invalid row."""
        fitted = self.predictor.fitted
        costs = self.script.let(map(self._cost, self.centres))
        if isinstance(fitted, Bisected):
            found = {"prediction": _descent(fitted, costs)}
        else:
            (least,) = self.script.let([extreme("LEAST", costs)])
            ids = fitted.groups if isinstance(fitted, LinkedCells) else range(len(costs))
            found = {"prediction": self._nearest(costs, least, list(ids))}
            if self.measure == "euclidean":
                found["distance"] = f"SQRT({least})"
        valid = " AND ".join(self.tests)
        return {key: case([(valid, value)]) if valid else value for key, value in found.items()}

    def _scaled(self, values: Sequence[str]) -> list[str]:
        """As `Scaling.apply`."""
        scaling, number = self.predictor.fitted.space.scaling, self.script.number
        if scaling.knee is not None and scaling.pivot is not None:
            values = [
                self.script.call("asinh", f"({x} - {number(pivot)}) / {number(knee)}")
                if knee
                else x
                for x, pivot, knee in zip(values, scaling.pivot, scaling.knee, strict=True)
            ]
        if scaling.shift is not None:
            values = [f"({x} - {number(by)})" for x, by in zip(values, scaling.shift, strict=True)]
        if scaling.scale is not None:
            values = [f"{x} / {number(by)}" for x, by in zip(values, scaling.scale, strict=True)]
        point = self.script.let(values)
        if scaling.mix is None:
            return point
        return self.script.let(self._dot(point, column) for column in scaling.mix.T)

    def _unit(self, point: Sequence[str]) -> list[str]:
        """As the kernel `normalise`."""
        let, number = self.script.let, self.script.number
        (peak,) = let([extreme("GREATEST", [*(f"ABS({x})" for x in point), number(1e-300)])])
        point = let(f"{x} / {peak}" for x in point)
        squares = _in_lanes([self.script.call("tiny_square", x) for x in point])
        (shrink,) = let([f"{number(1)} / GREATEST(SQRT({squares}), {number(1)})"])
        return let(f"{x} * {shrink}" for x in point)

    def _dot(self, point: Sequence[str], vector: Array) -> str:
        terms = [f"{x} * {self.script.number(c)}" for x, c in zip(point, vector, strict=True) if c]
        return " + ".join(terms) or self.script.number(0)

    def _cost(self, centre: Array) -> str:
        gaps = [f"({x} - {self.script.number(c)})" for x, c in zip(self.point, centre, strict=True)]
        if self.measure == "manhattan":
            return " + ".join(f"ABS{gap}" for gap in gaps)
        if self.measure == "chebyshev":
            return extreme("GREATEST", [f"ABS{gap}" for gap in gaps])
        squares = [
            self.script.call("tiny_square", gap) if abs(c) < _TINY else f"{gap} * {gap}"
            for gap, c in zip(gaps, centre, strict=True)
        ]
        return _in_lanes(squares)

    def _nearest(self, costs: Sequence[str], least: str, ids: Sequence[int]) -> str:
        """The first centre wins a tie."""
        nearest = case(zip(costs, ids, strict=True), of=least)
        if self.measure != "cosine" or self.centres.all():
            return nearest
        # As `Cosine.assign`: centres at right angles to the row tie, however their lengths round.
        cosines = self.script.let(self._dot(self.point, centre) for centre in self.centres)
        first = case(zip(cosines, ids, strict=True), of="0")
        return case([(f"{extreme('GREATEST', cosines)} = 0", first)], nearest)


def _in_lanes(terms: Sequence[str]) -> str:
    """The sum as `squared_distance` takes it: along each of STEP lanes, and then by halving."""
    lanes = [" + ".join(terms[lane::STEP]) for lane in range(STEP)]
    while half := len(lanes) // 2:
        pairs = zip(lanes[:half], lanes[half:], strict=True)
        lanes = [f"{low} + ({high})" if high else low for low, high in pairs]
    return lanes[0]


def _descent(fitted: Bisected, costs: Sequence[str]) -> str:
    """As `SplitTree.descend`. Children come after their parent, so they are written first."""
    below = {node: str(cluster) for cluster, node in enumerate(fitted.tree.leaves.tolist())}
    for node, left in reversed(list(enumerate(fitted.tree.first_child.tolist()))):
        if left:
            below[node] = case(
                [(f"{costs[left + 1]} < {costs[left]}", below[left + 1])], below[left]
            )
    return below[0]
