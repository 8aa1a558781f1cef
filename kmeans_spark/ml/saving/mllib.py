"""A model as MLlib's own stages, for Scala and for serving code."""

from __future__ import annotations

import json
import time
from typing import Any, NamedTuple

import numpy as np
from pyspark.ml import PipelineModel
from pyspark.ml.clustering import KMeansModel
from pyspark.ml.feature import StandardScalerModel, VectorAssembler
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from ...engine.spark_compat import is_remote
from ...errors import InputError
from ...model.predictor import Predictor
from ...rows import Array


class _Stage(NamedTuple):
    kind: Any  # PySpark's class
    uid: str
    params: dict[str, Any]
    vectors: Any = ()  # the centres; or a scaler's deviations and means


def to_mllib(
    predictor: Predictor, kind: str, uid: str, path: str | None, pipeline: bool = False
) -> KMeansModel | PipelineModel:
    """A scaled model is always a Pipeline."""
    pipeline = pipeline or not predictor.fitted.space.scaling.is_identity
    if reason := _obstacle(predictor, pipeline):
        raise InputError(f"This {kind} has no MLlib equivalent: {reason}.")
    stages, spark = _stages(predictor, uid, pipeline), SparkSession.active()
    if path is not None and pipeline:
        _save_pipeline(spark, str(path), f"{uid}_pipeline", stages)
        return PipelineModel.load(str(path))
    if path is not None:
        _save(spark, str(path), stages[0])
        return KMeansModel.load(str(path))
    if is_remote(spark):
        raise InputError("On Spark Connect, MLlib can only load a model: call toMLlib(path).")
    made = [_in_jvm(spark, stage) for stage in stages]
    return PipelineModel(made) if pipeline else made[0]


def _obstacle(predictor: Predictor, pipeline: bool) -> str | None:
    """Why MLlib's stages cannot label rows as this model does."""
    space, features = predictor.fitted.space, predictor.features
    if not predictor.fitted.nearest_wins:
        return "it does not label a row by its nearest centre"
    if predictor.distance.name not in ("euclidean", "cosine"):
        return "MLlib knows only the Euclidean and cosine distances"
    if space.scaling.knee is not None or space.scaling.mix is not None:
        step = "whitens its features" if space.scaling.knee is None else "compresses long tails"
        return f'it {step}. Fit with scaling="standard", or use toSQL("spark")'
    if features.categorical:
        return 'it encodes categories. Encode them with MLlib\'s stages, or use toSQL("spark")'
    if pipeline and space.dates:
        return 'MLlib assembles no dates. Turn them into numbers first, or use toSQL("spark")'
    if pipeline and (odd := [name for name in features.columns if {".", "`"} & set(name)]):
        return f"MLlib would take the column name {odd[0]!r} for a path. Rename it"
    return None


def _stages(predictor: Predictor, uid: str, pipeline: bool) -> list[_Stage]:
    centres, scaling = predictor.fitted.centres, predictor.fitted.space.scaling
    stages, column = [], predictor.options["featuresCol"]
    params: dict[str, Any]
    if pipeline and predictor.features.vector is None:
        column = f"{uid}_assembled"
        params = {"inputCols": list(predictor.features.numeric), "outputCol": column}
        stages.append(_Stage(VectorAssembler, f"{uid}_assembler", params))
    if not scaling.is_identity:
        params = {"inputCol": column, "outputCol": (column := f"{uid}_scaled")}
        params |= {"withStd": scaling.scale is not None, "withMean": scaling.shift is not None}
        unused = np.ones(centres.shape[1])
        vectors = [unused if part is None else part for part in (scaling.scale, scaling.shift)]
        stages.append(_Stage(StandardScalerModel, f"{uid}_scaler", params, vectors))
    params = {"featuresCol": column, "predictionCol": predictor.options["predictionCol"]}
    params |= {"distanceMeasure": predictor.distance.name}
    params |= {"k": len(centres)} if len(centres) > 1 else {}
    return [*stages, _Stage(KMeansModel, uid, params, centres)]


def _in_jvm(spark: Any, stage: _Stage) -> Any:
    root = spark._jvm.org.apache.spark
    if stage.kind is VectorAssembler:
        made: Any = VectorAssembler()
    elif stage.kind is StandardScalerModel:
        std, mean = (root.ml.linalg.DenseVector(_doubles(spark, each)) for each in stage.vectors)
        made = stage.kind(root.ml.feature.StandardScalerModel(stage.uid, std, mean))
    else:
        vectors = spark.sparkContext._gateway.new_array(
            root.mllib.linalg.Vector, len(stage.vectors)
        )
        for i, centre in enumerate(stage.vectors):
            vectors[i] = root.mllib.linalg.DenseVector(_doubles(spark, centre))
        parent = root.mllib.clustering.KMeansModel(
            vectors, stage.params["distanceMeasure"], 0.0, -1
        )
        made = stage.kind(root.ml.clustering.KMeansModel(stage.uid, parent))
    made._set(**stage.params)._transfer_params_to_java()
    return made


def _doubles(spark: Any, values: Array) -> Any:
    """Sent as bytes, since py4j would send a list one number at a time."""
    array = spark.sparkContext._gateway.new_array(spark._jvm.double, len(values))
    content = spark._jvm.java.nio.ByteBuffer.wrap(np.asarray(values, ">f8").tobytes())
    content.asDoubleBuffer().get(array)
    return array


def _save_pipeline(spark: SparkSession, path: str, uid: str, stages: list[_Stage]) -> None:
    """In Scala's layout, which PySpark's own writer does not use on Connect."""
    _save(spark, path, _Stage(PipelineModel, uid, {"stageUids": [each.uid for each in stages]}))
    for i, stage in enumerate(stages):
        _save(spark, f"{path}/stages/{i}_{stage.uid}", stage)


def _save(spark: SparkSession, path: str, stage: _Stage) -> None:
    package = stage.kind.__module__.replace("pyspark", "org.apache.spark").removesuffix(".pipeline")
    document = {
        "class": f"{package}.{stage.kind.__name__}",
        "timestamp": int(time.time() * 1000),
        "sparkVersion": spark.version,
        "uid": stage.uid,
        "paramMap": stage.params,
        "defaultParamMap": {},
    }
    # Spark's writers refuse a path that exists, so nothing is replaced.
    text = spark.createDataFrame([(json.dumps(document),)], "value string")
    text.coalesce(1).write.text(f"{path}/metadata")
    vectors = list(map(Vectors.dense, stage.vectors))
    if stage.kind is KMeansModel:
        schema = StructType().add("clusterIdx", "integer", False).add("clusterCenter", VectorUDT())
        table = spark.createDataFrame(list(enumerate(vectors)), schema)
    elif stage.kind is StandardScalerModel:
        schema = StructType().add("std", VectorUDT()).add("mean", VectorUDT())
        table = spark.createDataFrame([tuple(vectors)], schema)
    else:
        return
    table.coalesce(1).write.parquet(f"{path}/data")
