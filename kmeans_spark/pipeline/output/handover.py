"""Assignments that are exchanged where they stand, since renaming cannot publish them.

A table has no rename that every catalogue allows, and an object store renames by having the driver
copy each file. Their rows are instead committed in one step, while summary.json is away. A note
in the work folder lets the next run finish a handover that had committed, and abort any other.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from kmeans_spark.filesystem import Location
from kmeans_spark.replacing import files_in

# Each task then renames its own file. By default the driver renames them all again.
BY_EXECUTORS = {"mapreduce.fileoutputcommitter.algorithm.version": "2"}
_WRITTEN_BY_SPARK = ("part-", "_temporary", "__magic", "_SUCCESS")


class Handover(ABC):
    """Made from its `note`, which is JSON. All but the commit can be killed and run again."""

    note: dict[str, Any]

    @abstractmethod
    def committed(self) -> bool: ...

    @abstractmethod
    def finish(self) -> list[str]:
        """Remove the old rows. Gives the new files in the output folder, if there are any."""

    @abstractmethod
    def abort(self) -> None:
        """Remove the new rows."""


@dataclass
class InPlace(Handover):
    """New part files are written beside the old ones, whose names differ."""

    root: Location
    receipt: Location  # exists once the new files are whole
    note: dict[str, Any]

    @staticmethod
    def note_on(root: Location, entry: str) -> dict[str, Any]:
        return {"entry": entry, "old": files_in(root, entry)}

    def commit(self, write: Callable[[str], None], check: Callable[[Sequence[str]], None]) -> None:
        write(str(self.root / self.note["entry"]))
        check([str(each) for each in self._new() if each.name.startswith("part-")])
        self.receipt.write_bytes(b"")

    def _new(self) -> list[Location]:
        entry, old = self.note["entry"], set(self.note["old"])
        found = (self.root / entry).children() if (self.root / entry).exists() else []
        ours = [each for each in found if each.name.startswith(_WRITTEN_BY_SPARK)]
        return [each for each in ours if f"{entry}/{each.name}" not in old]

    def committed(self) -> bool:
        return self.receipt.exists()

    def finish(self) -> list[str]:
        entry = self.note["entry"]
        mark = f"{entry}/_SUCCESS"
        _delete([self.root / file for file in self.note["old"] if file != mark])
        return [mark, *(f"{entry}/{each.name}" for each in self._new())]

    def abort(self) -> None:
        _delete(self._new())
        if not files_in(self.root, self.note["entry"]):
            (self.root / self.note["entry"]).delete()


def _delete(places: Sequence[Location]) -> None:
    with ThreadPoolExecutor(8) as pool:  # Each is a few requests, and there may be thousands.
        list(pool.map(lambda place: place.delete(), places))


def run_to_its_end(spark: SparkSession, commit: Callable[[], None]) -> None:
    """After an interrupt the JVM would go on writing, while the handover is being aborted."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(commit)
        try:
            running.result()
        except KeyboardInterrupt:
            while not wait([running], 0.2).done:
                spark.sparkContext.cancelAllJobs()
            raise
