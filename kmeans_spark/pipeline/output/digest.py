"""What is said of the rows that got no cluster."""

from __future__ import annotations

from collections import Counter

from kmeans_spark.errors import InputError
from kmeans_spark.text import listing


def describe_causes(causes: Counter[str], limit: int = 6) -> str:
    ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
    return listing([f"{cause} ({rows:,})" for cause, rows in ranked], limit)


def require_enough_valid(
    invalid: int, rows: int, causes: Counter[str], limit: float, at_least: bool = False
) -> None:
    if invalid > limit * rows:
        raise InputError(
            f"{'at least ' if at_least else ''}{invalid:,} of {rows:,} rows cannot be clustered,"
            f" more than --max-invalid {limit:g} allows: {describe_causes(causes)}."
            " Mend or leave out those columns, fill their gaps with --handle-invalid impute when"
            " training, or raise --max-invalid"
        )
