"""Choosing k: with no --k, or with `--k auto`, `--k 2..20` or `--k 2,4,8`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from pyspark.sql import DataFrame

from kmeans_spark.errors import InputError
from kmeans_spark.insight.report.choice import cells
from kmeans_spark.ml.base import Clusterer, M, Sweepable
from kmeans_spark.ml.choose_k import checked, choose_k
from kmeans_spark.ml.options import Configurable
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.console.display import table
from kmeans_spark.pipeline.console.progress import show


def values_of(request: Request) -> Iterable[int] | str | None:
    """What `choose_k` should try; None if --k is one number, or absent."""
    given = request.estimator.get("k")
    if not isinstance(given, str | list):
        return None
    text = given.strip() if isinstance(given, str) else ",".join(map(str, given))
    if text.lower() == "auto":
        return "auto"
    if span := re.fullmatch(r"(\d{1,9}) *\.\. *(\d{1,9})", text):
        low, high = map(int, span.groups())
        if low > high:
            raise InputError(f"--k {text} runs backwards; did you mean {high}..{low}?")
        return range(low, high + 1)
    if re.fullmatch(r"\d{1,9}(,000)+", text):
        raise InputError(f"--k takes a number without commas, such as {text.replace(',', '')}")
    if re.fullmatch(r"[-+]?\d+", text) and isinstance(given, str):
        return None
    if re.fullmatch(r"\d{1,9}( *, *\d{1,9})*", text):
        return [int(k) for k in text.split(",")]
    raise InputError(
        f"--k takes a whole number, a range such as 2..20, a list such as 2,4,8, or auto,"
        f" not {given!r}"
    )


def without_values(request: Request) -> dict[str, Any]:
    """The estimator's options, less a --k that is to be chosen."""
    chosen = values_of(request) is not None
    return {flag: value for flag, value in request.estimator.items() if flag != "k" or not chosen}


def check(request: Request, estimator: Configurable) -> None:
    if (ks := values_of(request)) is not None:
        if request.given.get("warm-start"):
            raise InputError("--warm-start keeps a model's clusters, so give it one --k, or none")
        checked(estimator, ks)


def continues(estimator: Configurable) -> bool:
    return estimator.hasParam("initialCenters") and estimator.isSet("initialCenters")


def fit(request: Request, estimator: Clusterer[M], rows: DataFrame) -> M:
    ks = values_of(request)
    if "k" not in request.estimator and not continues(estimator):
        ks = "auto"
    if ks is None or not isinstance(estimator, Sweepable):
        return estimator.fit(rows)
    choice = choose_k(estimator, rows, ks)
    if ks != "auto" or choice.split is None:
        return choice.model
    model = choice.models[choice.split.k]
    none = "The data shows no clearly separate groups, so any division is a matter of convenience."
    reason = f"{none} {choice.split.reason}"
    model.notes["choice"] = choice.asDict() | {
        "k": choice.split.k,
        "reason": reason,
        "clustered": False,
    }
    if not choice.split.stable:
        model.summary.messages.append(choice.split.reason)
    return model


def display(choice: dict[str, Any] | None) -> None:
    if choice:
        names, lines = cells(choice)
        marked = [["*" * (k == choice["k"]), *line] for k, line in lines.items()]
        show(f"{table(['', *names], marked)}\n\nChose k={choice['k']}. {choice['reason']}\n")
