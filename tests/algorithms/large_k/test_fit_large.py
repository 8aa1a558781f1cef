"""Many centres on wide rows, with the thresholds lowered so that small tables take that path."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans as SklearnKMeans
from sklearn.metrics import pairwise_distances

from kmeans_spark import InputError, KMeans
from kmeans_spark.algorithms import fit as ordinary
from kmeans_spark.algorithms import fit_large
from kmeans_spark.algorithms.large_k import sample, training
from kmeans_spark.algorithms.large_k.effort import EFFORTS
from kmeans_spark.algorithms.lloyd import Stop, lloyd
from kmeans_spark.algorithms.local_search.breathing import improve
from kmeans_spark.algorithms.seeding.kmeans_pp import kmeans_plus_plus
from kmeans_spark.distances import DISTANCES, euclidean
from kmeans_spark.engine.spark_compat import SCRATCH_FILES
from kmeans_spark.kernels.euclidean.codes import Frame
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.data import limits
from tests.support import KeptCheckpoints, blobs, configured, fit_in_memory, frame, labels_of, score

K = 100
ROWS = blobs(3000, 40, 150, spread=0.8)[0]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name in ("_LEAST_K", "_LEAST_VALUES", "_LEAST_ROWS"):
        monkeypatch.setattr(fit_large, name, 10)


@pytest.fixture(params=["whole", "in stages"])
def stages(request, monkeypatch):
    """In stages: first rounds on some of the driver's rows, a polish, and then batches."""
    if request.param == "in stages":
        monkeypatch.setitem(EFFORTS, "medium", replace(EFFORTS["medium"], first=9, held=20))
        monkeypatch.setattr(sample, "SAMPLE_BYTES", 50_000)
    return request.param


def fitted(rows=ROWS, weights=None, parts=3, **options):
    records = []
    model = fit_in_memory(KMeans(**{"k": K} | options).watch(records.append), rows, weights, parts)
    return model, [record for record in records if record.get("stage") == "search"]


def centres(model):
    return np.array(model.clusterCenters())


@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_sizes_and_cost_are_exact_and_beat_scikit_learn(stages, measure):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(ROWS))
    model, steps = fitted(weights=weights, distanceMeasure=measure)
    assert len(steps) == {"whole": 4, "in stages": 14}[stages]
    metric = {"euclidean": "sqeuclidean"}.get(measure, measure)
    table = pairwise_distances(ROWS, centres(model), metric)
    assert model.summary.clusterSizes == np.bincount(table.argmin(axis=1)).tolist()
    assert model.summary.trainingCost == pytest.approx(weights @ table.min(axis=1), 1e-9)
    assert (model.summary.k, model.summary.stopReason) == (K, "tol")
    points = DISTANCES[measure]().prepare(ROWS)
    peer = SklearnKMeans(K, random_state=0).fit(points, sample_weight=weights).cluster_centers_
    assert model.summary.trainingCost < weights @ pairwise_distances(ROWS, peer, metric).min(axis=1)
    if stages == "whole":
        assert steps[-1]["cost"] == pytest.approx(model.summary.trainingCost, 2e-3)


def test_order_partitioning_and_copies_change_nothing(stages):
    random = np.random.default_rng(0)
    times = random.integers(1, 4, len(ROWS))
    copies = random.permutation(np.repeat(ROWS, times, axis=0))
    models = fitted(copies, parts=7), fitted(copies[::-1], parts=1), fitted(weights=times)
    one, other, weighted = (x[np.argsort(x[:, 0])] for x in (centres(m) for m, _ in models))
    np.testing.assert_allclose(one, other, rtol=0, atol=1e-12)
    # A batch rounds each copy's pull on its own.
    np.testing.assert_allclose(one, weighted, rtol=0, atol=1e-12 if stages == "whole" else 1e-4)


@pytest.mark.slow
def test_a_fit_resumes_from_every_step_to_the_same_model(stages):
    class Every(KeptCheckpoints):
        def save(self, fingerprint, snapshot):
            taken.append({fingerprint: snapshot()})

    taken, estimator = [], KMeans(k=K, nInit=2 if stages == "whole" else 1)
    wanted = centres(fit_in_memory(estimator.watch(checkpoints=Every()), ROWS))
    assert len(taken) > 8
    for done, kept in enumerate(taken, 1):
        store, records = KeptCheckpoints(), []
        store.kept = kept
        model = fit_in_memory(estimator.watch(records.append, store), ROWS)
        np.testing.assert_allclose(centres(model), wanted, rtol=0, atol=1e-12)
        assert len(records) <= max(1, len(taken) - done)


@pytest.mark.parametrize("far", [1e3, 1e7, pytest.param(1e20, marks=pytest.mark.slow)])
def test_a_few_far_rows_get_centres_and_spoil_nothing(stages, far):
    rows = np.vstack([ROWS, far * np.random.default_rng(0).standard_normal((3, 40))])
    model, without = fitted(rows)[0], fitted(k=K - 3)[0]
    assert model.summary.clusterSizes[-3:] == [1, 1, 1]
    assert model.summary.trainingCost < 1.03 * without.summary.trainingCost


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_and_origin_do_not_matter(scale, shift):
    model, steps = fitted(ROWS * scale + shift)
    assert len(steps) == 4
    wanted = fitted()[0].summary.trainingCost
    assert model.summary.trainingCost / scale**2 == pytest.approx(wanted, 0.01)


