"""Assignments as a catalogue table, which is never dropped or renamed, and so keeps its grants."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameWriterV2, SparkSession
from pyspark.sql.types import StructType

from kmeans_spark.engine.spark_compat import set_table_schema
from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.data.columns import quoted
from kmeans_spark.pipeline.console.failures import cause, gist, is_refusal
from kmeans_spark.pipeline.input.files.listing import literal
from kmeans_spark.pipeline.output.handover import BY_EXECUTORS, Handover

_OWNER, _RUN = "kmeans_spark.output", "kmeans_spark.run"
_PLAIN_FORMATS = ("parquet", "orc", "avro", "json", "csv")
# Delta's replace drops the table's properties. These are settings, and not its own bookkeeping.
_DELTA_KEEPS = re.compile(
    r"delta\.(\w+RetentionDuration|enableChangeDataFeed|columnMapping\.mode)"
    r"|(?!delta\.|option\.|clusteringColumns$|Type$).+"
)
_DELTA_MUST_MAP = re.compile(r"[ ,;{}()\n\t=]")  # in a column's name


def details(spark: SparkSession, table: str) -> dict[str, str]:
    """What the catalogue says of a table below its columns, such as its Provider and Location."""
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    below = dropwhile(lambda row: row[0] != "# Detailed Table Information", rows)
    return {row[0]: row[1] for row in below}


def _in_sql(name: str) -> str:
    return ".".join(map(quoted, name.split(".")))


class OutputTable:
    """A property of the table names its output folder, whose lock therefore covers it too."""

    def __init__(self, spark: SparkSession, name: str, folder: str, run: str) -> None:
        # The name goes into SQL statements, which cannot all take it as a parameter.
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
            raise InputError(f"--output-table takes a name such as sales.segments, not {name}")
        self.spark, self.name, self.sql, self.run = spark, name, _in_sql(name), run
        self._owner = hashlib.sha256(folder.encode()).hexdigest()[:12]
        self._home = ""  # of a table of plain files: where it is, or would be made

    def exists(self) -> bool:
        try:
            parent = self.sql.rpartition(".")[0]
            if parent and not self.spark.catalog.databaseExists(parent):
                raise InputError(f"--output-table: there is no database {parent}")
            return self.spark.catalog.tableExists(self.sql)
        except AnalysisException as error:
            raise InputError(f"--output-table: {gist(error)}") from None

    def properties(self) -> dict[str, str]:
        return dict(map(tuple, self.spark.sql(f"SHOW TBLPROPERTIES {self.sql}").collect()))

    def is_ours(self) -> bool:
        return self.properties().get(_OWNER) == self._owner

    def location(self) -> str | None:
        return details(self.spark, self.sql).get("Location") if self.exists() else None

    def _format(self) -> str | None:
        """The table's own; for a new one, Spark's default, unless the catalogue has its own."""
        if self.exists():
            return details(self.spark, self.sql).get("Provider", "").lower() or None
        first, _, rest = self.name.partition(".")
        named = first == "spark_catalog" or self.spark.conf.get(f"spark.sql.catalog.{first}", None)
        catalogue = first if rest and named else self.spark.catalog.currentCatalog()
        default = str(self.spark.conf.get("spark.sql.sources.default")).lower()
        return default if catalogue == "spark_catalog" else None

    def writer(self, rows: DataFrame, table: str) -> DataFrameWriterV2:
        format, properties = self._format(), {}
        if format == "delta" and self.exists():
            properties = {k: v for k, v in self.properties().items() if _DELTA_KEEPS.fullmatch(k)}
        if format in ("delta", None) and any(map(_DELTA_MUST_MAP.search, rows.columns)):
            properties.setdefault("delta.columnMapping.mode", "name")
        properties[_OWNER] = self._owner
        writer = rows.writeTo(table).using(format) if format else rows.writeTo(table)
        for key, value in properties.items():
            writer = writer.tableProperty(key, value)
        return writer

    def rehearse(self, schema: StructType) -> None:
        """Make and drop an empty table beside this one, to find what would fail after the fit."""
        trial = _in_sql(f"{self.name}__{self.run}")
        try:
            self.writer(self.empty(schema), trial).create()
            found = details(self.spark, trial)
        except (PySparkException, Py4JJavaError) as error:
            if isinstance(error, Py4JJavaError) and not is_refusal(error):
                raise
            reason = cause(error).replace(f"__{self.run}", "")
            raise InputError(f"cannot write --output-table {self.name}: {reason}") from None
        finally:
            for how in ("PURGE", ""):  # Iceberg keeps the files without it, and others refuse it.
                with suppress(PySparkException, Py4JJavaError):
                    self.spark.sql(f"DROP TABLE IF EXISTS {trial} {how}")
                    break
        if found.get("Provider", "").lower() in _PLAIN_FORMATS:
            self._home = self.location() or self._vacant(found["Location"])

    def _vacant(self, trial: str) -> str:
        home = Location(self.spark, trial.removesuffix(f"__{self.run}"))
        if home.exists() and home.children():
            raise InputError(f"--output-table {self.name} would be made in {home}, which has files")
        return str(home)

    def empty(self, schema: StructType) -> DataFrame:
        return self.spark.createDataFrame([], schema).limit(0)

    def note_on(self, schema: StructType) -> dict[str, Any]:
        """For the `handover` of rows with these columns, after `rehearse`."""
        note: dict[str, Any] = {"table": self.name}
        if self._home:
            new = f"{self._home.rpartition('/')[0]}/{self.name.rpartition('.')[2]}-{self.run}"
            note |= {"old": self._home, "new": new, "first": not self.exists()}
            note |= {"format": self._format(), "schema": schema.json()}
        return note

    def handover(self, note: dict[str, Any]) -> Replacement | Relocation:
        return Relocation(self, note) if "new" in note else Replacement(self, note)


@dataclass
class Replacement(Handover):
    """By the format's own atomic replace, as in Delta and Iceberg, which keeps its history."""

    table: OutputTable
    note: dict[str, Any]

    def prepare(self, rows: DataFrame) -> int:
        return rows.count()

    def commit(self, rows: DataFrame) -> None:
        table = self.table
        table.writer(rows, table.sql).tableProperty(_RUN, table.run).createOrReplace()

    def committed(self) -> bool:
        return self.table.exists() and self.table.properties().get(_RUN) == self.table.run

    def finish(self) -> list[str]:
        return []

    def abort(self) -> None:
        """The format shows no file of a write that did not commit."""


