"""A warm start keeps the earlier fit's options, and its ids go with the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

from kmeans_spark import FuzzyCMeans, InputError, KMeans, KMedoids, LinkedKMeans, StreamingKMeans
from tests.support import blobs, fit_in_memory, frame, score

STRAY = np.array([0, 1, 2, 3, 50, 51, 52, 53, 54, 9000.0])[:, None]


@pytest.mark.parametrize("options", [{"trim": 0.1}, {"minClusterSize": 3}])
def test_a_far_row_takes_no_centre_at_first_or_after_a_warm_start(options):
    first = fit_in_memory(KMeans(k=2, **options), STRAY)
    again = fit_in_memory(KMeans(initialCenters=first), STRAY)
    for model in (first, again):
        np.testing.assert_allclose(model.clusterCenters(), [[52], [1.5]])
        assert model.summary.clusterSizes == [6, 4]
    assert (again.summary.moves, again.summary.messages) == ([(0, 0, 6), (1, 1, 4)], [])


def test_an_option_that_is_given_again_wins_and_moved_rows_are_told_of():
    first = fit_in_memory(KMeans(k=2, trim=0.1), STRAY)
    summary = fit_in_memory(KMeans(initialCenters=first, trim=0), STRAY).summary
    assert sorted((old, rows) for old, _, rows in summary.moves) == [(0, 1), (0, 5), (1, 4)]
    assert summary.messages[0].startswith("50% of the rows are in another cluster")


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        (FuzzyCMeans(m=1.3, seed=4, predictionCol="c"), FuzzyCMeans(), {"m": 1.3, "seed": 4}),
        (KMeans(distanceMeasure="minkowski", p=3, maxIter=2), KMedoids(), {"p": 3, "maxIter": 2}),
        (
            LinkedKMeans(k=2, tol=0.5, minClusterSize=9),
            KMeans(),
            {"tol": 1e-4, "minClusterSize": 0},
        ),
        (StreamingKMeans(halfLife=2), StreamingKMeans(), {"halfLife": 2}),
        (StreamingKMeans(halfLife=2), StreamingKMeans(decayFactor=0.5), {"halfLife": None}),
    ],
)
def test_the_options_that_shaped_a_fit_are_inherited(earlier, later, expected):
    rows = blobs(60)[0]
    model = fit_in_memory(later.setInitialCenters(fit_in_memory(earlier, rows)), rows)
    assert {name: model.value(model.getParam(name)) for name in expected} == expected
    assert model.getPredictionCol() == "prediction"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [KMeans, FuzzyCMeans])
def test_ids_keep_as_many_rows_as_any_numbering_could(kind, seed):
    before, rows = blobs(300, 2, 6, seed)[0], blobs(300, 2, 6, seed + 9)[0]
    first = fit_in_memory(kind(k=6, refine=False), before)
    model = fit_in_memory(kind(initialCenters=first), rows)
    table = np.zeros((6, 6), int)
    np.add.at(table, (score(first, rows), score(model, rows)), 1)
    assert table.trace() == table[linear_sum_assignment(-table)].sum()
    assert model.summary.moves == [(i, j, table[i, j]) for i, j in np.argwhere(table)]


def test_the_weights_are_inherited_or_asked_for(spark):
    df = frame(spark, np.array([[0.0], [1], [9]]), w=[1.0, 3, 1])
    first = KMeans(k=2, weightCol="w").fit(df)
    assert KMeans(initialCenters=first).fit(df).clusterCenters()[0] == 0.75
    with pytest.raises(InputError, match="was weighted by 'w'"):
        KMeans(initialCenters=first).fit(df.drop("w"))
    assert KMeans(initialCenters=first, weightCol="").fit(df).clusterCenters()[0] == 0.5


def test_customers_keep_their_segments_from_one_month_to_the_next(shared_data):
    october, november = (
        pd.read_csv(shared_data / f"rfm_{month}.csv").iloc[:, -3:].to_numpy(float)
        for month in ("oct", "nov")
    )
    first = fit_in_memory(KMeans(k=4, trim=0.02, scaling="standard"), october)
    model = fit_in_memory(KMeans(initialCenters=first), november)
    assert np.mean(score(first, november) == score(model, november)) > 0.8
