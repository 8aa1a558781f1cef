"""What the commands print on standard output."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kmeans_spark.insight.drift import changes
from kmeans_spark.insight.wording import written
from kmeans_spark.pipeline.console.progress import show
from kmeans_spark.text import count, figure, percent

_LINES = 20
_COLUMNS = 6
_MOVES = 10


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], align: str = ">") -> str:
    lines = [[short(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{align}{n}}" for cell, n in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def short(cell: Any) -> str:
    text = "".join(c if c.isprintable() else " " for c in ("" if cell is None else str(cell))[:81])
    return text if len(text) <= 80 else text[:77] + "..."


def trained(summary: dict[str, Any], output: str) -> None:
    state = "converged" if summary["converged"] else "not converged"
    show(
        f"{count(summary['k'], 'cluster')} of {count(summary['rows_used'], 'row')}: cost"
        f" {figure(summary['cost'])}, {state} after {count(summary['iterations'], 'iteration')}\n"
    )
    caption, figures = _typical(summary)
    weight, totals = summary["options"].get("weight-col"), summary["fit"].get("clusterWeights")
    if weight and totals:  # They are what was balanced.
        figures = {f"total {weight}": [figure(total) for total in totals[:_LINES]]} | figures
    lines = [
        [cluster, summary["names"][cluster], f"{size:,}", percent(summary["shares"][cluster])]
        + [cells[cluster] for cells in figures.values()]
        for cluster, size in enumerate(summary["sizes"][:_LINES])
    ]
    if moves := changes((summary["warm_start"] or {}).get("moves") or []):
        shown = [[old, new, f"{rows:,}"] for old, new, rows in moves[:_MOVES]]
        show(f"{table(['from cluster', 'to cluster', 'rows'], shown)}\n")
    text = table(["cluster", "name", "rows", "share", *figures], lines)
    _finish(f"The clusters' {caption}:\n{text}" if figures else text, summary, output)


def _typical(summary: dict[str, Any]) -> tuple[str, dict[str, list[str]]]:
    """What the figures are; and for the first columns, one for each cluster."""

    def cells(name: str, values: Any, kind: str) -> list[str]:
        kind = "date" if name in summary["dates"] else kind
        return [written(value, kind, np.ptp(values) or np.inf) for value in values[:_LINES]]

    if summary["profile"]:
        return "medians and rates", {
            name: cells(
                name, each.get("rate") or each["median"], "flag" if "rate" in each else "number"
            )
            for name, each in list(summary["profile"].items())[:_COLUMNS]
        }
    # A centre leaves out trimmed rows and may be a mean of logarithms, so it is second best.
    if not summary["centers"] or summary["input"]["format"] == "libsvm":
        return "", {}
    columns = zip(summary["features"][:_COLUMNS], np.transpose(summary["centers"]), strict=False)
    return "centres", {name: cells(name, values, "number") for name, values in columns}


def drifted(columns: Mapping[str, Mapping[str, Any]]) -> None:
    lines = [
        [name, f"{c['drift']:.2f}", c["change"]] for name, c in columns.items() if c["drifted"]
    ]
    if lines:
        show(f"{table(['drifted column', 'drift', 'change'], lines[:_LINES], '<')}\n")


def predicted(summary: dict[str, Any], output: str) -> None:
    show(f"Labelled {summary['rows_used']:,} of {count(summary['rows'], 'row')}\n")
    drift = summary["drift"]
    drifted(drift["columns"])
    columns: list[tuple[str, Any, Callable[[Any], str]]] = [
        ("cluster", range(summary["k"]), str),
        ("name", summary["names"], str),
        ("rows", summary["sizes"], "{:,}".format),
        ("share", summary["shares"], percent),
        ("in training", drift.get("training_shares"), percent),
        ("mean distance", summary["mean_distances"], figure),
        ("in training", drift.get("training_mean_distances"), figure),
    ]
    shown = [[title, *map(write, values[:_LINES])] for title, values, write in columns if values]
    header, *lines = zip(*shown, strict=True)
    text = table(header, lines)
    if summary["outliers"] is not None:
        text += f"\n\nFlagged {count(summary['outliers'], 'outlier')}"
    _finish(text, summary, output)


def grouped(summary: dict[str, Any], output: str) -> None:
    """What `train` or `predict` did with a model of groups."""
    groups, lines = summary["groups"], []
    headings = ["with a cluster", "mean distance", "rows in training"]
    if trains := summary["command"] == "train":
        headings = ["clusters", "cost", "sizes"]
    for each in groups["largest"][:_LINES]:
        if trains:
            facts = [each["k"], figure(each["cost"]), " ".join(map("{:,}".format, each["sizes"]))]
        else:
            used, before = f"{each['rows_used']:,}", f"{each['training_rows']:,}"
            facts = [used, figure(each["mean_distance"]), before]
        lines.append(
            [*("null" if x is None else x for x in each["key"]), f"{each['rows']:,}", *facts]
        )
    rows = f"{summary['rows_used']:,} of {count(summary['rows'], 'row')}"
    show(f"{'Clustered' if trains else 'Labelled'} {rows} in {count(groups['count'], 'group')}\n")
    more = f"\n... and {groups['count'] - _LINES:,} more" if groups["count"] > _LINES else ""
    text = table([*groups["columns"], "rows", *headings], lines)
    show(f"{text}{more}\n\nResults are in {output}")


def _finish(text: str, summary: dict[str, Any], output: str) -> None:
    more = f"\n... and {summary['k'] - _LINES:,} more" if summary["k"] > _LINES else ""
    show(f"{text}{more}\n\nResults are in {output}")
