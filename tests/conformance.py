"""What every estimator must do on every engine, in the manner of `check_estimator`."""

import numpy as np
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql.types import StructType

import kmeans_spark
from kmeans_spark.ml.registry import load_model

NAMES = [n.removesuffix("Model") for n in kmeans_spark.__all__ if n.endswith("Model")]
_SETTINGS = [f"spark.kmeans.{name}" for name in ("driverBytes", "scratchFiles", "localPasses")]
ENGINES = {
    "driver": dict(zip(_SETTINGS, [str(1 << 25), "true", "true"], strict=True)),
    "local": dict(zip(_SETTINGS, ["0", "true", "true"], strict=True)),
    "files": dict(zip(_SETTINGS, ["0", "true", "false"], strict=True)),
    "re-sending": dict(zip(_SETTINGS, ["0", "false", "false"], strict=True)),
}
_GROUPS = [0] * 40 + [1] * 20
_NULLS = 3
_QUICK = {"k": 2, "kMax": 2, "maxIter": 2, "numCells": 8, "numLandmarks": 8, "numStates": 1}


def write_table(spark, folder):
    """Two groups, as dense and sparse Vectors and as text, and rows of nulls; in two files."""
    random, rows = np.random.default_rng(0), []
    for row, group in enumerate(_GROUPS):
        values = {3 + 40 * group + j: 9 + random.normal() / 4 for j in range(3)}
        vector = Vectors.sparse(80, values)
        text = "".join(random.choice(list("ab" if group else "cd"), 30))
        rows.append((row, vector if row % 9 else Vectors.dense(vector.toArray()), text))
    rows += [(len(rows) + i, None, None) for i in range(_NULLS)]
    schema = StructType().add("row", "long").add("features", VectorUDT()).add("text", "string")
    spark.createDataFrame(rows, schema).repartition(2).write.parquet(str(folder))


def check_estimator(spark, name, table, folder):
    """Fit on Parquet, save, load and transform. The two groups are the oracle."""
    kind, df = getattr(kmeans_spark, name), spark.read.parquet(str(table))
    estimator = kind(**{key: value for key, value in _QUICK.items() if key in kind.options()})
    estimator.setParams(handleInvalid="skip", distanceCol="distance")
    if name == "BalancedKMeans":
        estimator.setMinSize(0.25)
    if name == "SequenceKMeans":
        estimator.setFeaturesCol("text")
    model = estimator.fit(df)
    summary = model.summary
    assert (summary.numRows, summary.numInvalid, summary.clusterSizes) == (60, _NULLS, [40, 20])

    model.save(str(folder))
    loaded = load_model(str(folder))
    assert type(loaded).__name__ == f"{name}Model"
    assert loaded.extractParamMap().keys() == model.extractParamMap().keys()
    labelled = loaded.transform(df)
    assert labelled.columns[:3] == df.columns
    found = sorted(labelled.collect(), key=lambda row: row.row)
    assert [row.prediction for row in found] == _GROUPS + [None] * _NULLS
    assert [row.distance is None for row in found] == [False] * 60 + [True] * _NULLS
    assert loaded.predict(found[45][estimator.getFeaturesCol()]) == 1
