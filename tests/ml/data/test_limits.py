"""Every way to ask for centres meets the size limit, and very wide sparse rows stay cheap."""

import numpy as np
import pytest
from scipy import sparse

import kmeans_spark as ks
from kmeans_spark.distances import euclidean
from kmeans_spark.ml.data.limits import MAX_CENTER_VALUES
from tests.support import blobs, configured, fit_in_memory, frame, score

ROWS = blobs(90, 10, 9)[0]


@pytest.fixture
def df(spark):
    with configured(spark, {MAX_CENTER_VALUES: "60", "spark.kmeans.driverBytes": "1000000"}):
        yield frame(spark, ROWS)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (ks.KMeans(initialCenters=ROWS[:7]), "initialCenters"),
        (ks.XMeans(kMin=7), "kMin"),
        (ks.XMeans(kMax=7), "kMax"),
        (ks.ISODATA(kMax=7), "kMax"),
        (ks.LinkedKMeans(numCells=7), "numCells"),
        (ks.KernelKMeans(numLandmarks=7), "numLandmarks"),
        (ks.LBG(k=7, targetDistortion=1e-9), "k"),
    ],
)
def test_asking_for_too_many_is_refused(spark, estimator, cause):
    df = spark.range(9).selectExpr(
        *(f"cast(raise_error('read') as int) as x{i}" for i in range(10))
    )
    with configured(spark, {MAX_CENTER_VALUES: "60"}), pytest.raises(ks.InputError) as refusal:
        estimator.setFeaturesCols(df.columns).fit(df)
    assert str(refusal.value).startswith(f"7 centres ({cause}) of 10 values")


def test_a_sweep_holds_all_its_values_at_once(df):
    with pytest.raises(ks.InputError, match=r"7 centres \(the sum of ks\)"):
        ks.choose_k(ks.KMeans(), df, [3, 4])
    assert list(ks.choose_k(ks.KMeans(), df).models) == [1, 2, 3]


@pytest.mark.parametrize("estimator", [ks.XMeans(), ks.LBG(targetDistortion=1e-9), ks.ISODATA()])
def test_a_default_ceiling_gives_way(df, estimator):
    assert estimator.fit(df).numClusters <= 6


def test_default_cells_and_landmarks_give_way(df):
    assert len(ks.LinkedKMeans(k=2).fit(df).cellCenters()) <= 6
    assert len(ks.KernelKMeans(k=2).fit(df).landmarks()) <= 6


@pytest.mark.parametrize(
    "estimator",
    [
        ks.KMeans(k=3, scaling="standard"),
        ks.KMeans(k=3, distanceMeasure="cosine"),
        ks.KMedoids(k=3),
        ks.BisectingKMeans(k=3),
        ks.KernelKMeans(k=3, numLandmarks=9),
        ks.LinkedKMeans(k=3, numCells=9),
    ],
)
def test_columns_that_no_row_uses_cost_nothing_and_change_nothing(monkeypatch, estimator):
    narrow, groups = blobs(90, 6, 3)
    places, widths, search = np.arange(6) * 9000 + 5, set(), euclidean.nearest_labels
    rows = sparse.csr_array((narrow.ravel(), np.tile(places, 90), np.arange(91) * 6), (90, 50_000))

    def spy(rows, centres, *rest):
        widths.add(centres.shape[1])
        return search(rows, centres, *rest)

    monkeypatch.setattr(euclidean, "nearest_labels", spy)
    model = fit_in_memory(estimator, rows)
    assert max(widths) <= 6
    labels, distances = score(model, rows, "prediction", "distance")
    assert len(set(zip(labels, groups, strict=True))) == 3
    if type(estimator) is ks.KMeans and estimator.getScaling() != "none":
        means = [narrow[labels == c].mean(axis=0) for c in range(3)]
        np.testing.assert_allclose(np.array(model.clusterCenters())[:, places], means)
        assert (distances**2).sum() == pytest.approx(model.summary.trainingCost)
