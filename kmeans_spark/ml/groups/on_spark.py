"""The groups of a DataFrame: one shuffle brings each to a task, unless it is too large for one."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...algorithms.progress import announce
from ...engine import partitioning
from ...engine.failures import explained, portable
from ...engine.mapped.parquet import Columns
from ...engine.workers import spare_the_collector
from ...errors import InputError, NoRows
from ...model.decoding import Decoder
from ...model.features import Features
from ...model.groups.fitted import Member, tabulated
from ..data import columns, keys
from ..data.limits import setting
from ..data.reading import Reading
from ..data.source import SparkSource
from . import local
from .in_memory import fitted_here
from .pieces import SCHEMA, Packer, pieces
from .trainer import NO_ROWS, Trainer

GROUP_BYTES = "spark.kmeans.groupBytes"  # a group of more goes through the distributed loop
_GROUP_BYTES = 128 << 20
_TASKS_A_CORE = 2  # Groups differ in size, so one task a core would leave some cores idle.
Outcome = tuple[list[Any], list[str]]  # tables of models, and the keys of the groups too large


class SparkGroups:
    def __init__(self, df: DataFrame, names: Sequence[str]) -> None:
        self._df, self._columns = df, names
        self._key, self.kinds = keys.key(df, names), keys.kinds(df, names)

    def width(self, features: Features) -> int:
        """Of most vectors."""
        widths = self._df.select(columns.width_of(self._df, str(features.vector)).alias("width"))
        counted = widths.where("width > 0").groupBy("width").count()
        found = counted.orderBy(F.desc("count"), "width").head()
        return found[0] if found else 0

    def tables(self, packer: Packer, trainer: Trainer) -> list[Any]:
        limit = setting(self._df, GROUP_BYTES, _GROUP_BYTES)
        with explained(read_before=False):
            found = self._by_threads(packer, trainer, limit)
            tables, large = found or self._by_tasks(packer, trainer, limit)
        return tables + ([tabulated(list(self._looped(large, packer, trainer)))] if large else [])

    def _by_threads(self, packer: Packer, trainer: Trainer, limit: int) -> Outcome | None:
        """In local mode, a few groups need neither a survey nor a shuffle."""
        if not (trainer.quick and local.is_possible(self._df)):  # Other fits would hold the GIL.
            return None
        with local.staged(self._rows(self._df, packer), self._stored(packer), packer) as groups:
            if groups is None:
                return None
            sizes = {key: sum(each.lines.nbytes for each in own) for key, own in groups.items()}
            trainer.check(trainer.centres_for(groups.values()))
            small = {key: own for key, own in groups.items() if sizes[key] <= limit}
            tables = fitted_here(small, trainer, partitioning.cores(self._df)) if small else []
            return tables, sorted(groups.keys() - small)

    def _by_tasks(self, packer: Packer, trainer: Trainer, limit: int) -> Outcome:
        large, nbytes = self._survey(trainer, limit)
        if not nbytes:
            return [], large
        rows = self._rows(self._df.where(~self._key.isin(large)) if large else self._df, packer)
        cores = partitioning.cores(rows)
        packed = partitioning.partitioned(rows, cores, None).mapInArrow(portable(packer), SCHEMA)
        tasks = max(_TASKS_A_CORE * cores, nbytes // partitioning.TASK_BYTES)
        together = packed.repartition(tasks, "key").sortWithinPartitions("key")
        models = together.mapInArrow(portable(partial(_fit_each, trainer)), "table binary")
        announce("iterations", 0, "in each group")
        return [pickle.loads(row[0]) for row in models.collect()], large

    def _rows(self, df: DataFrame, packer: Packer) -> DataFrame:
        """As the packer takes them."""
        parts = {"key": self._key, "features": columns.expression(packer.features, df)}
        if packer.weight:
            columns.number_type(df, packer.weight)
            parts["weight"] = columns.column(packer.weight).cast("double")
        return df.select([part.alias(name) for name, part in parts.items()])

    def _stored(self, packer: Packer) -> Columns | None:
        """Arrow and Spark are sure to write only text and whole numbers alike."""
        if not {*self.kinds} <= {"string", "integer"}:
            return None
        return SparkSource(self._df).stored(packer.features, packer.weight, self._columns)

    def _survey(self, trainer: Trainer, limit: int) -> tuple[list[str], int]:
        """The keys of the large groups, and the bytes in the others."""
        width, k = len(trainer.names), trainer.limits.centres
        rows = self._df.select(self._key.alias("key"), self._bytes(trainer.features, width))
        groups = rows.groupBy("key").agg(F.sum("bytes").alias("bytes"), F.count("*").alias("rows"))
        is_large = F.col("bytes") > limit
        ((large, nbytes, centres),) = groups.agg(
            F.collect_list(F.when(is_large, F.col("key"))),
            F.sum(F.when(~is_large, F.col("bytes"))),
            F.sum(F.least("rows", F.lit(k))),
        ).collect()
        trainer.check(centres or 0)
        return sorted(large), nbytes or 0

    def _bytes(self, features: Features, width: int) -> Column:
        """Of a row in a piece."""
        size = F.lit(8 * (width + 1))
        if features.vector and isinstance(self._df.schema[features.vector].dataType, VectorUDT):
            stored = F.size(columns.expression(features, self._df)["values"])
            size = F.least(size, 16 * (F.greatest(stored, F.lit(0)) + 1))
        return size.alias("bytes")

    def _looped(self, large: list[str], packer: Packer, trainer: Trainer) -> Iterator[Member]:
        used = [*self._columns, *packer.features.columns, *filter(None, [packer.weight])]
        df = self._df.where(self._key.isin(large)).select(
            [*map(columns.column, dict.fromkeys(used))]
        )
        with ExitStack() as stack:
            if len(large) > 1:  # Each would otherwise read the whole input.
                with suppress(PySparkException):  # Some services refuse to cache.
                    df = df.persist()
                    stack.callback(df.unpersist)
            for key in large:
                yield _distributed(key, df.where(self._key == key), packer, trainer)


def _fit_each(trainer: Trainer, batches: Iterable[Any]) -> Iterator[Any]:
    for table in trainer.tables(groupby(pieces(batches), attrgetter("key"))):
        yield pa.record_batch([[pickle.dumps(table)]], ["table"])
    spare_the_collector()


def _distributed(key: str, df: DataFrame, packer: Packer, trainer: Trainer) -> Member:
    estimator = trainer.estimator
    decoder = Decoder(len(trainer.names), None, estimator.distance().outside)
    with closing(Reading(SparkSource(df), estimator, packer.features, None, 0)) as reading:
        try:
            rows, census = reading.valid_rows(decoder)
        except InputError as error:
            if packer.strict and not isinstance(error, NoRows):
                raise
            note = NO_ROWS if isinstance(error, NoRows) else str(error)
            return Member(key=key, invalid=df.count(), note=note)
        return trainer.member(key, rows, census.invalid)
