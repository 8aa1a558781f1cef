import os
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.errors import StreamingQueryException
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.workloads import generate, true_cost
from kmeans_spark import KMeans, StreamingKMeans, StreamingKMeansModel
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml import stream_folder
from kmeans_spark.ml.data.training import Training
from kmeans_spark.ml.registry import load_model
from kmeans_spark.model import files
from tests.support import blobs, fit_in_memory, frame, labels_of, score, squared_distances


def update(model, rows, weights=None):
    held = MemoryRows.of(rows, weights, 2)
    model.advance(Training.of(held, model, model.featureNames, model.fitted.space))
    return model


def streamed(estimator, batches):
    model = fit_in_memory(estimator, batches[0])
    for batch in batches[1:]:
        update(model, batch)
    return model


def around(places, count=60, seed=0):
    noise = np.random.default_rng(seed).normal(size=(count * len(places), 2))
    return np.repeat(np.array(places, float), count, axis=0) + noise


@given(st.floats(0.4, 1), st.sampled_from(["batches", "points"]), st.integers(0, 99))
def test_an_update_follows_mllibs_rule(factor, unit, seed):
    random = np.random.default_rng(seed)
    factor = factor if unit == "batches" else factor**0.01
    centres, past = random.normal(size=(3, 2)), random.uniform(1, 9, 3)
    estimator = StreamingKMeans(
        initialCenters=centres, initialWeights=past, decayFactor=factor, timeUnit=unit
    )
    model = None
    for _ in range(3):
        rows, weights = random.normal(size=(30, 2)), random.uniform(0.5, 2, 30)
        model = update(model, rows, weights) if model else fit_in_memory(estimator, rows, weights)
        shares = np.eye(3)[squared_distances(rows, centres).argmin(axis=1)].T * weights
        past = past * factor ** (weights.sum() if unit == "points" else 1)
        centres = (centres * past[:, None] + shares @ rows) / (past + shares.sum(axis=1))[:, None]
        past = past + shares.sum(axis=1)
    np.testing.assert_allclose(model.clusterCenters(), centres, atol=1e-12)
    np.testing.assert_allclose(model.clusterWeights, past)
    costs = squared_distances(rows, centres).min(axis=1)
    assert model.summary.trainingCost == pytest.approx(weights @ costs)


@pytest.mark.parametrize("options", [{"halfLife": 2}, {"halfLife": 8, "timeUnit": "points"}])
def test_a_half_life_halves_the_past(options):
    model = streamed(
        StreamingKMeans(k=2, **options), [[[0.0]] * 8 + [[9]], *[np.full((4, 1), 9.0)] * 2]
    )
    assert model.clusterWeights[0] == pytest.approx(4)


