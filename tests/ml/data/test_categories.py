"""Categories and column names are matched as values."""

import datetime
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import Row

from kmeans_spark import ClusteringEvaluator, InputError, KMeans
from kmeans_spark.model.categories import MISSING, UNSEEN, codes, levels_of


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        (["1", "2"], ["1.0", "2.00", "3", None], [0, 1, UNSEEN, MISSING]),
        (["1.0", "1.0E7"], ["1", "10000000"], [0, 1]),
        (["False", "True"], ["true", "FALSE"], [1, 0]),
        (["007", "07"], ["07", "7", "007"], [1, UNSEEN, 0]),
        (["1.1", "1.10"], ["1.10", "1.1", "1.100"], [1, 0, UNSEEN]),
        (["2.50"], ["2.5"], [0]),
        (["2024-01-31"], ["2024-01-31 00:00:00", "2024-01-31 00:00:01"], [0, UNSEEN]),
        (["9007199254740993"], ["9007199254740992"], [UNSEEN]),
        (["Red", "red"], ["red", "RED"], [1, UNSEEN]),
    ],
)
def test_a_category_is_found_by_its_value(trained, later, expected):
    assert codes(pa.array(later, pa.string()), levels_of(trained)).tolist() == expected


def test_spellings_that_differ_only_by_type_are_one_level():
    assert levels_of(["1.0", "1", "true", "True", "1.5"]) == ("1", "1.5", "True")


@pytest.fixture(scope="module")
def model(spark):
    rows = [(0.0, 1, "True")] * 4 + [(0.1, 2, "False")] * 3 + [(0.2, 3, "False")] * 2
    df = spark.createDataFrame(rows, "x double, plan int, member string")
    return KMeans(k=3, featuresCols=["x"], categoricalCols=["plan", "member"]).fit(df)


def test_a_column_of_another_type_gives_the_same_clusters_and_unseen_values_are_counted(
    spark, model
):
    rows = [(0.1, Decimal(plan), plan == 1) for plan in (1, 2, 3, 4, 4)]
    df = spark.createDataFrame(rows, "x double, plan decimal(5,2), member boolean")
    assert [row.prediction for row in model.transform(df).collect()][:3] == [0, 1, 2]
    assert model.unseenCategories(df) == {"plan": 2}
    summary = KMeans(initialCenters=model).fit(df).summary
    assert summary.unseenCategories == {"plan": 2}
    assert "In 2 rows, plan has a value that the model was not trained on" in summary.messages[0]


def test_one_row_is_read_by_name(model):
    values = {"member": False, "note": datetime.date(2024, 1, 31), "plan": 3.0, "x": 0.0}
    for row in (values, Row(**values), pd.Series(values), namedtuple("T", values)(**values)):
        assert model.predict(row) == 2
    assert model.predict(model.clusterCenters()[1]) == 1
    with pytest.raises(InputError, match="no 'plan'; did you mean Plan"):
        model.predict({"x": 0, "Plan": 1, "member": True})


def test_a_thousand_categories_are_encoded(spark):
    df = spark.range(3000).selectExpr("id % 2 * 9.0 as x", "concat('c', id % 1000) as kind")
    model = KMeans(featuresCols=["x"], categoricalCols=["kind"], refine=False, maxIter=1).fit(df)
    assert (model.numFeatures, model.summary.clusterSizes) == (1001, [1500, 1500])
    np.testing.assert_allclose(model.featureMeans[1:], 0.001)


def test_names_stay_text(spark):
    rows = [(0.0, 0.0, 1), (9.0, 0.0, 1), (0.0, 50.0, 1), (9.0, 50.0, 1)]
    df = spark.createDataFrame(rows).toDF("a", "a${x}", "${env:HOME}")
    model = KMeans(featuresCols=["a${x}", "${env:HOME}"]).fit(df)
    assert sorted(centre.tolist() for centre in model.clusterCenters()) == [[0, 1], [50, 1]]
    assert model.predict(Row(**{"${env:HOME}": 1, "a${x}": 50})) == model.predict([50, 1])
    with pytest.raises(InputError, match="takes the columns 'c0' and 'C0' for one"):
        KMeans(featuresCols=["c0", "C0"]).fit(df.toDF("c0", "C0", "c"))


def test_the_rows_that_a_model_imputed_are_evaluated(spark):
    rows = [(0.0, "a"), (1.0, "a"), (8.0, "b"), (9.0, "b"), (None, "b"), (1.0, None)]
    df = spark.createDataFrame(rows, "x double, kind string")
    model = KMeans(featuresCols=["x"], categoricalCols=["kind"], handleInvalid="impute").fit(df)
    metrics = ClusteringEvaluator().metrics(model.transform(df), model)
    assert (metrics.rows, metrics["sse"]) == (6, pytest.approx(model.summary.trainingCost))
