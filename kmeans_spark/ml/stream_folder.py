"""Structured Streaming into a folder, with every batch counted exactly once.

Spark writes a batch's rows to its checkpoint before the batch runs, and marks it done after. The
model is saved in between, in one step with the batch's number. So after a kill Spark offers the
same batch again, and the number tells whether the model has it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.query import StreamingQuery

from ..engine.spark_compat import is_remote
from ..errors import InputError
from ..filesystem import Location
from ..model import files
from ..model.versions import version, versions
from .stream_model import StreamingKMeansModel, StreamingOptions

MODEL, CHECKPOINT = "model", "checkpoint"
_KEPT = 5  # versions, so that a reader has time to finish
# Options that a restart may change. The others decide what the saved centres mean.
_ADJUSTABLE = {"k", "decayFactor", "halfLife", "timeUnit", "refine", "handleInvalid", "pruning"}
_ADJUSTABLE |= {"predictionCol", "distanceCol"}

Learn = Callable[[DataFrame, int], StreamingKMeansModel | None]


class Learner(Protocol):
    """What the folder needs of `StreamingKMeans`."""

    latest: StreamingKMeansModel | None

    def latestModel(self) -> StreamingKMeansModel | None: ...

    def check(self) -> None: ...

    def given(self) -> dict[str, Any]: ...


class StreamFolder:
    """`model/`, and Spark's `checkpoint/`. Opening it resumes the estimator from the model."""

    def __init__(self, spark: SparkSession, path: str, estimator: Learner) -> None:
        if is_remote(spark):
            raise InputError("On Spark Connect, call update and save from your own foreachBatch.")
        self.root, self._estimator = Location(spark, path), estimator
        self._models, self._checkpoint = self.root / MODEL, self.root / CHECKPOINT
        self._mark = self._checkpoint / "has-model"
        self.failure: Exception | None = None  # as raised, before Spark wraps it
        estimator.check()
        saved = versions(self._models)
        if (self._models / "metadata").exists():
            raise InputError(f"{self.root.name!r} holds a model that is not a stream's.")
        if bool(saved) != self._mark.exists() and not (saved and self._has_offsets()):
            lost = CHECKPOINT if saved else MODEL
            raise self._mismatch(f"has lost its {lost} folder")
        if saved:
            estimator.latest = self._adjusted(StreamingKMeansModel.load(str(saved[-1])))
        elif estimator.latest is not None:  # Its numbers belong to another stream.
            estimator.latest.lastBatchId = None

    def _has_offsets(self) -> bool:
        return (self._checkpoint / "offsets").exists()

    def _mismatch(self, what: str) -> InputError:
        return InputError(
            f"The stream in {self.root.name!r} {what}, so rows would be lost or counted twice. "
            "Restore it, or start a stream in a new folder."
        )

    def _adjusted(self, model: StreamingKMeansModel) -> StreamingKMeansModel:
        given = {
            k: v for k, v in self._estimator.given().items() if k in StreamingOptions.options()
        }
        for name, value in given.items():
            before = model.value(model.options()[name])
            if value != before and (name not in _ADJUSTABLE or (name == "k" and value < before)):
                raise InputError(
                    f"The stream in {self.root.name!r} has {name}={before!r}, which cannot become "
                    f"{value!r}. Start a stream in a new folder."
                )
        if given.keys() & {"decayFactor", "halfLife"}:
            model.setParams(decayFactor=None, halfLife=None)
        return model.setParams(**given)

    def start(
        self,
        stream: DataFrame,
        learn: Learn,
        trigger: dict[str, Any],
        saved: Callable[[StreamingKMeansModel], None] | None = None,
    ) -> StreamingQuery:
        """Run `learn` on each new batch. It updates the estimator, and returns the model."""

        def on_batch(batch: DataFrame, number: int) -> None:
            before = self._estimator.latestModel()
            try:
                model = self._step(learn, batch, number)
                if model and saved:
                    saved(model)
            except Exception as error:
                # Spark will offer the batch again, so the estimator must not keep it.
                self._estimator.latest, self.failure = before, error
                raise

        writer = stream.writeStream.foreachBatch(on_batch)
        writer = writer.option("checkpointLocation", str(self._checkpoint))
        return (writer.trigger(**trigger) if trigger else writer).start()

    def _step(self, learn: Learn, batch: DataFrame, number: int) -> StreamingKMeansModel | None:
        model = None
        last = self._estimator.latest.lastBatchId if self._estimator.latest else None
        if last is not None and not last <= number <= last + 1:
            raise self._mismatch(f"has a model at batch {last} and a checkpoint at batch {number}")
        if number == last:
            # Not learnt again, but still run: a stateful query stores its state as it goes.
            batch.write.format("noop").mode("append").save()
        else:
            model = learn(batch, number)
            if model is None:
                return None
            # Over what a kill left of an earlier try, and over nothing else.
            model.write().overwrite().save(str(version(self._models, number)))
        self._mark.write_bytes(b"")
        for each in versions(self._models)[:-_KEPT]:
            files.remove(each)
        return model
