"""A model's answers for any kind of input, as that same kind."""

from __future__ import annotations

from typing import Any

from ...model.categories import UNSEEN, codes
from ...model.features import Features
from ...model.local.labelling import transformed
from ...model.local.table import table_of
from ...model.predictor import Predictor
from . import labelling
from .source import index_columns, is_pandas_on_spark, spark_frame


def with_outputs(predictor: Predictor, data: Any) -> Any:
    """A frame with the output columns added; for an array, the ids."""
    if is_pandas_on_spark(data):
        index = index_columns(data)
        frame = with_outputs(predictor, data.to_spark(index)).pandas_api(index)
        frame.index.names = data.index.names
        return frame
    if spark_frame(data) is None:
        return transformed(predictor, data)
    labelled = labelling.labelled(predictor, data)
    labelling.check_width(predictor, data)
    return labelled


def unseen(features: Features, data: Any) -> dict[str, int]:
    if (df := spark_frame(data)) is not None:
        return labelling.unseen(features, df)
    table, pairs = (
        table_of(data, features),
        zip(features.categorical, features.levels, strict=False),
    )
    found = {name: (codes(table.texts(name), levels) == UNSEEN).sum() for name, levels in pairs}
    return {name: int(count) for name, count in found.items() if count}
