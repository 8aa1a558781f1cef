"""Delta, Hudi and Iceberg tables keep deleted rows among their files, so are not read as files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from py4j.protocol import Py4JJavaError

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.input.files.paths import canonical

_MAX_FOLDERS = 256  # each costs three requests on an object store


def refuse_lake_tables(place: Location, files: Sequence[str]) -> None:
    """Refuse an input that is such a table, holds one, or has files of one."""
    data = [canonical(file) for file in files if file.endswith((".parquet", ".orc"))]
    parents = {file.rpartition("/")[0] for file in data}
    folders = {folder for parent in parents for folder in _up(parent)}
    # A folder named key=value is seldom a table's root, and there may be thousands.
    likely = sorted(folders, key=lambda path: ("=" in path.rpartition("/")[2], len(path), path))
    for folder in dict.fromkeys([str(place), *likely[:_MAX_FOLDERS]]):
        with suppress(Py4JJavaError):  # a folder above the input may be closed to this user
            if found := _table_at(place.at(folder)):
                raise InputError(
                    f"{folder.removeprefix('file:')} is {found[0]} table, whose files include"
                    f" deleted rows. Export it to Parquet, or, in a Spark that has the format's"
                    f" package and catalogue, {found[1]}; --where chooses partitions"
                )


def _up(folder: str) -> list[str]:
    """The folder and those above it."""
    parts = folder.split("/")
    first = 3 if "://" in folder else 2
    return ["/".join(parts[:depth]) for depth in range(first, len(parts) + 1)]


def _table_at(folder: Location) -> tuple[str, str] | None:
    """The table's format, and how to read it."""
    path = str(folder).removeprefix("file:")
    if (folder / "_delta_log").exists():
        return "a Delta", f"read it with --table 'delta.`{path}`'"
    if (folder / ".hoodie").exists():
        return "a Hudi", f"run CREATE TABLE name USING hudi LOCATION '{path}' and give --table name"
    metadata = folder / "metadata"
    if metadata.is_folder() and any(".metadata.json" in each.name for each in metadata.children()):
        return "an Iceberg", "read it with --table catalogue.database.name"
    return None
