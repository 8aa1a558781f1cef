"""A model as SQL: for another engine in `toSQL`, and for Spark's own in `transform`."""

from __future__ import annotations

from ...errors import InputError
from ..predictor import Predictor
from .dialects import DIALECTS, dialect_named
from .formula import Formula, obstacle
from .inputs import read

__all__ = ["DIALECTS", "to_sql"]


def to_sql(predictor: Predictor, dialect: str) -> str:
    """One expression of the input's columns: a row's cluster, or null if the row is invalid."""
    script = dialect_named(dialect)
    if reason := obstacle(predictor):
        raise InputError(f"This model has no SQL form: {reason}.")
    if width := len(predictor.features.names()):
        predictor.check_width(width, "A row")
    columns = [script.column(name) for name in predictor.features.columns]
    row = read(script, predictor, columns, predictor.fitted.space.dates)
    return script.expression(Formula(script, predictor, row).cluster())
