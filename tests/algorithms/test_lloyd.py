from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.cluster import KMeans as Peer

from kmeans_spark.algorithms.checkpoints import Watch
from kmeans_spark.algorithms.lloyd import Stop, begin, finish, lloyd
from kmeans_spark.distances import Euclidean
from kmeans_spark.distances.pruning import PRUNING
from kmeans_spark.memory import MemoryRows
from tests.support import blobs, squared_distances

EXACT = Stop(tol=0)


def run_from(rows, centres, weights=None, stop=EXACT, pruning="auto"):
    rows = np.asarray(rows, float) if isinstance(rows, list) else rows
    held = MemoryRows.of(rows, weights, parts=3)
    return lloyd(held, Euclidean(pruning), [np.array(centres, float)], stop)[0]


@pytest.mark.parametrize("pruning", PRUNING)
@pytest.mark.parametrize("weighted", [False, True])
def test_it_ends_where_scikit_learn_does_from_the_same_centres(pruning, weighted):
    rows = blobs(4000, 6, 30, spread=1.5)[0]
    weights = np.random.default_rng(1).uniform(0.1, 3, 4000) if weighted else None
    peer = Peer(70, init=rows[:70], n_init=1, tol=0).fit(rows, sample_weight=weights)
    run = run_from(rows, rows[:70], weights, pruning=pruning)
    np.testing.assert_allclose(run.centres, peer.cluster_centers_, rtol=0, atol=1e-9)
    assert run.tally.counts.tolist() == np.bincount(peer.labels_).tolist()
    assert run.cost == pytest.approx(peer.inertia_, rel=1e-12)
    assert (run.reason, len(run.history)) == ("unchanged", peer.n_iter_)


@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 12), st.integers(0, 5))
def test_cost_never_rises_and_belongs_to_the_returned_centres(seed, n, k, iterations):
    random = np.random.default_rng(seed)
    rows, weights = random.integers(0, 4, (n, 2)) * 0.1, random.uniform(0.1, 9, n)
    run = run_from(rows, random.normal(size=(k, 2)), weights, Stop(iterations, 0))
    table = squared_distances(rows, run.centres)
    assert run.cost == pytest.approx(weights @ table.min(axis=1), rel=1e-12, abs=1e-25)
    assert len(run.centres) == min(k, len(np.unique(rows, axis=0)))
    assert run.tally.counts.all() and run.tally.counts.sum() == n
    assert run.reason != "costRose"
    assert all(b["cost"] <= a["cost"] for a, b in pairwise(run.history))


def test_a_refit_that_raises_the_cost_is_not_taken_for_convergence():
    class Wrong(Euclidean):
        def refit(self, rows, step, tally):
            return step.centres + 5

    rows = blobs()[0]
    (run,) = lloyd(MemoryRows.of(rows), Wrong(), [rows[:3]], EXACT)
    assert run.reason == "costRose" and np.array_equal(run.centres, rows[:3])


def test_sparse_and_dense_rows_and_repeats_and_weights_agree():
    random = np.random.default_rng(0)
    rows = random.random((300, 80)) * (random.random((300, 80)) < 0.1)
    times = random.integers(1, 4, 300)
    expected = run_from(np.repeat(rows, times, axis=0), rows[:6])
    for form in (rows, csr_array(rows)):
        run = run_from(form, rows[:6], times)
        np.testing.assert_allclose(run.centres, expected.centres, atol=1e-12)
        assert run.cost == pytest.approx(expected.cost)


@pytest.mark.parametrize(
    ("stop", "reason"),
    [(Stop(3, 0), "maxIter"), (Stop(tol=0.01), "tol"), (Stop(tol=0, moved_tol=0.02), "movedTol")],
)
def test_each_rule_stops_it_whatever_the_units(stop, reason):
    rows = blobs(3000, 2, 1)[0]
    runs = [run_from(rows * unit, rows[:8] * unit, stop=stop) for unit in (1, 2.0**-90, 2.0**90)]
    assert {(run.reason, len(run.history)) for run in runs} == {(reason, len(runs[0].history))}
    assert len(runs[0].history) < len(run_from(rows, rows[:8]).history)


def test_moved_rows_are_counted_even_if_the_blocks_forget_their_state():
    rows = blobs(1000, 2, 1)[0]
    held = MemoryRows.of(rows, parts=2)
    runs = begin(held, Euclidean(), [rows[:5]])

    def check(now):
        (run,) = now
        before, after = (squared_distances(rows, r.centres).argmin(axis=1) for r in (seen[-1], run))
        assert run.history[-1]["moved"] == (before != after).sum()
        seen.append(run)
        held.blocks[len(run.history) % 2].memo.clear()

    seen = list(runs)
    finish(held, Euclidean(), runs, Stop(6, 0, 1e-9), check)
    assert len(seen) == 7


