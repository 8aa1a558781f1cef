"""The table of commands, and the options that each one takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import kmeans_spark
from kmeans_spark.options import Option, settings_of
from kmeans_spark.pipeline.config.export import ExportSettings
from kmeans_spark.pipeline.config.request import of_estimator
from kmeans_spark.pipeline.config.settings import (
    EvaluateSettings,
    FeatureSettings,
    InputSettings,
    OutputSettings,
    PredictSettings,
    SessionSettings,
    StreamSettings,
    TrainSettings,
)


@dataclass(frozen=True)
class Command:
    summary: str
    module: str  # imported when the command runs; has `run(request: Request) -> None`
    settings: tuple[type, ...]
    takes_estimator: bool = False
    own_estimator: str | None = None  # a public name, if it takes no --algorithm

    def job_options(self) -> dict[str, list[Option[Any]]]:
        """By the title of their group."""
        return {str(group.__doc__): settings_of(group) for group in self.settings}

    def estimator_options(self) -> dict[str, list[Option[Any]]]:
        """By algorithm."""
        if self.own_estimator:
            return {self.own_estimator: of_estimator(getattr(kmeans_spark, self.own_estimator))}
        if not self.takes_estimator:
            return {}
        from kmeans_spark.ml.registry import ESTIMATORS

        return {name: of_estimator(estimator) for name, estimator in ESTIMATORS.items()}


COMMANDS = {
    "train": Command(
        "Cluster a table: write a model, labelled rows, a report and a summary.",
        "kmeans_spark.pipeline.commands.train",
        (InputSettings, FeatureSettings, TrainSettings, OutputSettings, SessionSettings),
        takes_estimator=True,
    ),
    "predict": Command(
        "Label new rows with a saved model, and compare them with its training rows.",
        "kmeans_spark.pipeline.commands.predict",
        (PredictSettings, InputSettings, OutputSettings, SessionSettings),
    ),
    "evaluate": Command(
        "Measure how good the clusters in a column, or those of a saved model, are.",
        "kmeans_spark.pipeline.commands.evaluate",
        (EvaluateSettings, InputSettings, SessionSettings),
    ),
    "stream": Command(
        "Keep a model up to date as files arrive in a folder, or rows in a table.",
        "kmeans_spark.pipeline.commands.stream",
        (InputSettings, FeatureSettings, StreamSettings, SessionSettings),
        own_estimator="StreamingKMeans",
    ),
    "export": Command(
        "Write a saved model as SQL, or its centres as CSV or .npy.",
        "kmeans_spark.pipeline.commands.export",
        (ExportSettings, SessionSettings),
    ),
}
