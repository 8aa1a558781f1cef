"""The output folder: who may write there, and which of its files are ours to replace.

A result is built in a hidden work folder, and `replacing.Swap` exchanges it for the previous one.
summary.json is removed first and put in last, so it only ever stands beside a whole result.
"""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from pyspark.sql import SparkSession

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.console.progress import log
from kmeans_spark.pipeline.output import checkpoints, lock
from kmeans_spark.pipeline.output.catalogue import OutputTable
from kmeans_spark.replacing import Swap, entries_of, files_in, replace_file
from kmeans_spark.text import listing

SUMMARY = "summary.json"
WORK = ".kmeans-spark"
MANIFEST = ".kmeans-spark-files.json"  # every file that we wrote, and so may remove


class OutputFolder:
    def __init__(self, spark: SparkSession, path: str, table: str | None = None) -> None:
        self._spark = spark
        self._given = path
        self.root = Location(spark, path).without_checksums()
        self.work = self.root / WORK
        # Named for this run, since the executors of a killed one may still be writing.
        self.stage = self.work / f"new-{uuid.uuid4().hex[:12]}"
        self.table = self._table(table) if table else None
        self._table_note = self.work / "table"

    def _table(self, name: str) -> OutputTable:
        return OutputTable(self._spark, name, _real(self.root))

    def _swap(self, table: OutputTable | None = None) -> Swap:
        return Swap(self.root, self.work, SUMMARY, table)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the folder. Any unfinished replacement is undone or completed, before and after."""
        existed = self.root.exists()
        if existed and not self.root.is_folder():
            raise InputError(f"--output {self._given} is a file, not a folder")
        try:
            self._lock = lock.acquire(self.work)
        except (PermissionError, NotADirectoryError) as error:
            raise InputError(f"cannot write to {self._given}: {error.strerror}") from None
        try:
            self._recover()
            if self.table:
                replace_file(self.work, self._table_note.name, self.table.name.encode())
            try:
                yield
            except BaseException:
                with suppress(Exception):  # the next run can recover; report the first error
                    self._recover()
                raise
            self._recover()
        finally:
            self._lock.release()
            if not existed and (path := self.root.local_path()):
                with suppress(OSError):
                    path.rmdir()

    def mend(self) -> None:
        """Before reading an earlier result: restore it, if a run was killed while replacing it."""
        if self._swap().interrupted():
            with self.held():
                pass

    def check(self, entries: Sequence[str], overwrite: bool) -> None:
        """Refuse to touch anything but our own earlier result, and that only if asked to."""
        ours = self._manifest()
        present = [name for name in {*entries, *entries_of(ours)} if (self.root / name).exists()]
        found = [file for name in sorted(present) for file in files_in(self.root, name)]
        strangers = [file for file in found if file not in ours]
        if self.table and self.table.exists():
            present.append(self.table.name)
            if not self.table.is_ours():
                raise InputError(
                    f"the table {self.table.name} exists and is not an earlier result in"
                    f" {self._given}; drop it, or choose another --output-table"
                )
        if strangers:
            raise InputError(
                f"{self._given} holds files that kmeans-spark did not write and will not remove"
                f" ({listing(strangers, 4)}); move them, or choose another --output"
            )
        if present and not overwrite:
            self.require_counterparts(entries)
            raise InputError(
                f"{self._given} holds an earlier result; give --overwrite to replace it"
            )

    def require_counterparts(self, entries: Sequence[str]) -> None:
        """Refuse to remove an entry, such as a model, and put nothing in its place."""
        others = entries_of(self._manifest()) - set(entries)
        if lost := sorted(name for name in others if (self.root / name).exists()):
            raise InputError(
                f"{self._given} holds another command's result, whose {listing(lost)} would be"
                " lost; choose another --output"
            )

    def protect(self, files: Sequence[str], roots: Sequence[Location] = ()) -> None:
        """Refuse to replace an input, or to write where the next run would read."""
        root = _real(self.root)
        for place in roots:
            if f"{root}/".startswith(f"{_real(place)}/"):
                raise InputError(
                    f"--output {self._given} is inside the input; choose another place"
                )
        replaced = tuple(f"{root}/{name}/" for name in entries_of(self._manifest()))
        table = self.table.files() if self.table and self.table.exists() else []
        in_table = {unquote(file) for file in table}
        for file in files if replaced or in_table else ():
            if f"{_real(file)}/".startswith(replaced) or file in in_table:
                raise InputError(
                    f"{file} is an input, and is part of the result that this run would replace;"
                    " write to another place"
                )

    def publish(self, entries: Sequence[str], overwrite: bool) -> None:
        """Replace the previous result with what is in the stage."""
        self.check(entries, overwrite)
        self.require_counterparts(entries)
        names = [each.name for each in self.stage.children()]
        written = [file for name in names for file in files_in(self.stage, name)]
        (self.stage / MANIFEST).write_bytes(json.dumps(written).encode())
        self._lock.confirm()
        self._swap(self.table).replace_from(self.stage, [*entries, MANIFEST])
        for each in self.work.children():
            if each.name.startswith(checkpoints.PREFIX):
                each.delete()

    def _recover(self) -> None:
        self._lock.confirm()
        noted = self._table_note.exists()
        table = self._table(self._table_note.read_bytes().decode()) if noted else None
        if self._swap(table).recover():
            log.info("Restored the previous result in %s", self._given)
        if table:
            table.drop_staged()
            self._table_note.delete()
        for each in self.work.children():
            if each.name.startswith("new-"):
                each.delete()

    def _manifest(self) -> set[str]:
        file = self.root / MANIFEST
        with suppress(ValueError):
            listed = json.loads(file.read_bytes()) if file.exists() else []
            if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
                return set(listed)
        raise InputError(
            f"{MANIFEST} in {self._given} is cut short or was edited, so it is not known which"
            " files kmeans-spark wrote there; remove it and the earlier result yourself, or choose"
            " another --output"
        )


def _real(place: Location | str) -> str:
    """One spelling of a qualified path, with local links followed."""
    scheme, _, path = str(place).partition(":")
    path = os.path.realpath("/" + path.lstrip("/")) if scheme == "file" else path.lstrip("/")
    return f"{scheme}:{path}".rstrip("/")