def test_runs_that_share_passes_end_as_they_do_alone():
    rows = blobs(800, 3, 6, spread=2)[0]
    starts = [rows[i * 9 : i * 9 + 2 + i] for i in range(5)]
    together = lloyd(MemoryRows.of(rows, parts=3), Euclidean(), starts, EXACT)
    for run, start in zip(together, starts, strict=True):
        assert np.array_equal(run.centres, run_from(rows, start).centres)


def test_far_starting_centres_are_repaired_without_looping():
    rows = [[0.0], [1], [1], [2], [3], [4]]
    run = run_from(rows, 1e6 + np.arange(6)[:, None])
    assert sorted(run.centres.ravel()) == [0, 1, 2, 3, 4]
    assert run.cost == 0 and len(run.history) <= 2


def test_equal_starting_centres_give_k_clusters_at_weighted_means():
    run = run_from([[0.0], [1], [10], [14]], [[0], [0]], [1, 3, 1, 3])
    assert sorted(run.centres.ravel()) == [0.75, 13]
    assert run.cost == pytest.approx(0.75 + 12)


def test_small_float32_differences_keep_their_cost():
    rows = np.array([[-1.0001], [-0.9999], [0.9999], [1.0001]], np.float32)
    assert run_from(rows, [[-1], [1]]).cost == pytest.approx(4e-8, rel=1e-2)
    rows = np.repeat(np.array([[1.0], [1.001]] * 5, np.float32), 1000, axis=1)
    run = run_from(rows, [rows[0], rows[0]])
    assert run.tally.counts.tolist() == [5, 5] and run.cost == 0


def test_a_cluster_of_more_than_2_to_the_24_float32_rows_has_its_exact_count_and_mean():
    from kmeans_spark.rows import Block

    rows = np.full((2**24 + 2, 1), 0.1, np.float32)
    rows[::2] = 0.3
    (run,) = lloyd(MemoryRows([Block.of(rows)]), Euclidean(), [np.zeros((1, 1))], Stop(1))
    assert run.tally.counts.tolist() == [2**24 + 2]
    assert run.centres[0, 0] == pytest.approx(rows[:2].astype(float).mean(), rel=1e-9)


def test_an_offset_of_1e9_moves_the_centres_and_nothing_else():
    rows = np.round(blobs(2000, 3, 5, spread=3)[0] * 1024) / 1024
    near, far = (run_from(rows + offset, rows[:5] + offset) for offset in (0, 1e9))
    assert near.tally.counts.tolist() == far.tally.counts.tolist()
    np.testing.assert_allclose(far.centres - 1e9, near.centres, atol=2e-7)


def test_a_fit_resumed_from_a_checkpoint_ends_as_an_unbroken_one():
    class Store(list):
        def load(self, fingerprint):
            return self[2] if self else None

        def save(self, fingerprint, snapshot):
            self.append(snapshot())

    rows, store, seen = blobs(2000, 2, 1)[0], Store(), []
    watch = Watch(seen.append, store)
    (whole,) = watch.lloyd(MemoryRows.of(rows), Euclidean(), lambda: [rows[:6]], EXACT)
    (resumed,) = watch.lloyd(MemoryRows.of(rows), Euclidean(), pytest.fail, EXACT)
    assert np.array_equal(resumed.centres, whole.centres) and resumed.history == whole.history
    assert seen == [*whole.history, *whole.history[3:]]


def test_overrelaxation_settles_in_fewer_iterations_and_never_raises_the_cost():
    rows = np.random.default_rng(0).random((6000, 6))
    starts = [rows[first : first + 20] for first in range(0, 120, 20)]
    plain, relaxed = (
        lloyd(MemoryRows.of(rows), Euclidean(), starts, Stop(tol=0, overrelax=each))
        for each in (False, True)
    )
    assert sum(len(run.history) for run in relaxed) < 0.9 * sum(len(run.history) for run in plain)
    for run in relaxed:
        assert run.reason == "unchanged"
        assert (np.diff([each["cost"] for each in run.history]) <= 0).all()
        labels = squared_distances(rows, run.centres).argmin(axis=1)
        np.testing.assert_allclose(run.centres, [rows[labels == c].mean(axis=0) for c in range(20)])
