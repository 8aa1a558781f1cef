"""The stages of training: the search on the driver's codes, and then batches if rows are left."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...distances import Distance
from ...distances.index import Index
from ...kernels.euclidean.codes import FARTHEST, Codes, Frame
from ...kernels.euclidean.hartigan import WEIGHT
from ...rows import Array, Rows, dense, salt, slices
from ..checkpoints import Watch
from ..lloyd import record
from ..progress import announce
from ..repeats import totals
from ..sampling import sample
from . import batches
from .effort import Effort, Probing, Round
from .sample import Draw, capacity, collect, thinned
from .search import Search

_PILOT_ROWS = 512  # that decide the frame, and how many cells a batch probes
_HEAT_ROWS = 256  # In larger clusters a row pulls less, so the heat is raised in proportion.
_WORTH_THINNING = 1.5  # times the rows that the first rounds need
# Groups that overlap in many dimensions gather in their clusters slowly. A round of the polish is
# run up to so many times, while it multiplies the variance that the clusters explain by this.
_REPEATS, _GATHERING = 4, 1.01
_AT_ONCE = 4096  # centres that are converted


class _Stage(NamedTuple):
    rounds: tuple[Round, ...]
    first: int  # the step of its first round
    probing: Probing
    repeats: int = 1  # the most, of any round but the last


@dataclass
class Trainer:
    """Its steps are the search's rounds and then the batches. Each leaves a checkpoint."""

    rows: Rows
    distance: Distance
    k: int
    effort: Effort
    seed: Any
    watch: Watch = field(default_factory=Watch)
    kept: dict[str, Any] = field(default_factory=dict)  # more for each checkpoint to hold

    def __post_init__(self) -> None:
        announce("sampling")
        pilot = dense(sample(self.rows, _PILOT_ROWS, (self.seed, "pilot")).rows)
        self.frame = Frame.around(pilot)
        self._trial = self.frame.encode(pilot)
        self._held = capacity(self.k, self.rows.info.width, self.effort.held)
        distinct = totals(self.rows).distinct
        thin = min(distinct, self._held) > _WORTH_THINNING * self.effort.first * self.k
        self._polish = self.effort.polish if thin else ()
        self._rounds = len(self.effort.rounds) + len(self._polish)
        most = min(distinct, self.effort.batched * self.k)
        self._epochs = batches.epoch_sizes(self._held, most) if most > self._held else []

    def means(self, saved: dict[str, Array]) -> Array | None:
        """Up to k, in the frame, from the `saved` step on; None if codes cannot serve the rows."""
        info, done = self.rows.info, int(saved.get("step", 0))
        if (info.high - info.low).max() > FARTHEST * self.frame.unit:
            return None
        if "means" in saved:
            means, expected, seen = saved["means"], saved["expected"], saved["seen"]
            running = batches.Running(means, expected, seen, float(saved["radius"]))
        elif (searched := self._searched(done, saved)) is None:
            return None
        else:
            running = searched
        return self._batched(max(0, done - self._rounds), running)

    def _searched(self, done: int, saved: dict[str, Array]) -> batches.Running | None:
        codes, weights = collect(self.rows, self.frame, self._held, (self.seed, "held"))
        if len(weights) <= self.k:
            return None
        announce("seeding")
        effort, k, search = self.effort, self.k, None
        if done <= len(effort.rounds):
            some = codes, weights
            if self._polish:
                some = thinned(codes, weights, effort.first * k, self.seed)
            stage = _Stage(effort.rounds, 0, effort.probing(k))
            count = effort.first_count(k, *some[0].values.shape)
            start = saved if done else thinned(*some, count, (self.seed, "seeds"))[0]
            if not (search := self._stage(stage, *some, start, done, count)):
                return None
        if self._polish:
            probing = effort.probing(k, polishing=True)
            stage = _Stage(self._polish, len(effort.rounds), probing, _REPEATS)
            start = Codes.of(search.clusters.means) if search else saved
            if not (search := self._stage(stage, codes, weights, start, done, k)):
                return None
        assert search is not None
        sizes = search.clusters.sizes[:, WEIGHT]
        radius = np.sqrt(search.cost / sizes.sum()) or 1.0
        return batches.Running(search.clusters.means, sizes, np.zeros((len(sizes), 3)), radius)

    def _stage(
        self,
        stage: _Stage,
        codes: Codes,
        weights: Array,
        start: Codes | dict[str, Array],
        done: int,
        count: int,
    ) -> Search | None:
        """Search from `count` centres, or from a checkpoint; None if the codes are too coarse."""
        rounds, first, probing, repeats = stage
        sphere = 0.0 if self.distance.centred else self.frame.unit**2
        if isinstance(start, dict):
            search = Search(codes, weights, sphere, start["order"], start["labels"])
        else:
            search = Search.around(codes, weights, sphere, start, probing, self.seed)
        hotter = max(1, len(search.order) / (_HEAT_ROWS * self.k))

        def sweep(sweeps: Round) -> None:
            for heat, surplus in sweeps:
                search.sweep(heat * hotter)
                if surplus is not None:
                    search.resize(round(self.k * (count / self.k) ** surplus))

        for step, sweeps in list(enumerate(rounds, first))[max(0, done - first) :]:
            last, seed = step == first + len(rounds) - 1, (self.seed, step)
            if step > first:
                search.scan(probing, seed)
            for _ in range(0 if last else repeats - 1):
                before = search.explained
                sweep(sweeps)
                if search.explained < _GATHERING * before:
                    break
                search.scan(probing, seed)
            else:
                sweep(sweeps)
            if last:
                search.reach(self.k)
                if search.is_blurred():
                    return None
            search.settle()
            state = {"order": search.order, "labels": search.clusters.labels}
            self._report(step + 1, search.cost, state)
        return search

    def _batched(self, done: int, running: batches.Running) -> Array:
        for step in range(done, batches.BATCHES * len(self._epochs)):
            epoch, number = divmod(step, batches.BATCHES)
            if step == done or not number:
                draw = Draw.of(self.rows, self._epochs[epoch], (self.seed, "epoch", epoch))
            centres = running.means
            if not self.distance.centred:
                centres = self.frame.inside(self.centres(centres, np.float32))
            index = Index.of(Codes.of(centres), salt((self.seed, "batch", step)))
            index = index.tuned(self._trial, *self.effort.probing(self.k, polishing=True))
            moves = running.update(self.rows, draw, number, self.frame, centres, index)
            cost = running.seen[:, batches.COST].sum() * batches.BATCHES / (number + 1)
            if number == batches.BATCHES - 1 and epoch < len(self._epochs) - 1:
                running.end_epoch(moves, index)
            del moves, index, centres  # They are large, and the next are made before they would go.
            self._report(self._rounds + step + 1, cost, vars(running))
        return running.means

    def centres(self, means: Array, kind: Any = np.float64) -> Array:
        """The best centres among the rows, for means in the frame."""
        centres = np.empty((len(means), self.rows.info.width), kind)
        for part in slices(len(means), _AT_ONCE):
            points = self.frame.outside(means[part])
            # Where unit rows cancel, every direction costs the same.
            centres[part] = self.distance.from_means(points, np.eye(1, points.shape[1]))
        return centres

    def _report(self, step: int, cost: float, state: dict[str, Any]) -> None:
        cost *= self.frame.unit**2 / (1 if self.distance.centred else 2)
        steps = self._rounds + batches.BATCHES * len(self._epochs)
        entry = record(step, float(cost)) | {"stage": "search"}
        self.watch.report(entry, lambda: self.kept | state | {"step": step}, step / steps)
