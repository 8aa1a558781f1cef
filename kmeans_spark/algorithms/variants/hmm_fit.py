"""K-means whose centres are hidden Markov models (Zhong and Ghosh 2003), and its starting models.

Baum-Welch has many poor optima, and a poor model loses its sequences for good. So the search runs
on a sample: several partitions, several starts for each part's model, and then exchanges of the
least useful model for a split of another.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ...distances import Euclidean
from ...kernels.hmm import LANES
from ...memory import MemoryRows
from ...rows import Array, Block, Rows, State, salt
from ..checkpoints import Watch
from ..lloyd import Run, Stop, best_of_each, lloyd
from ..local_search.across_k import Ladder
from ..numbering import by_size
from ..pca import principal_scores
from ..sampling import sample
from ..seeding.kmeans_pp import kmeans_plus_plus
from .after_search import settled
from .hmm import HiddenMarkov

_SYMBOLS, _ALL_SYMBOLS = 30_000, 600_000  # in the sample: for each cluster, and in all
_SEQUENCES = 50, 1000  # for each cluster: the fewest and the most
_SYMBOL_BYTES = 12  # a stored code and its position
# Work, in symbols scored under a model: of a pass on the larger sample, and of refitting a symbol.
_SETTLING_SCORES, _REFIT_SCORES = 2e7, 3
_CYCLES = 8
_PROGRESS = 2e-4  # a cycle that gains less than this share of the cost is the last
_SWAPS = 50  # the most, in making a first partition
_BINS = 256  # for each kind of count in a profile
_LAGS = (1, 0, 3, None)  # the ways to make a first partition, in the order tried
_BRIEF, _THOROUGH = Stop(max_iter=12, tol=1e-4), Stop(max_iter=40, tol=2e-5)


def fit_sequences(
    rows: Rows, family: HiddenMarkov, k: int, seed: Any, tries: int, stop: Stop, watch: Watch
) -> Run:
    def start() -> list[Array]:
        block = _sample(rows, k, seed)
        models = _searched(block, family, min(k, len(block)), seed, tries)
        # Models converge slowly, over many iterations, most of which can be on a larger sample.
        size = int(_SETTLING_SCORES / (len(models) + _REFIT_SCORES) / _mean_length(rows))
        if 2 * len(block) <= size <= rows.info.count // 2:
            models = settled(_in_memory(sample(rows, size, (seed, "settle"))), family, models, stop)
        return [models]

    (run,) = watch.lloyd(rows, family, start, stop)
    return run.reordered(by_size(run.tally.counts))


def _searched(block: Block, family: HiddenMarkov, k: int, seed: Any, tries: int) -> Array:
    rows, runs = _in_memory(block), []
    # One model with spare states can hold several kinds of sequence, and then any partition fits
    # about as well. So a later one must win by more than overfitting gives: a nat a parameter.
    overfit = k * family.parameters * float(block.weights.mean())
    for attempt in range(tries if k > 1 else 1):
        labels = _divided(block, family, k, (seed, attempt), _LAGS[attempt % len(_LAGS)])
        models = _fitted(block, labels, family, (seed, attempt), 2)
        runs += lloyd(rows, family, [models], _BRIEF)
    best = reduce(lambda best, run: run if run.cost < best.cost - overfit else best, runs)
    (best,) = lloyd(rows, family, [best.centres], _THOROUGH)
    for cycle in range(min(2 + k, _CYCLES)):
        before = best.cost
        for change, margin in ((_afresh, 0.0), (_exchanged, overfit)):
            # The functions' names seed the draws, so renaming one changes the results.
            models = change(block, family, best.centres, k, (seed, cycle, change.__name__))
            (run,) = lloyd(rows, family, [models], _THOROUGH)
            best = run if run.cost < best.cost - margin else best
        if before - best.cost < _PROGRESS * before:
            break
    return best.centres


def _sample(rows: Rows, k: int, seed: Any) -> Block:
    """A bounded number of symbols: enough sequences, cut short if they are very long."""
    symbols = min(_SYMBOLS, _ALL_SYMBOLS // k)
    each = int(np.clip(symbols / _mean_length(rows), *_SEQUENCES))
    block = sample(rows, k * each, seed)
    longest = 4 * symbols * k // len(block)
    return Block(block.rows[:, :longest], block.weights, block.keys)


def _mean_length(rows: Rows) -> float:
    return rows.info.nbytes / rows.info.count / _SYMBOL_BYTES


def _in_memory(block: Block) -> MemoryRows:
    """A symbol takes longer than a number, so a second thread pays sooner, if lanes stay full."""
    return MemoryRows.split(block, 2 if len(block) >= 32 * LANES else None)


def _divided(block: Block, family: HiddenMarkov, k: int, seed: Any, lags: int | None) -> Array:
    """Labels of up to k parts, none empty: by k-means on profiles, or with no `lags` at random."""
    if lags is None:
        return np.argsort(block.uniform(seed)) % k
    points = principal_scores(_profiles(block, family, lags), k + 2)  # The rest is noise.
    profiles = Block(points, block.weights, block.keys)
    rows, distance = MemoryRows.split(profiles), Euclidean()
    # The parts are only a start, so a few swaps of centres do instead of a whole search.
    ladder = Ladder(rows, distance, seed)
    ladder.offer(kmeans_plus_plus(rows, distance, k, seed))
    for swap in range(min(k, _SWAPS) if k > 2 else 0):
        replace(ladder, seed=(seed, swap)).overshoot([k])
    return distance.assign(profiles, ladder.runs[max(ladder.runs)].centres, {})


def _profiles(block: Block, family: HiddenMarkov, lags: int) -> Array:
    """Square roots of the frequencies of symbols, and of pairs up to `lags` fixed."""
    rows, codes = block.rows, block.rows.data.astype(np.int64) - 1
    lengths = np.diff(rows.indptr)
    owners, parts = np.repeat(np.arange(len(block)), lengths), []
    for lag in range(lags + 1):
        at = np.flatnonzero(rows.indices >= lag)
        kinds = (family.symbols + 1) ** (2 if lag else 1)
        grams = codes[at] + (family.symbols + 1) * codes[at - lag] * (lag > 0)
        bins = min(kinds, _BINS)
        if kinds > bins:  # Knuth's multiplicative hash
            grams = (grams * 0x9E3779B1 >> 16) % bins
        counts = np.bincount(owners[at] * bins + grams, minlength=len(block) * bins)
        parts.append(counts.reshape(-1, bins) / np.maximum(lengths - lag, 1)[:, None])
    return np.sqrt(np.hstack(parts), dtype=np.float32)


@dataclass(frozen=True)
class _FixedLabels(HiddenMarkov):
    """Models that keep their own sequences, so that many share a pass. A row's key is its model."""

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return block.keys.astype(np.int32)


