"""A model as MLlib's own `KMeansModel`, for Scala and for serving code."""

from __future__ import annotations

import json
import time
from typing import Any

import numpy as np
from pyspark.ml.clustering import KMeansModel
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from ...engine.spark_compat import is_remote
from ...errors import InputError
from ...model.predictor import Predictor
from ...rows import Array


def to_mllib(predictor: Predictor, kind: str, uid: str, path: str | None) -> KMeansModel:
    if reason := _obstacle(predictor):
        raise InputError(f"This {kind} has no MLlib equivalent: {reason}.")
    measure, centres = predictor.distance.name, predictor.fitted.centres
    params = {name: predictor.options[name] for name in ("featuresCol", "predictionCol")}
    params |= {"distanceMeasure": measure, **({"k": len(centres)} if len(centres) > 1 else {})}
    spark = SparkSession.active()
    if path is not None:
        _save(spark, str(path), uid, params, centres)
        return KMeansModel.load(str(path))
    if is_remote(spark):
        raise InputError("On Spark Connect, MLlib can only load a model: call toMLlib(path).")
    exported = KMeansModel(_in_jvm(spark, uid, measure, centres))
    exported._resetUid(uid)._set(**params)._transfer_params_to_java()
    return exported


def _obstacle(predictor: Predictor) -> str | None:
    """Why MLlib's model cannot label rows as this one does."""
    if not predictor.fitted.nearest_wins:
        return "it does not label a row by its nearest centre"
    if predictor.distance.name not in ("euclidean", "cosine"):
        return "MLlib knows only the Euclidean and cosine distances"
    if not predictor.fitted.space.scaling.is_identity:
        return "it scales its features. Scale them with an MLlib stage, and fit without scaling"
    if predictor.features.categorical:
        return "it encodes categories. Encode them with MLlib's stages, and fit on the result"
    return None


def _in_jvm(spark: Any, uid: str, measure: str, centres: Array) -> Any:
    jvm = spark._jvm
    old = jvm.org.apache.spark.mllib
    vectors = spark.sparkContext._gateway.new_array(old.linalg.Vector, len(centres))
    for i, centre in enumerate(centres):
        # As bytes, since py4j would send a list one number at a time.
        values = spark.sparkContext._gateway.new_array(jvm.double, len(centre))
        content = jvm.java.nio.ByteBuffer.wrap(np.asarray(centre, ">f8").tobytes())
        content.asDoubleBuffer().get(values)
        vectors[i] = old.linalg.DenseVector(values)
    parent = old.clustering.KMeansModel(vectors, measure, 0.0, -1)
    return jvm.org.apache.spark.ml.clustering.KMeansModel(uid, parent)


def _save(spark: SparkSession, path: str, uid: str, params: dict[str, Any], centres: Array) -> None:
    document = {
        "class": "org.apache.spark.ml.clustering.KMeansModel",
        "timestamp": int(time.time() * 1000),
        "sparkVersion": spark.version,
        "uid": uid,
        "paramMap": params,
        "defaultParamMap": {},
    }
    schema = StructType().add("clusterIdx", "integer", False).add("clusterCenter", VectorUDT())
    table = spark.createDataFrame(list(enumerate(map(Vectors.dense, centres))), schema)
    text = spark.createDataFrame([(json.dumps(document),)], "value string")
    # Spark's writers refuse a path that exists, so nothing is replaced.
    table.coalesce(1).write.parquet(f"{path}/data")
    text.coalesce(1).write.text(f"{path}/metadata")