@dataclass
class Relocation(Handover):
    """A table of plain files, as in Hive, is pointed at a new folder beside its old one."""

    table: OutputTable
    note: dict[str, Any]

    def prepare(self, rows: DataFrame) -> int:
        new, format = self.note["new"], self.note["format"]
        rows.write.options(**BY_EXECUTORS).save(new, format)
        return rows.sparkSession.read.load(literal(new), format, rows.schema).count()

    def commit(self, rows: DataFrame) -> None:
        table = self.table
        if self.note["first"]:  # With no location of its own, DROP TABLE will remove its files.
            table.writer(table.empty(rows.schema), table.sql).create()
        escaped = re.sub(r"['\\]", r"\\\g<0>", self.note["new"])
        table.spark.sql(f"ALTER TABLE {table.sql} SET LOCATION '{escaped}'")

    def committed(self) -> bool:
        return (self.table.location() or "").endswith(f"-{self.table.run}")

    def finish(self) -> list[str]:
        spark, name = self.table.spark, self.table.sql
        schema = StructType.fromJson(json.loads(self.note["schema"]))
        if spark.table(name).schema.simpleString() != schema.simpleString():
            found = details(spark, name)
            set_table_schema(spark, found["Database"], found["Table"], schema)
        spark.catalog.refreshTable(name)
        Location(spark, self.note["old"]).delete()
        return []

    def abort(self) -> None:
        table = self.table
        if self.note["first"]:
            with suppress(InputError):  # A session without the catalogue cannot see the table.
                if table.exists() and table.is_ours():
                    table.spark.sql(f"DROP TABLE {table.sql}")
        Location(table.spark, self.note["new"]).delete()
