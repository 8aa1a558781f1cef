"""The options of `kmeans-spark export`."""

from __future__ import annotations

from dataclasses import dataclass

from kmeans_spark.options import setting

FORMATS = ("sql", "csv", "npy")


@dataclass(frozen=True)
class ExportSettings:
    """Export"""

    model: str | None = setting(None, "A saved model, or the output folder that holds it.")
    output: str | None = setting(None, "The file to write; without it, print.")
    format: str | None = setting(
        None,
        "An expression for the cluster, or the centres. By default the file's extension, or sql.",
        str,
        FORMATS,
    )
    dialect: str | None = setting(
        None, "Whose SQL: spark (the default), duckdb, postgresql, bigquery or snowflake."
    )
    overwrite: bool = setting(False, "Replace the file if it exists.", bool)
