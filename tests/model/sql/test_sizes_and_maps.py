"""A balanced model has training rows right beside its boundaries, so every engine must agree."""

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from kmeans_spark import BalancedKMeans, KMeans
from kmeans_spark.algorithms.balanced import fit
from kmeans_spark.ml.data import generated
from kmeans_spark.model.sql import DIALECTS
from tests.conformance import ENGINES
from tests.support import configured

slow = pytest.mark.slow


def fitted(**options):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"lat": random.normal(60, 8, 240), "lon": random.normal(175, 9, 240)})
    table["lon"] = (table.lon + 180) % 360 - 180
    return BalancedKMeans(**{"k": 6, "refine": False} | options).fit(table), table.assign(
        row=range(240)
    )


def in_duckdb(model, table):
    query = f"SELECT {model.toSQL('duckdb')} FROM points ORDER BY points.row"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        return [row[0] for row in connection.register("points", table).execute(query).fetchall()]


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "haversine"])
def test_sql_gives_the_labels_and_so_the_sizes(distance):
    model, table = fitted(distanceMeasure=distance, scaling="auto")
    labels = in_duckdb(model, table)
    assert labels == model.predict(table).tolist()
    assert np.bincount(labels).tolist() == [40] * 6


def test_positions_that_tie_or_are_out_of_range_are_labelled_as_by_the_kernels():
    centres = [[20, 10], [20, 30], [-20, 10], [0, 170], [0, -170]]
    grid = pd.DataFrame([(a, b) for a in range(-100, 101, 10) for b in range(-190, 191, 10)])
    grid = grid.set_axis(["lat", "lon"], axis=1).astype(float)
    options = {"distanceMeasure": "haversine", "handleInvalid": "skip", "maxIter": 0}
    model = KMeans(initialCenters=centres, **options).fit(grid)
    labels = model.predict(grid)
    assert (labels < 0).tolist() == ((grid.lat.abs() > 90) | (grid.lon.abs() > 180)).tolist()
    found = in_duckdb(model, grid.assign(row=grid.index))
    assert found == [None if label < 0 else label for label in labels]


@slow
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses(dialect):
    text = fitted(distanceMeasure="haversine")[0].toSQL(dialect)
    assert sqlglot.parse_one(f"SELECT {text} FROM t", read=dialect.replace("gresql", "gres"))


@slow
@pytest.mark.parametrize("distance", ["haversine", "euclidean"])
def test_transform_in_the_jvm_gives_the_labels(spark, distance):
    model, table = fitted(distanceMeasure=distance)
    labelled = model.transform(spark.createDataFrame(table))
    assert "Python" not in labelled._jdf.queryExecution().optimizedPlan().toString()
    assert labelled.columns == [*table, "prediction"]
    assert [row.prediction for row in labelled.collect()] == model.predict(table).tolist()


@slow
def test_the_largest_model_of_positions_is_compiled_in_short_methods(spark):
    model, table = fitted(distanceMeasure="haversine", k=generated.MAX_CENTRES)
    labelled = model.transform(spark.createDataFrame(table).repartition(2))
    with configured(spark, {"spark.sql.adaptive.enabled": "false"}):
        stages = labelled._jdf.queryExecution().debug().codegenToSeq()
    assert 0 < max(stages.apply(i)._3().maxMethodCodeSize() for i in range(stages.size())) < 6000


@slow
def test_a_fit_on_executors_gives_the_model_of_one_in_memory(spark, monkeypatch):
    monkeypatch.setattr(fit, "_GUIDE", (0, 120, 120))
    model, table = fitted(distanceMeasure="haversine", featuresCols=["lat", "lon"])
    df = spark.createDataFrame(table).repartition(3)
    with configured(spark, ENGINES["files"]):
        other = BalancedKMeans(**model.given()).setDistanceCol("km").fit(df)
    found = other.transform(df).selectExpr("*", f"{other.toSQL()} AS by_sql").toPandas()
    found = found.sort_values("row")
    assert found.prediction.tolist() == found.by_sql.tolist() == model.predict(table).tolist()
    assert np.bincount(found.prediction).tolist() == [40] * 6
