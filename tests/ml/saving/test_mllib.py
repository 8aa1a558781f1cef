import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml import PipelineModel, clustering

from kmeans_spark.errors import InputError
from kmeans_spark.ml.saving.mllib import to_mllib
from kmeans_spark.model.scaling import Scaling
from tests.sql_cases import case, columns, in_spark, made
from tests.support import blobs, squared_distances

ROWS, NAMES = blobs(200, 3, spread=1)[0] * [1, 100, 0.01] + 50, ["a", "b c", "a${x}"]
STANDARD = Scaling(ROWS.mean(axis=0), ROWS.std(axis=0))
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("scaling", "directly"),
    [
        (STANDARD, False),
        pytest.param(STANDARD, True, marks=slow),
        pytest.param(Scaling(None, STANDARD.scale), False, marks=slow),
        pytest.param(Scaling(), False, marks=slow),
    ],
)
def test_the_jvm_loads_the_pipeline_and_labels_alike(spark, tmp_path, scaling, directly):
    points, path = scaling.apply(ROWS), str(tmp_path / "pipeline")
    predictor = made(points[:5], NAMES, scaling=scaling, predictionCol="id")
    exported = to_mllib(predictor, "KMeansModel", "uid", path if directly else None, True)
    assert isinstance(exported, PipelineModel)
    if not directly:
        exported.save(path)
    df = in_spark(spark, pa.table(columns(ROWS, NAMES, False)), tmp_path / "rows")
    scala = spark._jvm.org.apache.spark.ml.PipelineModel.load(path)
    found = [row.id for row in type(df)(scala.transform(df._jdf), spark).collect()]
    assert found == squared_distances(points, points[:5]).argmin(axis=1).tolist()


def test_an_unscaled_model_of_columns_is_still_one_stage(spark):
    exported = to_mllib(made(ROWS[:2], NAMES), "KMeansModel", "uid", None)
    assert isinstance(exported, clustering.KMeansModel)
    assert (exported.getFeaturesCol(), exported.uid) == ("features", "uid")
    np.testing.assert_array_equal(exported.clusterCenters(), ROWS[:2])


@pytest.mark.parametrize(
    ("name", "reason"),
    [("long tails", "long tails"), ("dates", "no dates"), ("far from zero", "'b`c.d' for a path")],
)
def test_what_no_stage_can_do_is_refused(name, reason):
    with pytest.raises(InputError, match=reason):
        to_mllib(case(name)[0], "KMeansModel", "uid", None, True)
