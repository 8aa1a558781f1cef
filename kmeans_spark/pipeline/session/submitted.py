"""A command under spark-submit, whose driver may be on another node than the one who waits."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.console.redact import redact

if TYPE_CHECKING:  # `--help` imports no Spark.
    from kmeans_spark.filesystem import Location

# Or nothing, if a run was killed while writing it.
_STATUS = re.compile(rb'(\{"status": (null|\d), "message": ".*"\}\n)?')


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _jvm() -> Any:
    from pyspark import SparkContext

    SparkContext._ensure_initialized()
    return SparkContext._jvm


def _in_cluster_mode() -> bool:
    """Whether the cluster started this driver. On Kubernetes, it is told that it is a client."""
    if not is_submitted():
        return False
    setting = _jvm().System.getProperty
    in_pod = setting("spark.kubernetes.submitInDriver") == "true"
    return in_pod or setting("spark.submit.deployMode") == "cluster"


def _location(path: str) -> Location:
    """With spark-submit's settings, since the session has yet to start or has ended."""
    from kmeans_spark.filesystem import Location

    return Location.in_jvm(_jvm(), path)


def read_config(path: str) -> bytes:
    """A local file; under spark-submit, also a URL, or a file that --files has shipped."""
    if is_submitted() and "://" in path:
        if not (place := _location(path)).exists():
            raise InputError(f"cannot read --config {path}: there is no such file")
        return place.read_bytes()
    file = Path(path)
    if not file.exists() and _in_cluster_mode():
        file = Path(file.name)  # --files puts it in the working directory.
        if not file.exists():
            raise InputError(
                f"--config {path} is not on the node that runs the driver; give spark-submit"
                f" --files {path}, or give a URL such as hdfs:///jobs/{file.name}"
            )
    return file.read_bytes()


def write_status(path: str, status: int | None, message: str) -> None:
    """`status` is None while the command runs, and so also after a kill."""
    content = (json.dumps({"status": status, "message": redact(message)}) + "\n").encode()
    if "://" in path and not is_submitted():
        raise InputError("--status-file takes a URL only under spark-submit")
    place: Any = _location(path).without_checksums() if is_submitted() else Path(path)
    if place.exists() and not _STATUS.fullmatch(place.read_bytes()):
        raise InputError(f"--status-file {path} exists, and is no earlier run's status")
    if not is_submitted():
        place.parent.mkdir(parents=True, exist_ok=True)
    place.write_bytes(content)


def forbid_retry(status: int, message: str) -> None:
    """In YARN's cluster mode, fail the application now, with a message that spark-submit prints.

    YARN starts a driver again unless it has signed off, which Spark does only on success or on the
    last attempt. Spark has no public call for that; if this one fails, YARN merely tries again.
    """
    with suppress(Exception):
        if not _in_cluster_mode() or not _jvm().System.getProperty("spark.yarn.app.id"):
            return
        from pyspark import SparkConf, SparkContext

        jvm, yarn = _jvm(), "org.apache.spark.deploy.yarn.ApplicationMaster"
        companion = getattr(getattr(jvm, f"{yarn}$"), "MODULE$")
        master = getattr(companion, f"{yarn.replace('.', '$')}$$master")()
        registered = master.getClass().getDeclaredField("registered")
        registered.setAccessible(True)
        if not registered.get(master):  # It signs on when a context starts.
            SparkContext(conf=SparkConf().set("spark.scheduler.minRegisteredResourcesRatio", "0"))
        failed = jvm.org.apache.hadoop.yarn.api.records.FinalApplicationStatus.FAILED
        master.unregister(failed, f"kmeans-spark ended with status {status}: {redact(message)}")