def _fitted(
    block: Block, labels: Array, family: HiddenMarkov, seed: Any, starts: int, *others: Array
) -> Array:
    """A model for each part: from the most promising of some random ones, or from `others`."""
    order = np.lexsort((-np.diff(block.rows.indptr), labels))  # as the kernel wants them
    rows = _in_memory(replace(block, keys=labels.astype(np.uint64))[order])
    fixed, random = _FixedLabels(family.states, family.symbols), np.random.default_rng(salt(seed))
    frequencies = [family.frequencies(block.rows[labels == c]) for c in range(labels.max() + 1)]
    fresh = [
        np.concatenate([family.random(each, random) for each in frequencies]) for _ in range(starts)
    ]
    leaders = best_of_each(lloyd(rows, fixed, fresh, _BRIEF))
    return best_of_each(lloyd(rows, fixed, [leaders, *others], _THOROUGH))


def _afresh(block: Block, family: HiddenMarkov, models: Array, k: int, seed: Any) -> Array:
    """Each model, or a better one for the same sequences from another start."""
    return _fitted(block, family.assign(block, models, {}), family, seed, 4, models)


def _exchanged(block: Block, family: HiddenMarkov, models: Array, k: int, seed: Any) -> Array:
    """Split the cluster that gains most by it, and drop the model that would be missed least."""
    if k == 1:
        return models
    labels, costs = family.nearest(block, models)
    parts, sides = [block[labels == c] for c in range(len(models))], np.empty_like(labels)
    for c, part in enumerate(parts):
        sides[labels == c] = _divided(part, family, min(2, len(part)), (seed, c), lags=1)
    names, halves = np.unique(2 * labels + sides, return_inverse=True)
    children, splits = _fitted(block, halves, family, seed, 2), []
    for c, part in enumerate(parts):
        (run,) = lloyd(MemoryRows([part]), family, [children[names // 2 == c]], _BRIEF)
        splits.append((float(part.weights @ costs[labels == c]) - run.cost, c, run.centres))
    _, split, pair = max(splits, key=lambda each: each[:2])
    models = np.concatenate([np.delete(models, split, axis=0), pair])
    if len(models) <= k:
        return models
    table = np.concatenate(list(family.tables(block.rows, models)))
    two = np.partition(table, -2, axis=1)
    losses = np.bincount(table.argmax(axis=1), block.weights * (two[:, -1] - two[:, -2]), k + 1)
    return np.delete(models, losses.argmin(), axis=0)
