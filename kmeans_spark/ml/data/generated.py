"""`transform` for a small model: Spark's own expressions, so that no row goes to Python."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...errors import InputError
from ...model.kinds.balanced import OffsetCentres
from ...model.predictor import Predictor
from ...model.sql.formula import VALID, Formula
from ...model.sql.inputs import Row, read
from ...model.sql.script import Script, case
from .columns import as_number, column, expression, field, fields

# Beyond these, the kernels repay the trip to Python. A term is one coordinate of one centre.
MAX_CENTRES, MAX_WIDTH, MAX_TERMS = 20, 40, 400
MAX_ARRAY_TERMS = 24  # An array crosses to Python for little more than it takes to read it here.


def suits(predictor: Predictor, df: DataFrame, keys: Collection[str]) -> bool:
    """Whether expressions are the quicker way, and give the kernels' results to the last bit."""
    fitted, features, scaling = predictor.fitted, predictor.features, predictor.fitted.space.scaling
    # An offset is part of a cost, and the JVM's arcsine is not NumPy's: neither gives a distance.
    offsets = isinstance(fitted, OffsetCentres)
    outputs = {"prediction"} if offsets or scaling.sphere else {"prediction", "distance"}
    if not (
        (fitted.nearest_wins or offsets)
        and not (features.reads_text or features.categorical)
        and set(keys) <= outputs
        and predictor.distance.name in ("euclidean", "haversine")
        and scaling.knee is None
        and scaling.mix is None
    ):
        return False
    k, width = fitted.centres.shape
    if features.vector is None:
        most = MAX_TERMS if len(features.numeric) == len(fitted.space.names) else 0
    else:
        most = MAX_TERMS if _holds_vectors(df, features.vector) else MAX_ARRAY_TERMS
    return k <= MAX_CENTRES and width <= MAX_WIDTH and k * width <= most


class _Inline(Script):
    """For reading columns, which is cheaper to repeat than to give a projection."""

    def let(self, values: Iterable[str]) -> list[str]:
        return [f"({value})" for value in values]


class _Compiled(Script):
    """A gap is written in two ways, or Spark would give each one a method and a field."""

    phrases = Script.phrases | dict.fromkeys(["square", "tiny_square"], "{0} * {1}")


def labelled(predictor: Predictor, df: DataFrame, names: Mapping[str, str]) -> DataFrame:
    """Spark compiles a stage into one method, and the JVM only interprets a method of more than
    8,000 bytes, fifteen times slower. So little of the formula may be in the stage's own method.
    """
    script = _Compiled(prefix := f"kmeans_{uuid.uuid4().hex[:12]}_")
    # Users' names stay out of SQL text, in which Spark replaces ${...}.
    inputs = {f"{prefix}in{i}": each for i, each in enumerate(_inputs(predictor, df))}
    row = read(_Inline(), predictor, list(inputs))
    formula = Formula(script, predictor, row)
    point, first, fault = script.steps[-1], formula.point[0], formula.fault
    point[first], costs = _outside_the_stage(point[first]), f"{prefix}costs"
    # What a projection has twice is computed once, in a method of its own.
    listed = ", ".join(f"LEAST({cost}, {cost})" for cost in formula.costs())
    rows, held = df.withColumns(inputs), [*inputs, *chain(*script.steps), costs]
    for step in *script.steps, {costs: f"ARRAY({listed})"}:
        rows = rows.selectExpr("*", *(f"{value} AS {name}" for name, value in step.items()))
    least = f"ARRAY_MIN({costs})"
    found = {
        "prediction": f"INT(ARRAY_POSITION({costs}, {least})) - 1",
        "distance": f"SQRT({least})",
    }
    parts = [F.expr(case([(f"{fault} = {VALID}", found[key])])).alias(key) for key in names]
    outputs = F.struct(*parts)
    if predictor.options["handleInvalid"] == "error":
        failure = F.raise_error(_message(predictor, row, F.col(fault)))
        outputs = F.when(F.col(fault) != VALID, failure).otherwise(outputs)
    # Without the explode, a filter on an output would get a copy of the whole formula, and take it
    # below `df`'s joins, to invalid rows that they remove.
    rows = rows.select("*", F.explode(F.array(outputs)).alias(prefix))
    return rows.withColumns({names[key]: F.col(prefix)[key] for key in names}).drop(prefix, *held)


def _holds_vectors(df: DataFrame, name: str) -> bool:
    return isinstance(field(df, name).dataType, VectorUDT)


def _inputs(predictor: Predictor, df: DataFrame) -> list[Column]:
    features = predictor.features
    values = expression(features, df)  # It refuses a column of the wrong type.
    if features.vector is None:
        return [as_number(column(f.name), f.dataType) for f in fields(df, features.numeric)]
    if not _holds_vectors(df, features.vector):
        return [values]
    width = len(predictor.fitted.space.names)
    # A sparse Vector is filled in, unless it is invalid for its length, which may be huge.
    filled = F.when(values["size"] == width, vector_to_array(column(features.vector)))
    return [F.when(values["type"] == 0, filled.otherwise(F.array())).otherwise(values["values"])]


def _message(predictor: Predictor, row: Row, fault: Column) -> Column:
    """Under the name of the error that the UDF raises, by which callers know bad input."""
    width, domain = len(row.values), predictor.distance.domain
    reasons = [predictor.features.complaint(each, width, None, domain) for _, each in row.checks]
    reason = F.split(F.lit("\n".join(reasons)), "\n")[fault]
    start = F.lit(f"{InputError.__module__}.{InputError.__name__}: At least ")
    advice = '. Fix the data, or set handleInvalid="skip" or "impute".\n'
    return F.concat(start, reason, F.lit(advice))


def _outside_the_stage(finite: str) -> str:
    """The same number, but its projection is compiled apart, in short methods.

    Spark does that for one with a function that it cannot generate, though no row reaches it.
    """
    never = f"SIZE(MAP_FILTER(MAP(0, {finite}), (k, v) -> FALSE))"
    return f"IF(ISNAN({finite}), {never}, {finite})"
