"""Spark's properties for a command that runs on one machine."""

from __future__ import annotations

import math
import os
import shutil
import sys
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from kmeans_spark import cores

DAEMON_KEY, DAEMON = "spark.python.daemon.module", "kmeans_spark.pipeline.session.daemon"
DRIVER_PATH = "KMEANS_SPARK_DRIVER_PATH"  # in the daemon's environment
_FEW_FILES = 64
# The input's bytes from which generated code, and the JVM's optimising compiler, repay their time.
_WORTH_GENERATING, _WORTH_OPTIMISING = 2 << 20, 100 << 20


def input_bytes(path: str | None) -> float:
    """Of a few local files, which is known before Spark starts; infinite for any other input."""
    if path is None or not os.path.exists(path):
        return math.inf
    place = Path(path)
    try:
        files = list(islice(place.iterdir(), _FEW_FILES + 1)) if place.is_dir() else [place]
        size = sum(file.stat().st_size for file in files)
    except OSError:  # Reading the input will name the cause.
        return math.inf
    return math.inf if len(files) > _FEW_FILES or any(map(Path.is_dir, files)) else size


def for_launch(size: float) -> dict[str, str]:
    """What must be known before the JVM starts, so is not ours to set under spark-submit."""
    options = "-XX:+UseSerialGC" if size < _WORTH_GENERATING else "-XX:+UseParallelGC"
    options += " -XX:TieredStopAtLevel=1" if size < _WORTH_OPTIMISING else ""
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # The rest is for the Python workers and for the page cache that holds the staged rows.
        "spark.driver.memory": f"{min(max(_memory_bytes() // 3 >> 20, 512), 30_000)}m",
        "spark.driver.extraJavaOptions": options,
        "spark.ui.enabled": "false",
        "spark.python.unix.domain.socket.enabled": "true",
    }


def for_queries(size: float, given: Collection[str]) -> dict[str, str]:
    """What the session's queries and workers use, except for the `given` keys."""
    small = size < _WORTH_GENERATING
    properties = {
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.shuffle.partitions": str(1 if small else cores.available()),
        "spark.sql.inMemoryColumnarStorage.compressed": "false",
    }
    if small:
        properties |= {
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.adaptive.enabled": "false",
        }
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    daemon = {
        DAEMON_KEY: DAEMON,
        "spark.executorEnv.PYTHONPATH": path,
        f"spark.executorEnv.{DRIVER_PATH}": path,
        # This setting is all that gives SQL's workers a daemon apart from those of RDDs.
        "spark.sql.execution.pyspark.udf.simplifiedTraceback.enabled": "false",
    }
    if _can_preload() and daemon.keys().isdisjoint(given):
        properties |= daemon
    return {key: value for key, value in properties.items() if key not in given}


def _can_preload() -> bool:
    """The workers must run the driver's Python; and macOS's libraries may not survive a fork."""
    python = shutil.which(os.environ.get("PYSPARK_PYTHON", "python3"))
    if sys.platform != "linux" or not python:
        return False
    theirs, ours = Path(python), Path(sys.executable)
    return theirs.parent == ours.parent and theirs.samefile(ours)


def _memory_bytes() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for container_limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", container_limit).read_text()))
    return min(limits)
