"""Vectors in text cells, as JSON, NumPy, Spark and our own CSV output write them."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.pipeline.input.cells import count_true

_LIST = r"^\[\s*(?:[-+]?\.?\d|(?i:nan|null))(?:[-+.,\deE\s]|(?i:nan|null))*\]$"
_STRUCT = r'^\{"type":[01],.*"values":\[.*\]\}$|^\(\d+, ?\[[\d, ]*\], ?\[.*\]\)$'


def count_vectors(cells: pa.Array) -> tuple[int, int]:
    """How many cells are lists of numbers, and how many are Spark's Vectors."""
    lists, structs = (
        count_true(pc.match_substring_regex(cells, each)) for each in (_LIST, _STRUCT)
    )
    return lists, structs


def parsed(text: Column, as_vector: bool) -> Column:
    """The cells as arrays, or as Vectors, which may be sparse. Null where a cell is neither."""
    # NumPy writes [1. 2.]
    text = F.regexp_replace(text, r"(?<=\d)\.(?!\d)", ".0")
    text = F.regexp_replace(text, r"(?<=\d)\s+(?=[-\d])", ",")
    if not as_vector:
        return F.from_json(text, T.ArrayType(T.DoubleType()))
    from pyspark.ml.linalg import VectorUDT

    text = F.regexp_replace(text, r"(?s)^(\[.*\])$", '{"type":1,"values":$1}')
    sparse = '{"type":0,"size":$1,"indices":$2,"values":$3}'
    text = F.regexp_replace(text, r"^\((\d+), ?(\[.*\]), ?(\[.*\])\)$", sparse)
    wrapped = F.concat(F.lit('{"v":'), text, F.lit("}"))
    return F.when(
        text.rlike('"values":'), F.from_json(wrapped, T.StructType().add("v", VectorUDT()))["v"]
    )