def test_groups_too_tight_for_the_codes_get_the_ordinary_fit(monkeypatch):
    rows = blobs(600, 40, 3, spread=1000)[0]
    model = fitted(rows, k=12)[0]
    monkeypatch.setattr(fit_large, "_LEAST_K", 13)
    np.testing.assert_array_equal(centres(model), centres(fitted(rows, k=12)[0]))


def test_rows_with_fewer_directions_than_centres_give_one_centre_each():
    rows = np.concatenate([ROWS[:30] * 2.0**power for power in range(10)])
    model = fitted(rows, distanceMeasure="cosine")[0]
    assert model.summary.clusterSizes == [10] * 30


def test_a_tolerance_that_is_set_is_met():
    model = fitted(tol=0, effort="low")[0]
    labels = score(model, ROWS)
    np.testing.assert_allclose(centres(model), [ROWS[labels == c].mean(axis=0) for c in range(K)])


def test_the_polish_goes_on_while_overlapping_groups_gather(monkeypatch):
    monkeypatch.setitem(EFFORTS, "medium", replace(EFFORTS["medium"], first=30))
    rows = blobs(8000, 128, 80, spread=0.35)[0]
    repeated = fitted(rows, k=40)[0].summary.trainingCost
    monkeypatch.setattr(training, "_REPEATS", 1)
    assert repeated < 0.999 * fitted(rows, k=40)[0].summary.trainingCost


def test_more_effort_costs_less():
    low, medium, high = (fitted(effort=each)[0].summary.trainingCost for each in EFFORTS)
    assert low > medium > high


@pytest.mark.parametrize("options", [{"refine": False}, {"initMode": "random"}, {"trim": 0.01}])
def test_options_of_the_ordinary_fit_keep_it(options):
    assert fitted(ROWS[:200], k=10, **options)[1] == []


def test_a_sample_is_bounded_stands_for_all_and_has_the_far_row():
    rows = np.vstack([ROWS, np.full((1, 40), 99.0)])
    around = Frame.around(rows[:500])
    codes, weights = sample.collect(MemoryRows.of(rows, parts=4), around, 1000, 0)
    assert 950 < len(weights) <= 1000
    assert weights.sum() == pytest.approx(len(rows), 0.05)
    assert weights[around.outside(codes.decoded())[:, 0] > 90].tolist() == [1]


def test_very_many_values_are_searched_by_slices_and_travel_as_float32(monkeypatch):
    monkeypatch.setattr(fit_large, "LIGHT_VALUES", 100)
    monkeypatch.setattr(euclidean, "_SLICE_VALUES", 1200)
    model = fitted()[0]
    table = pairwise_distances(ROWS, centres(model), "sqeuclidean")
    np.testing.assert_array_equal(score(model, ROWS), table.argmin(axis=1))
    assert model.summary.trainingCost == pytest.approx(table.min(axis=1).sum(), 1e-9)
    sent = pickle.dumps(model.fitted)
    assert len(sent) < 6 * K * 40
    assert pickle.loads(sent).centres.tobytes() == model.fitted.centres.tobytes()


@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_probing_gives_true_distances_and_more_probes_change_fewer_labels(measure):
    model = fitted(k=400, distanceMeasure=measure, effort="low")[0]
    table = pairwise_distances(ROWS, centres(model), measure)
    changed = []
    for probes in (1, 4, 8):
        labels, distances = score(model.setNumProbes(probes), ROWS, "nearest", "nearestDistances")
        np.testing.assert_allclose(distances, np.take_along_axis(table, labels, 1), atol=1e-6)
        changed.append(np.mean(score(model, ROWS) != table.argmin(axis=1)))
    assert 0.5 > changed[0] > changed[1] >= changed[2] == 0
    many = score(model.setParams(numProbes=1, numNearest=300), ROWS[:5], "nearest")
    np.testing.assert_array_equal(many, table[:5].argsort(axis=1)[:, :300])


@pytest.mark.parametrize("stages", ["in stages"], indirect=True)
@pytest.mark.parametrize("files", ["true", pytest.param("false", marks=pytest.mark.slow)])
def test_spark_gives_the_model_that_memory_does(spark, stages, files):
    with configured(spark, {SCRATCH_FILES: files}):
        model = KMeans(k=K).fit(df := frame(spark, ROWS))
    np.testing.assert_allclose(centres(model), centres(fitted()[0]), rtol=0, atol=1e-12)
    if files == "false":
        np.testing.assert_array_equal(labels_of(model.setNumProbes(1), df), score(model, ROWS))


def test_only_this_fit_may_pass_the_ordinary_limit(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 1000)
    assert KMeans(k=K).fit(ROWS).summary.k == K
    for options in ({"refine": False}, {"tol": 1e-4}):
        with pytest.raises(InputError, match=r"4,000 numbers, and the limit is 1,000\."):
            KMeans(k=K, **options).fit(ROWS)
    with pytest.raises(InputError, match="limit is 1,000 for rows that are sparse, few"):
        KMeans(k=K).fit(ROWS[:50])


@pytest.mark.slow
def test_hartigans_method_frees_wide_rows_on_which_swaps_alone_stall():
    distance = DISTANCES["cosine"]()
    rows = MemoryRows.of(distance.prepare(blobs(21_000, 256, 84, spread=0.2)[0].astype(np.float32)))
    seeds = kmeans_plus_plus(rows, distance, 42, 0)
    starts = [
        ordinary.search(rows, distance, seeds, 0, distance),
        improve(rows, distance, seeds, 0),
    ]
    ours, swaps = lloyd(rows, distance, starts, Stop())
    assert ours.cost < swaps.cost
