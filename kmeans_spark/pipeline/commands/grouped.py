"""`train` and `predict` with --group-col: what they refuse, and what they say of the groups."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from kmeans_spark.errors import InputError
from kmeans_spark.insight.digest import Digest
from kmeans_spark.insight.drift import unseen_messages
from kmeans_spark.insight.sample import DISTANCE, PREDICTION, REASON
from kmeans_spark.ml.data import keys
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.model.groups.fitted import Groups
from kmeans_spark.model.groups.keys import spelt, texts_of
from kmeans_spark.pipeline.columns.labelling import WITHOUT_MODEL, Assignments, ModelInput
from kmeans_spark.pipeline.commands import choosing
from kmeans_spark.pipeline.commands.job import Job
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.console import display
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.text import count, excerpt, listing

_LISTED = 1000  # groups in a summary
_MOST_VALUES = 1_000_000  # of centres in a summary
_FOR_ONE_MODEL = ("warm-start", "profile", "flag-outliers", "max-drift")


def check(request: Request) -> None:
    for flag in _FOR_ONE_MODEL:
        if flag in request.given:
            raise InputError(f"--{flag} is for one model, and --group-col makes one for each group")
    if request.command == "train" and ("k" not in request.estimator or choosing.values_of(request)):
        raise InputError("with --group-col, give --k as one number: the clusters in each group")


def require_valid(job: Job, counts: Digest) -> None:
    """Rows of a group without a model are sound, so --max-invalid does not count them."""
    apart, causes = counts.causes[WITHOUT_MODEL], counts.causes.copy()
    del causes[WITHOUT_MODEL]
    job.require_valid(Digest([counts.placed + apart], [], [], counts.invalid - apart, 0, causes))
    if not counts.placed:
        raise InputError(f"none of the {counts.rows:,} rows is in a group that has a model")


def trained(model: ClusterModel, fitted: Groups) -> dict[str, Any]:
    """For the summary: the largest groups, with their clusters."""
    rows = fitted.table["rows"].to_numpy()
    listed = np.argsort(-rows, kind="stable")[:_LISTED]
    with_centres = np.cumsum(fitted.counts[listed]) * model.numFeatures <= _MOST_VALUES
    entries = []
    for place, small in zip(listed.tolist(), with_centres, strict=True):
        found = fitted.record(place, model.values())
        centres = found.fitted.in_input_units().tolist() if found.fitted and small else None
        entries.append(
            {
                "key": texts_of(found.key),
                "rows": found.rows,
                "k": len(found.sizes),
                "cost": found.cost,
                "iterations": found.iterations,
                "sizes": found.sizes,
                "centers": centres,
                "preparation": found.fitted.space.treatment if found.fitted else {},
                "note": found.note,
            }
        )
    without = int((fitted.counts == 0).sum())
    columns = model.values()["groupCol"]
    return {"columns": columns, "count": len(rows), "without_model": without, "largest": entries}


def predict(job: Job, model: ClusterModel, source: Source, rows: ModelInput, report: bool) -> None:
    assert isinstance(model.fitted, Groups)
    assignments, counts = job.label(rows, model)
    with job.journal.stage("count"):
        groups = _labelled(model, model.fitted, assignments)
        unseen = rows.unseen(model, assignments)
    job.journal.warn(*unseen_messages(unseen))
    if apart := counts.causes[WITHOUT_MODEL]:
        names = [excerpt(spelt(each["key"])) for each in groups["largest_without_model"][:3]]
        more = groups["without_model"] - len(names)
        job.journal.warn(
            f"No cluster for {count(apart, 'row')} in {count(groups['without_model'], 'group')}"
            f" without a model: {listing(names)}{f' and {more:,} more' if more else ''}."
        )
    require_valid(job, counts)
    summary = {
        "k": model.numClusters,
        "features": rows.features.columns,
        "sizes": counts.sizes,
        "unseen_categories": unseen,
        "groups": groups,
        **job.summary(source, counts, {}),
    }
    publish(job, assignments, summary, report)


def _labelled(model: ClusterModel, fitted: Groups, assignments: Assignments) -> dict[str, Any]:
    """The largest groups among these rows, and the largest of those without a model."""
    columns, rows = model.values()["groupCol"], assignments.as_read
    groups = rows.groupBy(keys.key(rows, columns).alias("key")).agg(
        F.count("*").alias("rows"),
        F.count(PREDICTION).alias("used"),
        F.avg(DISTANCE).alias("distance"),
        (F.count_if(F.col(REASON) == WITHOUT_MODEL) > 0).alias("apart"),
    )
    ranked = groups.orderBy(F.desc("rows"), "key")
    total, without = groups.agg(F.count("*"), F.count_if("apart")).collect()[0]
    largest, apart = ranked.head(_LISTED), ranked.where("apart").head(_LISTED) if without else []
    places = fitted.index.places(pa.array([row.key for row in largest], pa.string()))
    before = np.where(places < 0, 0, fitted.table["rows"].to_numpy()[places])
    return {
        "columns": columns,
        "count": total,
        "without_model": without,
        "largest_without_model": [{"key": texts_of(x.key), "rows": x.rows} for x in apart],
        "largest": [
            {
                "key": texts_of(row.key),
                "rows": row.rows,
                "rows_used": row.used,
                "mean_distance": row.distance,
                "training_rows": int(earlier),
            }
            for row, earlier in zip(largest, before, strict=True)
        ],
    }


def publish(job: Job, assignments: Assignments, summary: dict[str, Any], report: bool) -> None:
    if report:
        from kmeans_spark.insight.report import page

        with job.reporting():
            job.write_report(page.render_groups(summary))
    job.publish(assignments, summary)
    display.grouped(summary, str(job.output.output))
