"""Assignments as an input: which columns a job added, and what became of those in their way.

A job appends the cluster, the distance, any extra columns of the model, the cluster's name and
`reason`. An input's column with one of their names gets a prefix, repeated until it is free.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.insight.names import SUFFIX
from kmeans_spark.ml.model import ClusterModel

PREFIX = "input_"
_REASON = "reason"
_USUAL = ("prediction", "distance", "outlier", "membership", "probability", _REASON)


def added_columns(names: Sequence[str], summary: Location | None) -> list[str]:
    """Those among the names. `summary` is that of the job that wrote them, if it is known."""
    if _REASON not in names:
        return []
    if summary is not None and summary.exists():
        with suppress(ValueError, LookupError, TypeError):  # somebody else's summary
            first = json.loads(summary.read_bytes())["options"]["prediction-col"]
            return list(names[names.index(first) : names.index(_REASON) + 1])
    return [name for name in _USUAL[1:] if name in names]


def written_names(
    columns: Sequence[str], names: Sequence[str], model: ClusterModel
) -> dict[str, str]:
    """A table's names for a model's columns: their own, unless added columns took those."""
    order = [each.lower() for each in names]
    likely = _likely_added(order, model)
    own = {each.lower() for each in (*columns, *model.notes.get("prefixed", ()))}
    result = {name: name for name in columns}
    for name in (name for name in columns if name.lower() in likely):
        found, written = [], PREFIX + name
        while written.lower() in order[: order.index(name.lower())]:
            found += [] if written.lower() in own else [written]
            written = PREFIX + written
        if len(found) > 1 and "prefixed" not in model.notes:
            raise InputError(
                f"the model's column {name} may be {' or '.join(found)} in these assignments;"
                " name the features with --features"
            )
        result[name] = found[0] if found else name
    return result


def _likely_added(order: list[str], model: ClusterModel) -> set[str]:
    """By their usual names, or by their place if options named them."""
    if _REASON not in order:
        return set()
    outputs = [name.lower() for name in model.predictor().columns().values()]
    end = start = order.index(_REASON)
    if order[end - 1].endswith(SUFFIX) and order[end - 1].removesuffix(SUFFIX) in order:
        start -= 1
    while start and order[start - 1] in {*_USUAL[2:], *outputs} - set(_USUAL[:2]):
        start -= 1
    return {*order[max(0, start - 2) : end], *(name for name in _USUAL if name in order)}