@pytest.mark.parametrize("size", [500, 4000])
@pytest.mark.slow
def test_one_pass_costs_no_more_than_scikit_learns(size):
    rows = generate("mid", 24_000)
    batches, theirs = np.split(rows, len(rows) // size), MiniBatchKMeans(50, random_state=0)
    for batch in batches:
        theirs.partial_fit(batch)
    ours = streamed(StreamingKMeans(k=50), batches).clusterCenters()
    assert true_cost(rows, ours) <= true_cost(rows, theirs.cluster_centers_)


def test_ids_follow_their_clusters_as_they_drift_and_change_size():
    places = np.array([[0, 0], [30, 0], [0, 30]])
    model = fit_in_memory(StreamingKMeans(k=3, halfLife=1), around(places))
    ids = score(model, places.astype(float))
    for step in range(1, 21):
        update(model, np.vstack([around(places + step, 20, step), around(places[2:] + step, 200)]))
        assert model.replacedIds == ()
    assert np.abs(np.array(model.clusterCenters())[ids] - (places + 20)).max() < 1.5


@pytest.mark.parametrize("refine", [False, True])
def test_a_dying_cluster_is_replaced_and_the_others_keep_their_ids(refine):
    old, new = [[0, 0], [30, 0], [-900, 0]], [[0, 0], [30, 0], [30, 12]]
    model = fit_in_memory(StreamingKMeans(k=3, decayFactor=0.5, refine=refine), around(old))
    ids, replaced = score(model, np.array(old, float)), []
    for step in range(1, 10):
        replaced += update(model, around(new, seed=step)).replacedIds
        assert replaced == ([ids[2]] if step >= 5 else [])
    centres = np.array(model.clusterCenters())
    assert np.abs(centres[ids[0]]).max() < 1
    assert squared_distances(np.array(new, float), centres).min(axis=1).max() < 1


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_groups_that_arrive_one_after_another_all_get_a_centre(kind):
    rows, truth = blobs(2400, 5, 12, spread=20)
    model = streamed(StreamingKMeans(k=12), [kind(rows[truth == c]) for c in range(12)])
    assert ari(truth, score(model, rows)) == 1
    means = np.array([rows[score(model, rows) == c].mean(axis=0) for c in range(12)])
    np.testing.assert_allclose(model.clusterCenters(), means, atol=1e-9)
    np.testing.assert_allclose(model.featureStds, rows.std(axis=0))
    assert sum(model.clusterWeights) == model.numRows == 2400


def test_a_small_group_in_a_large_batch_is_noticed():
    model = fit_in_memory(StreamingKMeans(k=2), around([[0, 0]], 500))
    update(model, np.vstack([around([[0, 0]], 20_000, 1), around([[500, 0]], 3)]))
    assert sorted(model.clusterWeights) == [3, 20_500]


def test_batches_of_one_row_grow_the_model_to_k():
    model = streamed(StreamingKMeans(k=3), [np.array([[x]]) for x in (0.0, 0.0, 10.0, 20.0, 22.0)])
    assert np.ravel(model.clusterCenters()).tolist() == [0, 10, 21]


def test_a_starting_centre_that_no_row_chooses_is_replaced_at_once():
    rows = around([[0, 0], [20, 0]])
    model = fit_in_memory(StreamingKMeans(initialCenters=[[1, 1], [1e6, 0]]), rows)
    assert model.replacedIds == (1,) and model.summary.clusterSizes == [60, 60]


def test_an_earlier_model_brings_its_scaling_and_its_sizes():
    earlier = fit_in_memory(KMeans(scaling="standard"), around([[0, 0], [20, 20]]))
    centres = np.array(earlier.clusterCenters())
    model = fit_in_memory(StreamingKMeans(initialCenters=earlier).continued(), centres[:1] + 0.61)
    np.testing.assert_allclose(model.clusterCenters(), centres + np.array([[0.01], [0]]))


def test_contradictions_are_refused():
    with pytest.raises(InputError, match="not both"):
        StreamingKMeans(decayFactor=0.5, halfLife=2).fit(None)
    with pytest.raises(InputError, match="needs initialCenters"):
        StreamingKMeans(initialWeights=[1]).fit(None)
    with pytest.raises(InputError, match="1 initialWeights for 2 centres"):
        fit_in_memory(StreamingKMeans(initialCenters=[[0], [1]], initialWeights=[1]), [[0.0]])


def test_on_spark_empty_repeated_and_bad_batches_leave_the_model_alone(spark):
    first, second = around([[0, 0], [20, 0]]), around([[1, 0], [21, 0]], seed=1)
    estimator, df = StreamingKMeans(refine=False), frame(spark, second)
    assert estimator.update(df.limit(0), 0) is None
    model = estimator.update(frame(spark, first), 1)
    before = estimator.latestModel()
    model.update(df, 1).update(df.limit(0), 2)
    with pytest.raises(InputError, match="a length other than 2"):
        model.update(frame(spark, np.ones((3, 5))), 3)
    assert (model.numRows, model.lastBatchId) == (120, 2)
    model.update(df, 3)
    expected = streamed(estimator, [first, second]).clusterCenters()
    np.testing.assert_allclose(model.clusterCenters(), expected)
    assert before.clusterWeights == [60, 60] and model.clusterWeights == [120, 120]
    # A column that a whole batch lacks is filled from the past.
    mean = model.featureMeans[1]
    model.setHandleInvalid("impute").update(frame(spark, np.array([[0, np.nan]])))
    assert model.numRows == 241 and model.featureMeans[1] == pytest.approx(mean)


@pytest.fixture
def inbox(spark, tmp_path):
    """Three files as three batches, and the function that streams them into a folder."""
    batches = [around(places, 20) for places in ([[0, 0]], [[0, 1], [50, 0]], [[0, 60], [50, 1]])]
    (tmp_path / "in").mkdir()
    for i, rows in enumerate(batches):
        pd.DataFrame(rows, columns=["x", "y"]).to_parquet(tmp_path / "in" / f"{i}.parquet")
        os.utime(tmp_path / "in" / f"{i}.parquet", (1e9 + i, 1e9 + i))
    reader = spark.readStream.schema("x double, y double").option("maxFilesPerTrigger", 1)

    def run(**options):
        estimator = StreamingKMeans(**{"k": 3, "halfLife": 2, "featuresCols": ["x", "y"]} | options)
        stream = reader.parquet(str(tmp_path / "in"))
        estimator.trainOn(stream, str(tmp_path / "out"), availableNow=True).awaitTermination()

    spark.conf.set("spark.kmeans.driverBytes", 1 << 20)
    yield batches, run
    spark.conf.set("spark.kmeans.driverBytes", 0)


def test_a_stream_that_fails_before_and_after_a_save_equals_an_unbroken_one(
    spark, inbox, tmp_path, monkeypatch
):
    (batches, run), path, write = inbox, str(tmp_path / "out/model"), files.write
    faults = ["after 0", "before 1"]

    def failing(folder, *arguments):
        target = folder.name
        if faults[:1] != [f"before {target[-1]}"]:
            write(folder, *arguments)
        if faults and faults[0].endswith(target[-1]):
            raise OSError(faults.pop(0))

    mine = ["version-2/weights.bin", "version-notes.txt", "version-000000000000.bak/data/a"]
    mine += ["version-000000000009/data/part-00000.parquet", ".version-1"]
    for name in mine:
        (tmp_path / "out/model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "out/model" / name).write_text("mine")
    monkeypatch.setattr(files, "write", failing)
    monkeypatch.setattr(stream_folder, "_KEPT", 2)
    for fault in list(faults):
        with pytest.raises(StreamingQueryException, match=fault):
            run()
        assert load_model(path).numRows == 20
    run()
    model = StreamingKMeansModel.load(path)
    unbroken = streamed(StreamingKMeans(k=3, halfLife=2), batches)
    assert (model.numRows, model.numBatches, model.lastBatchId) == (100, 3, 2)
    np.testing.assert_allclose(model.clusterCenters(), unbroken.clusterCenters(), rtol=1e-12)
    np.testing.assert_allclose(model.clusterWeights, unbroken.clusterWeights, rtol=1e-12)
    np.testing.assert_array_equal(
        labels_of(
            model, frame(spark, batches[2]).selectExpr("row", "features[0] x", "features[1] y")
        ),
        score(unbroken, batches[2]),
    )
    kept = {each.name for each in (tmp_path / "out/model").iterdir()}
    assert kept - {name.split("/")[0] for name in mine} == {f"version-{i:012}" for i in (1, 2)}
    assert all((tmp_path / "out/model" / name).read_text() == "mine" for name in mine)

    with pytest.raises(InputError, match="scaling='none', which cannot become 'standard'"):
        run(scaling="standard")
    for name in ("checkpoint", "model"):
        shutil.move(tmp_path / "out" / name, tmp_path / "aside")
        with pytest.raises(InputError, match=f"has lost its {name}"):
            run()
        shutil.move(tmp_path / "aside", tmp_path / "out" / name)
