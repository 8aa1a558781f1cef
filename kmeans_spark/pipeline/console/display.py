"""What the commands print on standard output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from kmeans_spark.insight.drift import changes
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
    centers = summary["centers"] if summary["input"]["format"] != "libsvm" else None
    names = summary["features"][:_COLUMNS] if centers else []
    lines = [
        [cluster, f"{size:,}", percent(summary["shares"][cluster])]
        + [figure(value) for value in (centers[cluster][: len(names)] if centers else ())]
        for cluster, size in enumerate(summary["sizes"][:_LINES])
    ]
    if moves := changes((summary["warm_start"] or {}).get("moves") or []):
        shown = [[old, new, f"{rows:,}"] for old, new, rows in moves[:_MOVES]]
        show(f"{table(['from cluster', 'to cluster', 'rows'], shown)}\n")
    _finish(table(["cluster", "rows", "share", *names], lines), summary, output)


def predicted(summary: dict[str, Any], output: str) -> None:
    show(f"Labelled {summary['rows_used']:,} of {count(summary['rows'], 'row')}\n")
    drift = summary["drift"] or {}
    columns: list[tuple[str, Any, Callable[[Any], str]]] = [
        ("cluster", range(summary["k"]), str),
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


def _finish(text: str, summary: dict[str, Any], output: str) -> None:
    more = f"\n... and {summary['k'] - _LINES:,} more" if summary["k"] > _LINES else ""
    show(f"{text}{more}\n\nResults are in {output}")
