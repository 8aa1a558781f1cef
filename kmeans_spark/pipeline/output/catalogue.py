"""Assignments as a catalogue table, swapped in and out by renaming, as the files are."""

from __future__ import annotations

import hashlib
import re

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from kmeans_spark.errors import InputError
from kmeans_spark.ml.data.columns import quoted
from kmeans_spark.pipeline.console.failures import gist

_OWNER = "kmeans_spark.output"


class OutputTable:
    """The table, and its two stand-ins while it is being replaced.

    A property of the table names its output folder, whose lock therefore covers it too.
    """

    def __init__(self, spark: SparkSession, name: str, folder: str) -> None:
        # The name goes into SQL statements, which cannot all take it as a parameter.
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
            raise InputError(f"--output-table takes a name such as sales.segments, not {name}")
        self._spark = spark
        self.name = name
        self._owner = hashlib.sha256(folder.encode()).hexdigest()[:12]
        self._table, self._new, self._old = (
            ".".join(map(quoted, f"{name}{ending}".split(".")))
            for ending in ("", f"__{self._owner}_new", f"__{self._owner}_old")
        )

    def exists(self) -> bool:
        try:
            parent = self._table.rpartition(".")[0]
            if parent and not self._spark.catalog.databaseExists(parent):
                raise InputError(f"--output-table: there is no database {parent}")
            return self._spark.catalog.tableExists(self._table)
        except AnalysisException as error:
            raise InputError(f"--output-table: {gist(error)}") from None

    def is_ours(self) -> bool:
        properties = self._spark.sql(f"SHOW TBLPROPERTIES {self._table}").collect()
        return (_OWNER, self._owner) in map(tuple, properties)

    def files(self) -> list[str]:
        return self._spark.table(self._table).inputFiles()

    def stage(self, rows: DataFrame) -> None:
        rows.write.saveAsTable(self._new, mode="overwrite")
        self._spark.sql(f"ALTER TABLE {self._new} SET TBLPROPERTIES ('{_OWNER}' = '{self._owner}')")

    def count_staged(self) -> int:
        return self._spark.table(self._new).count()

    def _rename(self, name: str, target: str) -> None:
        if self._spark.catalog.tableExists(name):
            self._spark.sql(f"ALTER TABLE {name} RENAME TO {target}")

    def _drop(self, name: str) -> None:
        self._spark.sql(f"DROP TABLE IF EXISTS {name}")

    def retire(self) -> None:
        self._rename(self._table, self._old)

    def install(self) -> None:
        self._rename(self._new, self._table)

    def withdraw(self) -> None:
        if self._spark.catalog.tableExists(self._table) and self.is_ours():
            self._drop(self._table)

    def reinstate(self) -> None:
        self._rename(self._old, self._table)

    def drop_retired(self) -> None:
        self._drop(self._old)

    def drop_staged(self) -> None:
        self._drop(self._new)
