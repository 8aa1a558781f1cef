"""What the `stream` command keeps in its folder to go on after a stop, and what it must not."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.estimators.streaming import StreamingKMeansModel
from kmeans_spark.ml.stream_folder import CHECKPOINT
from kmeans_spark.pipeline.console.progress import log
from kmeans_spark.pipeline.console.redact import names_a_user
from kmeans_spark.pipeline.input.files.arrivals import Progress


def refuse_credentials(url: str, root: Location) -> None:
    """Spark writes each file's URL to the checkpoint, and knows the files it has seen by it."""
    if not names_a_user(url):
        return
    advice = "give them as the file system's settings, with --conf spark.hadoop.KEY=VALUE"
    if not (root / CHECKPOINT / "sources").exists():
        raise InputError(f"Spark would save the credentials in --input to the checkpoint; {advice}")
    log.warning(
        "The checkpoint holds the credentials in --input. Start a stream in a new folder with"
        " --warm-start, and %s",
        advice,
    )


def fingerprint(origin: str) -> str:
    """Tells one input from another. The hash is slow, since a URL may hold a password."""
    return hashlib.pbkdf2_hmac("sha256", origin.encode(), b"kmeans-spark stream", 100_000).hex()


def progress_of(model: StreamingKMeansModel | None) -> Progress:
    if model is None:
        return Progress()
    # Without the note, the model has read Spark's log of files as far as its batch's number.
    return Progress(**model.notes.get("files", {"entry": model.lastBatchId}))


def is_stream_summary(summary: Location) -> bool:
    with suppress(ValueError, TypeError):
        return {"last_batch", "replaced_ids"} <= set(json.loads(summary.read_bytes()))
    return False
