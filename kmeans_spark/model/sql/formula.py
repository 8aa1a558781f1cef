"""A row's costs and cluster in SQL.

Rounding decides near-ties, so every operation is the kernels' own, in the kernels' order.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...kernels.simd import STEP
from ...kernels.sphere import EARTH_RADIUS, RADIAN, SINE_TERMS
from ...rows import Array
from ..kinds.balanced import OffsetCentres
from ..kinds.bisected import Bisected
from ..kinds.linked import LinkedCells
from ..predictor import Predictor
from .inputs import Row
from .script import Script, case, extreme

MAX_WIDTH = 400
MAX_DEPTH = 40  # Spark overflows its stack on an expression that is a few hundred deep.
MAX_TERMS = 10_000  # centres times coordinates
VALID = -1
_DISTANCES = ("euclidean", "cosine", "haversine", "manhattan", "chebyshev")
_TINY = 1e-140  # only beside a smaller centre can a gap's square underflow


def centres_of(predictor: Predictor) -> Array:
    """Those that a row is measured against."""
    fitted = predictor.fitted
    return fitted.tree.centres if isinstance(fitted, Bisected) else fitted.centres


def obstacle(predictor: Predictor) -> str | None:
    """Why there is no formula for this model."""
    if predictor.features.reads_text:
        return "it labels sequences"
    others = Bisected | LinkedCells | OffsetCentres
    if not (predictor.fitted.nearest_wins or isinstance(predictor.fitted, others)):
        return "it does not label a row by its distances to centres"
    if (name := predictor.distance.name) not in _DISTANCES:
        return f"its distance is {name}, and SQL is written only for {', '.join(_DISTANCES)}"
    if isinstance(predictor.fitted, Bisected) and _depth(predictor.fitted) > MAX_DEPTH:
        return f"it is too large, with a tree of more than {MAX_DEPTH} levels"
    count, width = centres_of(predictor).shape
    if width > MAX_WIDTH:
        return f"it is too large, with {width:,} features where the limit is {MAX_WIDTH:,}"
    if count * width > MAX_TERMS:
        size = f"{count:,} centres of {width:,} values"
        return f"it is too large, with {size} where the limit is {MAX_TERMS:,} values in all"
    return None


class Formula:
    """Adds the steps up to the row's `point`, and its `fault`: the first check that it fails."""

    def __init__(self, script: Script, predictor: Predictor, row: Row) -> None:
        self.script, self.predictor = script, predictor
        self.measure, self.centres = predictor.distance.name, centres_of(predictor)
        values, tests = row.values, [test for test, _ in row.checks]
        if self.measure == "cosine":
            values = script.let(values)
            tests.append(" OR ".join(f"{x} <> 0" for x in values))
        faults = [(f"NOT COALESCE({test}, FALSE)", at) for at, test in enumerate(tests)]
        fault = case(faults, VALID) if faults else str(VALID)
        *self.point, self.fault = script.let([*self._scaled(values), fault])
        if (mix := predictor.fitted.space.scaling.mix) is not None:
            self.point = script.let(self._dot(self.point, column) for column in mix.T)
        if self.measure == "cosine":
            self.point = self._unit(self.point)

    def costs(self) -> list[str]:
        if isinstance(fitted := self.predictor.fitted, OffsetCentres):
            pairs = zip(self.centres, map(self.script.number, fitted.offsets), strict=True)
            return [f"{self._cost(centre)} + {offset}" for centre, offset in pairs]
        if self.measure != "manhattan":
            return [self._cost(centre) for centre in self.centres]
        # Its kernel adds from left to right, so a long sum takes several steps.
        terms = [[f"ABS{gap}" for gap in self._gaps(centre)] for centre in self.centres]
        while len(terms[0]) > MAX_DEPTH:
            sums = self.script.let(" + ".join(each[:MAX_DEPTH]) for each in terms)
            terms = [[total, *each[MAX_DEPTH:]] for total, each in zip(sums, terms, strict=True)]
        return [" + ".join(each) for each in terms]

    def cluster(self) -> str:
        """Null for an invalid row."""
        fitted, costs = self.predictor.fitted, self.script.let(self.costs())
        if isinstance(fitted, Bisected):
            found = _descent(fitted, costs)
        else:
            ids = fitted.groups if isinstance(fitted, LinkedCells) else range(len(costs))
            found = self._nearest(costs, list(ids))
        return case([(f"{self.fault} = {VALID}", found)])

    def _scaled(self, values: Sequence[str]) -> list[str]:
        """As `Scaling.apply`, before its `mix`."""
        scaling, number = self.predictor.fitted.space.scaling, self.script.number
        if scaling.sphere:
            return self._on_sphere(*values)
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
        return list(values)

    def _on_sphere(self, north: str, east: str) -> list[str]:
        """As the kernel `on_sphere`."""
        let, number = self.script.let, self.script.number
        folded = f"GREATEST(LEAST({east}, 180 - {east}), -180 - {east})"
        degrees = f"90 - ABS({north})", f"90 - ABS({east})", folded, north
        angles = let(f"({each}) * {number(RADIAN)}" for each in degrees)
        across, x, y, z = let(map(self._sine, angles))
        radius = number(EARTH_RADIUS)
        return [f"{radius} * {across} * {x}", f"{radius} * {across} * {y}", f"{radius} * {z}"]

    def _sine(self, angle: str) -> str:
        if not self.script.names_values:  # The polynomial would repeat the angle twenty times.
            return f"SIN({angle})"
        square = self.script.call("tiny_square", angle, angle)
        total, *terms = map(self.script.number, SINE_TERMS)
        for term in terms:
            total = f"({total} * ({square}) + {term})"
        return f"{total} * {angle}"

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
        return _in_lanes(terms) or self.script.number(0)

    def _gaps(self, centre: Array) -> list[str]:
        return [f"({x} - {self.script.number(c)})" for x, c in zip(self.point, centre, strict=True)]

    def _cost(self, centre: Array) -> str:
        gaps = self._gaps(centre)
        if self.measure == "chebyshev":
            return extreme("GREATEST", [f"ABS{gap}" for gap in gaps])
        kinds = ["tiny_square" if abs(c) < _TINY else "square" for c in centre]
        sums = [
            f"({x} + {self.script.number(-c)})" for x, c in zip(self.point, centre, strict=True)
        ]
        return _in_lanes(list(map(self.script.call, kinds, gaps, sums)))

    def _nearest(self, costs: Sequence[str], ids: Sequence[int]) -> str:
        """The first centre wins a tie."""
        nearest = case(zip(costs, ids, strict=True), of=extreme("LEAST", costs))
        by_offsets = isinstance(self.predictor.fitted, OffsetCentres)
        if self.measure != "cosine" or self.centres.all() or by_offsets:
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


def _depth(fitted: Bisected) -> int:
    depths = [0]
    for parent in fitted.tree.splits:
        depths += [depths[parent] + 1] * 2
    return max(depths)


def _descent(fitted: Bisected, costs: Sequence[str]) -> str:
    """As `SplitTree.descend`. Children come after their parent, so they are written first."""
    below = {node: str(cluster) for cluster, node in enumerate(fitted.tree.leaves.tolist())}
    for node, left in reversed(list(enumerate(fitted.tree.first_child.tolist()))):
        if left:
            below[node] = case(
                [(f"{costs[left + 1]} < {costs[left]}", below[left + 1])], below[left]
            )
    return below[0]
