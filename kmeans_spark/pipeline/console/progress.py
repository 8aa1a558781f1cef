"""What a job says while it runs: a bar on a terminal, plain lines in a scheduler's log."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kmeans_spark.algorithms.progress import progress_bar
from kmeans_spark.pipeline.console.redact import redact

log = logging.getLogger("kmeans_spark")
_SECONDS_BETWEEN_LINES = 5.0


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    pattern = "%(message)s" if sys.stderr.isatty() else "%(asctime)s %(message)s"
    handler.setFormatter(_Redacting(pattern, "%Y-%m-%d %H:%M:%S"))
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    # py4j reports a lost JVM to the root logger, which without a handler would print the trace.
    sink = logging.NullHandler()
    logging.root.addHandler(sink)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        logging.root.removeHandler(sink)
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def show(text: str) -> None:
    """Print a result. A name that the terminal cannot show must not fail a finished job."""
    encoding = sys.stdout.encoding or "utf-8"
    print(redact(text).encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def iterations() -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """A callback for the record of each iteration. On a terminal, a bar shows them instead."""
    if sys.stderr.isatty():
        with progress_bar():
            yield lambda record: None
        return

    due = 0.0

    def write_line(record: Mapping[str, Any]) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            log.info("Iteration %d: cost %.6g", record["iteration"], record["cost"])

    yield write_line


class Journal:
    """The remarks and timings of one run: logged as they happen, and kept for the summary."""

    def __init__(self) -> None:
        self.started = time.time()
        self.messages: list[str] = []
        self.warnings: list[str] = []  # the messages that a reader of the result should not miss
        self.seconds: dict[str, float] = {}

    def note(self, *messages: str) -> None:
        for message in messages:
            log.info("%s", message)
            self.messages.append(redact(message))

    def warn(self, *messages: str) -> None:
        self.note(*messages)
        self.warnings += map(redact, messages)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)
