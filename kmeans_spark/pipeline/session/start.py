"""The Spark session of a job: spark-submit's, the caller's own, or a quiet local one."""

from __future__ import annotations

import logging
import math
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import numpy as np
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from kmeans_spark.engine.spark_compat import is_local, is_remote
from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.pipeline.config.settings import SessionSettings
from kmeans_spark.pipeline.console import redact
from kmeans_spark.pipeline.session import tuning
from kmeans_spark.pipeline.session.submitted import is_submitted
from kmeans_spark.rows import Block, RowInfo

_CHANGED_BY_JOBS = ("spark.sql.files.maxPartitionBytes", "spark.sql.files.openCostInBytes")


@contextmanager
def session(
    settings: SessionSettings, tables: bool, size: float = math.inf
) -> Iterator[SparkSession]:
    """`tables` asks for a lasting catalogue; the input's `size` in bytes tunes a local JVM."""
    borrowed = SparkSession.getActiveSession()
    _refuse_connect(settings, borrowed)
    spark = borrowed or _start(settings, tables, size)
    redact.remember(spark.sparkContext.getConf().getAll())
    if not borrowed and spark.sparkContext.getConf().get(tuning.DAEMON_KEY) == tuning.DAEMON:
        threading.Thread(target=_warm_up, args=(spark,), daemon=True).start()
    before = {key: spark.conf.get(key) for key in _CHANGED_BY_JOBS} if borrowed else {}
    loggers = {logger: logger.disabled for logger in _query_loggers()}
    for logger in loggers:
        logger.disabled = True
    try:
        yield spark
    finally:
        for logger, disabled in loggers.items():
            logger.disabled = disabled
        for key, value in before.items():
            spark.conf.set(key, str(value))
        if not borrowed:
            spark.stop()


def _refuse_connect(settings: SessionSettings, borrowed: SparkSession | None) -> None:
    if borrowed:
        remote = is_remote(borrowed)
    else:
        remote = any(map(os.environ.get, ("SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED")))
        remote |= "spark.remote" in (settings.conf or {})
        remote |= (settings.master or "").startswith("sc://")
    if remote:
        raise InputError(
            "the commands cannot run over Spark Connect, which gives no way to list, lock and"
            " rename files; use spark-submit, or the library, whose fit, transform, save and load"
            " work there"
        )


def _query_loggers() -> list[logging.Logger]:
    """Where Spark 4 logs each failed query, with its trace and its paths."""
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        return []
    # Whoever first asks for a logger decides its class, and PySpark calls these as its own.
    return [PySparkLogger.getLogger(f"{kind}QueryContextLogger") for kind in ("SQL", "DataFrame")]


def _start(settings: SessionSettings, tables: bool, size: float) -> SparkSession:
    submitted = is_submitted()
    if not submitted:
        _require_java()
    properties = _properties(settings, size, submitted)
    if tables:
        properties.setdefault("spark.sql.catalogImplementation", "hive")
    builder = SparkSession.builder.config(map={"spark.ui.showConsoleProgress": False, **properties})
    loud = submitted or "spark.log.level" in properties
    with nullcontext() if loud else _jvm_silenced(), ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(load_kernels)
        spark = builder.getOrCreate()
    if not spark.sparkContext.getConf().contains("spark.log.level"):
        spark.sparkContext.setLogLevel("OFF")
    return spark


def _properties(settings: SessionSettings, size: float, submitted: bool) -> dict[str, str]:
    given = dict(settings.conf or {})
    master = given.pop("spark.master", "local[*]")
    if submitted:
        SparkContext._ensure_initialized()  # Until then, SparkConf cannot see spark-submit's.
        theirs = dict(SparkConf().getAll())
        master, ours = theirs.get("spark.master", master), {}
    else:
        master, theirs = settings.master or master, {}
        ours = {"spark.app.name": "kmeans-spark", "spark.master": master}
        if master.startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            ours |= tuning.for_launch(size)
    if is_local(master):
        ours |= tuning.for_queries(size, {*given, *theirs})
    return ours | given


def load_kernels() -> None:
    """The first call of a kernel starts numba, which is best done while waiting for the JVM."""
    RowInfo.of(Block.of(np.zeros((1, 1))))


def _warm_up(spark: SparkSession) -> None:
    """Start the workers' daemon, while the driver is busy starting Spark SQL."""
    with suppress(Exception):  # the job may have ended first
        spark.sparkContext.parallelize([0], 1).count()


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        where = f"under JAVA_HOME ({home})" if home else "on the PATH"
        raise EngineError(f"Spark needs Java 17 or later, and there is no java {where}")


@contextmanager
def _jvm_silenced() -> Iterator[None]:
    """Give a JVM that starts here a file for its standard error, quoted if it fails to start."""
    with tempfile.TemporaryFile() as noise:
        sys.stderr.flush()
        original = os.dup(2)
        os.dup2(noise.fileno(), 2)
        try:
            yield
        except PySparkRuntimeError:
            noise.seek(0)
            lines = noise.read().decode(errors="replace").splitlines()
            said = [line for line in lines if line.strip() and not line.startswith(("\t", "WARN"))]
            raise EngineError(f"Spark's JVM did not start: {' '.join(said[:3])}") from None
        finally:
            os.dup2(original, 2)
            os.close(original)
