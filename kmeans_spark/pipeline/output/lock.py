"""One run at a time in an output folder, with no lock left in the way after a kill."""

from __future__ import annotations

import os
import re
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from py4j.protocol import Py4JJavaError

from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.console.progress import log

LEASE_SECONDS = 60.0
_MOUNTS = Path("/proc/self/mounts")
# A mount's type and options, where a lock is seen by this host alone.
_UNSHARED = re.compile(
    r"^(fuse(\.\S+)?|virtiofs|9p) |\b(nolock|nobrl|(local|no)flock|local_lock=(all|flock))\b"
)


class Busy(OSError):
    """Another run holds the output folder."""

    def __init__(self, folder: object) -> None:
        super().__init__(f"another run is writing to {folder}; try again when it has ended")


def acquire(work: Location) -> KernelLock | Lease:
    """A lock to `release`, whose `confirm` raises Busy if another run has taken it over."""
    path = work.local_path()
    return KernelLock(path) if path and _shares_locks(path) else Lease(work)


def _shares_locks(path: Path) -> bool:
    """Whether every host that has this folder would see the kernel's lock on it."""
    kinds = {}
    for line in _MOUNTS.read_text(errors="replace").splitlines() if _MOUNTS.exists() else ():
        _, point, kind = line.split(" ", 2)
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point))] = kind
    real = Path(os.path.realpath(path))
    kind = next((kinds[each] for each in (real, *real.parents) if each in kinds), "")
    return os.name == "posix" and not _UNSHARED.search(kind)


class KernelLock:
    """On local disks and NFS. The kernel releases it when the process dies."""

    def __init__(self, work: Path) -> None:
        import fcntl

        self._path = work / "lock"
        self._descriptor = -1
        try:
            work.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.confirm()  # the last holder may have removed the file that we opened
        except (BlockingIOError, FileNotFoundError, Busy):
            if self._descriptor >= 0:
                os.close(self._descriptor)
            raise Busy(work.parent) from None

    def confirm(self) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._descriptor), self._path.stat()):
                return
        raise Busy(self._path.parents[1])

    def release(self) -> None:
        with suppress(OSError):  # the folder stays while it holds a checkpoint
            self.confirm()
            self._path.unlink()
            self._path.parent.rmdir()
        os.close(self._descriptor)


class Lease:
    """On HDFS, object stores and FUSE mounts: a file that its owner keeps rewriting.

    Each run writes its own file and then lists the folder, so of two runs at least one sees the
    other. A file that stays unchanged for a whole lease belongs to a dead run. No clocks are
    compared, and no exclusive create is needed.
    """

    def __init__(self, work: Location) -> None:
        self._work = work
        self._file = work / f"lease-{uuid.uuid4().hex}"
        self._file.write_bytes(b"")
        self._released = threading.Event()
        self._renewal = threading.Thread(target=self._renew, daemon=True)
        self._renewal.start()
        try:
            self._outwait_others()
        except BaseException:
            self.release()
            raise

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 12):
            with suppress(Py4JJavaError):  # a missed renewal is made up by the next
                if self._file.exists():
                    self._file.write_bytes(b"")

    def _others(self) -> dict[str, int]:
        found = {}
        for each in self._work.children():
            if each.name.startswith("lease-") and each.name != self._file.name:
                try:
                    found[each.name] = each.modified()
                except Py4JJavaError:
                    if each.exists():  # else it was released since it was listed
                        raise
        return found

    def _outwait_others(self) -> None:
        first = self._others()
        if first:
            log.info("Waiting up to %.0f s to see whether another run is alive", LEASE_SECONDS)
        deadline = time.monotonic() + LEASE_SECONDS
        remaining = first
        while remaining and time.monotonic() < deadline:
            time.sleep(LEASE_SECONDS / 60)
            remaining = {name: stamp for name, stamp in self._others().items() if name in first}
            if any(stamp != first[name] for name, stamp in remaining.items()):
                raise Busy(self._work.parent)
        for name in remaining:
            (self._work / name).delete()

    def confirm(self) -> None:
        if not self._file.exists():
            raise Busy(self._work.parent)

    def release(self) -> None:
        self._released.set()
        self._renewal.join()
        self._file.delete()
