"""`transform`: a scalar Arrow UDF on the features alone, so other columns stay in the JVM.

A small model needs no Python: see `generated`.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ...engine.delivery import attached
from ...engine.failures import portable
from ...engine.spark_compat import scalar_udf, with_udf_inputs
from ...errors import InputError
from ...model.categories import UNSEEN, codes
from ...model.features import Features
from ...model.groups.predictor import GroupPredictor
from ...model.predictor import Predictor
from . import generated
from .columns import as_text, declared_width, expression, width_of
from .keys import keyed

_OUTPUTS = f"kmeans_{uuid.uuid4().hex}"  # a name that no input has


def labelled(
    predictor: Predictor, df: DataFrame, names: Mapping[str, str] | None = None
) -> DataFrame:
    """The rows with more columns: the outputs in `names`, or those that the options ask for."""
    names = predictor.columns() if names is None else names
    taken = [name.lower() for name in df.columns]
    for name in names.values():
        if name.lower() in taken:
            raise InputError(f"Column {name!r} already exists: name the output otherwise.")
        taken.append(name.lower())
    if not names:
        return df
    if generated.suits(predictor, df, names):
        return generated.labelled(predictor, df, names)
    if isinstance(predictor, GroupPredictor):
        inputs = keyed(predictor.features, df, predictor.group_columns)
    else:
        inputs = expression(predictor.features, df)
    rows = with_udf_inputs(df, {_OUTPUTS: inputs})
    schema = ", ".join(f"`{key}` {kind}" for key, kind in predictor.types(names).items())
    label = attached(df, partial(predictor.label, keys=list(names)))
    udf = scalar_udf(label, rows.schema[_OUTPUTS], schema)
    added = {name: F.col(_OUTPUTS)[key] for key, name in names.items()}
    return rows.withColumn(_OUTPUTS, udf).withColumns(added).drop(_OUTPUTS)


def check_width(predictor: Predictor, df: DataFrame) -> None:
    """Refuse now, in a short error, a column in which no row has the model's width."""
    features, wanted = predictor.features, len(predictor.fitted.space.names)
    if features.reads_text:
        return
    width = declared_width(features, df)
    if width is None and features.vector and not df.isStreaming:
        widths = df.select(width_of(df, features.vector).alias("width"))
        first = {row[0] for row in widths.head(5)} - {None, -1}  # -1 is null's, without ANSI
        if first and wanted not in first and not widths.where(F.col("width") == wanted).head():
            width = max(first)
    if width is not None:
        predictor.check_width(width, f"Column {features.vector!r}" if features.vector else "A row")


def unseen(features: Features, df: DataFrame) -> dict[str, int]:
    if not features.categorical:
        return {}
    cells = F.array(*(as_text(df, name) for name in features.categorical))
    texts = df.select(F.posexplode(cells).alias("at", "text")).groupBy("at", "text").count()
    counting = portable(partial(_count_unseen, features.levels))
    rows = texts.mapInArrow(counting, "at long, count long").collect()
    found = {
        name: sum(count for position, count in rows if position == at)
        for at, name in enumerate(features.categorical)
    }
    return {name: count for name, count in found.items() if count}


def _count_unseen(levels: Sequence[Sequence[str]], batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        for at, known in enumerate(levels):
            own = batch.filter(batch["at"].to_numpy() == at)
            counts = own["count"].to_numpy()[codes(own["text"], known) == UNSEEN]
            yield pa.record_batch([[at], [int(counts.sum())]], ["at", "count"])
