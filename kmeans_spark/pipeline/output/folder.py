"""The output folder: who may write there, and which of its files are ours to replace.

A result is built in a hidden work folder, and `replacing.Swap` exchanges it for the previous one.
summary.json is removed first and put in last, so it only ever stands beside a whole result.
Assignments in a table or an object store are exchanged just before it, by a `Handover`.
"""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.console.failures import cause, is_refusal
from kmeans_spark.pipeline.console.progress import log
from kmeans_spark.pipeline.output import checkpoints, lock
from kmeans_spark.pipeline.output.catalogue import OutputTable
from kmeans_spark.pipeline.output.handover import Handover, InPlace, run_to_its_end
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
        self._run = uuid.uuid4().hex[:12]
        self.stage = self.work / f"new-{self._run}"
        self.scratch = self.work / f"new-{self._run}-scratch"  # for what is not published
        self.table = self._table(table, self._run) if table else None
        self._swap = Swap(self.root, self.work, SUMMARY)
        self._note = self.work / "handover.json"
        self._pending: tuple[Handover, Callable[[], None]] | None = None

    def _table(self, name: str, run: str) -> OutputTable:
        return OutputTable(self._spark, name, _real(self.root), run)

    def in_place(self, note: dict[str, Any]) -> InPlace:
        return InPlace(self.root, self.work / f"new-{note.get('run', self._run)}-receipt", note)

    def hand_over(self, handover: Handover, commit: Callable[[], None]) -> None:
        """Have `publish` call `commit`. From now on, a failure aborts the handover."""
        note = json.dumps(handover.note | {"run": self._run})
        replace_file(self.work, self._note.name, note.encode())
        self._pending = handover, commit

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the folder. Any unfinished replacement is undone or completed, before and after."""
        try:
            existed = self.root.exists()
            if existed and not self.root.is_folder():
                raise InputError(f"--output {self._given} is a file, not a folder")
            self._lock = lock.acquire(self.work)
        except (PermissionError, NotADirectoryError) as error:
            raise InputError(f"cannot write to {self._given}: {error.strerror}") from None
        except Py4JJavaError as error:
            if not is_refusal(error):
                raise
            raise InputError(f"cannot write to {self._given}: {cause(error)}") from None
        try:
            self._recover()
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
        if self._swap.interrupted():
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
        if self.table and (location := self.table.location()):
            replaced += (f"{_real(location)}/",)
        for file in files if replaced else ():
            if f"{_real(file)}/".startswith(replaced):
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
        handover = self._pending and self._pending[0]
        staying = {handover.note["entry"]} if isinstance(handover, InPlace) else set()
        outgoing = {*entries, MANIFEST} - staying
        self._swap.replace(outgoing, [*written, MANIFEST], self._put, undo=not handover)
        for each in self.work.children():
            if each.name.startswith(checkpoints.PREFIX):
                each.delete()

    def _put(self, name: str) -> None:
        if name == SUMMARY and self._pending:
            handover, commit = self._pending
            run_to_its_end(self._spark, commit)
            self._lock.confirm()
            self._complete(handover, self.stage)
        else:
            (self.stage / name).rename(self.root / name)

    def _complete(self, handover: Handover, stage: Location) -> None:
        if not (self.root / SUMMARY).exists():
            if files := handover.finish():  # on an object store, where a write is one step
                listed = sorted({*self._manifest(), *files})
                (self.root / MANIFEST).write_bytes(json.dumps(listed).encode())
            (stage / SUMMARY).rename(self.root / SUMMARY)
        self._note.delete()

    def _settle_handover(self) -> None:
        note = json.loads(self._note.read_bytes())
        name, swapping = note.get("table"), self._swap.interrupted()
        table = name and self._table(name, note["run"])
        if table and swapping and not (self.table and self.table.name == name) and not _seen(table):
            raise EngineError(
                f"a run was killed while it replaced the table {name}, which this session does not"
                f" see; run it again, to make {self._given} whole"
            )
        handover = table.handover(note) if table else self.in_place(note)
        if swapping and handover.committed():
            self._complete(handover, self.work / f"new-{note['run']}")
        else:
            handover.abort()
            self._note.delete()

    def _recover(self) -> None:
        self._lock.confirm()
        if self._note.exists():
            self._settle_handover()
        if self._swap.recover():
            log.info("Restored the previous result in %s", self._given)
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


def _seen(table: OutputTable) -> bool:
    with suppress(InputError):
        return table.exists()
    return False


def _real(place: Location | str) -> str:
    """One spelling of a qualified path, with local links followed."""
    scheme, _, path = (f"file:{place}" if str(place)[:1] == "/" else str(place)).partition(":")
    path = os.path.realpath("/" + path.lstrip("/")) if scheme == "file" else path.lstrip("/")
    return f"{scheme}:{path}".rstrip("/")
