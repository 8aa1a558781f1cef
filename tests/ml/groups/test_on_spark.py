"""Every way that Spark brings a group's rows together gives the model that pandas gives."""

from datetime import date, datetime, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

from kmeans_spark import InputError, KMeans
from kmeans_spark.ml.groups import local, on_spark
from tests.ml.groups.test_fitting import fit, shops
from tests.support import configured

SHUFFLE = {"spark.kmeans.localPasses": "false"}
TABLE = shops([300, 30, 30, 2]).assign(row=range(362), w=1 + np.arange(362) % 3 / 4)
TABLE["shop"] = TABLE.shop.map({0: "big|", 1: None, 2: "%00", 3: "é"})
TABLE.loc[:9, "x"] = np.nan
OPTIONS = {"weightCol": "w", "scaling": "standard", "handleInvalid": "skip", "distanceCol": "far"}


@pytest.fixture(scope="module")
def df(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shops")
    for part in range(2):
        TABLE[part::2].to_parquet(folder / f"{part}.parquet", index=False)
    return spark.read.parquet(str(folder))


def assert_as_in_memory(model, **options):
    expected = fit(TABLE, **OPTIONS | options)
    pd.testing.assert_frame_equal(model.centers(), expected.centers())
    kept = ["rows", "invalid", "k", "cost", "note"]
    pd.testing.assert_frame_equal(model.groups()[kept], expected.groups()[kept])


def test_a_shuffle_for_small_groups_and_the_loop_for_a_large_one(spark, df, monkeypatch):
    looped, distributed = [], on_spark._distributed
    monkeypatch.setattr(on_spark, "_distributed", lambda *a: looped.append(a[0]) or distributed(*a))
    with configured(spark, SHUFFLE | {"spark.kmeans.groupBytes": "2000"}):
        model = fit(df, **OPTIONS)
    assert looped == ["big%7C"]
    assert_as_in_memory(model)
    found = model.transform(df).orderBy("row").toPandas()[["prediction", "far"]]
    np.testing.assert_allclose(found, model.transform(TABLE)[["prediction", "far"]].astype(float))


def test_local_parquet_files_need_no_task(df, monkeypatch):
    monkeypatch.setattr(type(df), "mapInArrow", None)
    assert_as_in_memory(fit(df, **OPTIONS))


@pytest.mark.slow
def test_local_mode_without_a_shuffle_unless_the_groups_are_many(spark, df, monkeypatch):
    with monkeypatch.context() as patch, configured(spark, {"spark.kmeans.groupBytes": "700"}):
        patch.setattr(on_spark, "_fit_each", None)
        model = fit(df.where("row >= 0"), **OPTIONS | {"handleInvalid": "impute"})
    assert_as_in_memory(model, handleInvalid="impute")
    monkeypatch.setattr(local, "_MOST_GROUPS", 2)
    monkeypatch.setattr(on_spark, "fitted_here", None)
    assert_as_in_memory(fit(df, **OPTIONS))
    with pytest.raises(InputError, match="null, NaN, infinite or beyond 1e150 in column 'x'"):
        fit(df.where("row >= 0"))


@pytest.mark.slow
def test_keys_of_every_type_are_the_same_in_spark_and_out_of_it(spark):
    moment = datetime(2024, 3, 31, 1, 30, 0, 500, timezone.utc)
    first = (2**62 + 1, 1e-9, 0.1, Decimal("1.50"), True, date(2024, 1, 2), moment, b"\xff", "a|b")
    second = (2**62, float("nan"), -0.0, Decimal(0), False, date(1, 1, 1), moment, b"", "")
    names = ["i", "d", "f", "m", "b", "day", "at", "raw", "a.b"]
    kinds = "long,double,float,decimal(5,2),boolean,date,timestamp,binary,string".replace(
        ",2", ";2"
    )
    schema = ", ".join(
        f"`{n}` {k.replace(';', ',')}" for n, k in zip(names, kinds.split(","), strict=True)
    )
    keys = [first, second, (None,) * 9]
    rows = [(*key, Vectors.dense(at, 0)) for at, key in enumerate(keys)]
    schema = spark.createDataFrame([], schema).schema.add("features", rows[0][-1].__UDT__)
    with configured(spark, {"spark.sql.session.timeZone": "Europe/Berlin"}):
        df = spark.createDataFrame(rows, schema)
        model = KMeans(groupCol=names, distanceCol="far").fit(df)
    assert [row[0] for row in model.transform(df).select("far").collect()] == [0, 0, 0]
    assert [model.group(*key).clusterCenters()[0][0] for key in keys] == [0, 1, 2]
    assert model.groups().index[1][:1] + model.groups().index[1][5:7] == (first[0], *first[5:7])
