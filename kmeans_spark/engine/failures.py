"""Failures on executors, as messages that name the remedy."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pyspark import cloudpickle

from .. import __version__
from ..errors import EngineError, InputError

CHANGED = (
    "Part of the input had to be read again, and gave different rows. Write it to a table that "
    "stays as it is, or checkpoint it, and fit on that."
)
_SHIP = (
    "Install kmeans-spark and its dependencies on every node, or ship a packed environment with "
    "--archives, or ship kmeans_spark.zip with --py-files where the dependencies are installed."
)
_MISSING = f"The executors' Python has no package {{!r}}. {_SHIP}"
_OTHER_RELEASE = f"The executors have kmeans_spark {{}}, and the driver has {{}}. {_SHIP}"
_REMEDIES = {
    "No space left on device|Disk quota exceeded": (
        "An executor's scratch disk is full. A fit needs room for the features, and as much again "
        "if they are scaled: add executors, or point spark.local.dir at a larger disk."
    ),
    "OversizedAllocationException|arrow.memory.OutOfMemoryException|of direct buffer memory": (
        "A batch of rows is too large for an executor. "
        "Lower spark.sql.execution.arrow.maxRecordsPerBatch."
    ),
    "bigger than spark.driver.maxResultSize": (
        "A pass's results are too large for the driver. "
        "Raise spark.driver.maxResultSize and spark.driver.memory, or lower k."
    ),
    "message larger than max|message exceeds maximum size|CONNECT_INVALID_PLAN.PLAN_SIZE": (
        "The centres are too large for a Spark Connect plan, and the workers keep no scratch files "
        "to hold them. Fit again if a worker was lost; otherwise lower k."
    ),
}
_SOURCE_GONE = "REFRESH TABLE"  # Spark's advice when a file that it listed is no longer there


def missing_package(text: str) -> str | None:
    """The message for a worker's failure to import, or Arrow's to start, if the text has one."""
    if "java.nio.DirectByteBuffer.<init>(long, int) not available" in text:
        return "Spark 3.5's Arrow does not run on Java 21 or later. Use Java 17, or Spark 4."
    found = re.search(r"ModuleNotFoundError: No module named '(\w+)", text)
    return _MISSING.format(found[1]) if found else None


@contextmanager
def explained(read_before: bool) -> Iterator[None]:
    """Turn a job's failure into our own error, if its text shows a known cause."""
    try:
        yield
    except (EngineError, InputError):
        raise
    except Exception as error:  # Its class depends on the release of Spark, and on Connect.
        text = str(error)
        if found := re.search(r"kmeans_spark\.errors\.(Input|Engine)Error: (.*)", text):
            raise (InputError if found[1] == "Input" else EngineError)(found[2]) from error
        if message := missing_package(text):
            raise EngineError(message) from error
        for pattern, remedy in _REMEDIES.items():
            if re.search(pattern, text):
                raise EngineError(remedy) from error
        if read_before and _SOURCE_GONE in text:
            raise EngineError(CHANGED) from error
        raise


def portable(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The function in a form that any worker can unpickle, and that says what the worker lacks."""
    content = cloudpickle.dumps(function)
    loaded: list[Any] = []
    version, missing, other_release = __version__, _MISSING, _OTHER_RELEASE

    # Pickled by value, so it must name nothing in this package. Spark would act on type hints.
    def call(argument):  # type: ignore[no-untyped-def]
        if not loaded:
            failure = type("EngineError", (RuntimeError,), {"__module__": "kmeans_spark.errors"})
            try:
                if (found := __import__("kmeans_spark").__version__) != version:
                    raise failure(other_release.format(found, version))
                loaded.append(pickle.loads(content))
            except ModuleNotFoundError as error:
                raise failure(missing.format(str(error.name).partition(".")[0])) from None
        return loaded[0](argument)

    return call
