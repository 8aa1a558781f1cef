"""How many cores this process may use, and the threads that share them."""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_AHEAD = 3  # items for each core, so that a slow one leaves no thread idle


def available(root: Path = Path("/")) -> int:
    """The cores that affinity allows, but no more than a container's CPU quota, rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """Of this process's cgroup and those above it. No quota reads "max" in v2, and -1 in v1."""
    listing, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for folder in (mount / controllers / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if int(quota) > 0:
                    yield math.ceil(int(quota) / int(period))


usable = cache(available)  # for hot paths


@cache
def pool() -> ThreadPoolExecutor:
    """A thread for each available core."""
    return ThreadPoolExecutor(available(), "kmeans")


def in_order(threads: Executor, work: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """As `threads.map`, but only a few results wait to be taken, however slowly that is done."""
    waiting: deque[Future[T]] = deque()
    try:
        for item in items:
            waiting.append(threads.submit(work, item))
            if len(waiting) > _AHEAD * usable():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


class _SerialBlas:
    """A context in which BLAS has one thread, so that its threads do not compete with the pool's.

    The limit is the whole process's, so of overlapping users only the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")  # slow, so made once
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._blas.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


serial_blas = cache(_SerialBlas)
if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
    os.register_at_fork(after_in_child=pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.cache_clear)
