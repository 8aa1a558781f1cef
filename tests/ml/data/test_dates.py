from datetime import date, datetime, timezone

import pytest
from pyspark.sql import functions as F

from kmeans_spark import KMeans
from kmeans_spark.errors import InputError
from tests.support import configured


def test_dates_and_times_count_days_in_any_session_zone(spark):
    # In New York, clocks skipped this half hour.
    df = spark.sql(
        "select date'1969-12-30' as day, timestamp'2024-03-10 02:30:00Z' as instant,"
        " timestamp_ntz'2024-03-10 02:30:00' as clock"
    )
    days = datetime(2024, 3, 10, 2, 30, tzinfo=timezone.utc).timestamp() / 86_400
    with configured(spark, {"spark.sql.session.timeZone": "America/New_York"}):
        model = KMeans(k=1, featuresCols=df.columns, distanceCol="d").fit(df)
    assert model.clusterCenters()[0].tolist() == [-2, days, days]
    with configured(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        assert model.transform(df).head().d == 0
    assert (
        model.predict({"day": date(1969, 12, 30), "instant": "2024-03-10", "clock": "2024-03-10"})
        == 0
    )
    with pytest.raises(InputError, match="'day' holds int, but the model has dates"):
        model.transform(df.withColumn("day", F.lit(19691230)))
