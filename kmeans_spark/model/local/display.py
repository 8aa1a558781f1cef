"""A model and a choice of k in a notebook: a table, and a plot in inline SVG."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from ...rows import Array
from ...text import figure

if TYPE_CHECKING:
    import pandas as pd

_COLOURS = (
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee"),
    *("#aa3377", "#999999", "#ee7733", "#009988", "#8855cc"),
)
_MOST_ROWS, _MOST_COLUMNS = 30, 12
_LEFT, _WIDTH, _LINE = 150, 380, 22  # pixels


def model_html(title: str, table: pd.DataFrame, names: list[str], scores: Array | None) -> str:
    """`scores`, (k, d), are the centres in standard deviations from the mean."""
    plot = "" if scores is None else _centre_plot(names, scores[: len(_COLOURS)])
    return f"<div><p><b>{escape(title)}</b></p>{_table(table)}{plot}</div>"


class ChoiceDisplay:
    """For a class that has a recommended `k`, its `reason`, and a table from `toPandas`."""

    def _repr_html_(self: Any) -> str:
        table = self.toPandas()
        plots = [_curve(table[name].dropna(), name, self.k) for name in ("cost", "silhouette")]
        heading = f"<p><b>Recommended: k={self.k}.</b> {escape(self.reason)}</p>"
        return f"<div>{heading}{_table(table)}{''.join(plots)}</div>"


def _table(table: pd.DataFrame) -> str:
    limits = {"max_rows": _MOST_ROWS, "max_cols": _MOST_COLUMNS + 2}
    return table.to_html(float_format=figure, na_rep="", border=0, **limits)


def _centre_plot(names: list[str], scores: Array) -> str:
    """A line for each of the features that differ most, and on it a dot for each cluster."""
    shown = np.sort(np.argsort(-np.ptp(scores, axis=0), kind="stable")[:_MOST_COLUMNS])
    reach, bottom = max(1.0, np.ceil(np.abs(scores[:, shown]).max())), _LINE * (len(shown) + 1)
    middle, parts = _LEFT + _WIDTH / 2, []
    for cluster in range(len(scores)):
        x = _LEFT + 38 * cluster
        parts += [_dot(x, 10, _COLOURS[cluster]), _text(x + 8, 14, str(cluster), "start")]
    for line, column in enumerate(shown):
        y, name = _LINE * (line + 1.5), names[column]
        parts.append(_text(_LEFT - 12, y + 4, name if len(name) <= 20 else name[:19] + "…", "end"))
        parts.append(_path([(_LEFT, y), (_LEFT + _WIDTH, y)], 0.2))
        for cluster, score in enumerate(scores[:, column]):
            parts.append(_dot(middle + score / reach * _WIDTH / 2, y, _COLOURS[cluster]))
    parts += [_text(_LEFT - 12, 14, "cluster", "end"), _path([(middle, _LINE), (middle, bottom)])]
    parts += [_text(middle + i * _WIDTH / 2, bottom + 14, figure(i * reach)) for i in (-1, 0, 1)]
    caption = "centre, in standard deviations from the mean"
    return _svg(_LEFT + _WIDTH + 30, bottom + 40, caption, middle, parts)


def _curve(values: pd.Series, name: str, chosen: int) -> str:
    if values.empty:
        return ""
    ks, heights = values.index.to_numpy(float), values.to_numpy(float)
    xs = 80 + 220 * (ks - ks.min()) / (np.ptp(ks) or 1)
    ys = 140 - 125 * (heights - heights.min()) / (np.ptp(heights) or 1)
    parts = [_path([(70, 10), (70, 150), (310, 150)]), _path(list(zip(xs, ys, strict=True)))]
    for i, (k, x, y) in enumerate(zip(ks, xs, ys, strict=True)):
        parts.append(_dot(x, y, _COLOURS[int(k == chosen)]))
        if k == chosen or i in (0, len(ks) - 1):
            parts.append(_text(x, 164, str(int(k))))
    ends = {heights.argmin(), heights.argmax()}
    parts += [_text(66, ys[i] + 4, f"{heights[i]:.3g}", "end") for i in ends]
    return _svg(330, 190, f"{name} by k", 190, parts)


def _svg(width: int, height: int, caption: str, middle: float, parts: list[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'aria-label="{caption}" font-size="12" fill="currentColor">'
        f"{''.join(parts)}{_text(middle, height - 8, caption)}</svg>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}" opacity="0.85"/>'


def _path(points: list[tuple[float, float]], opacity: float = 0.5) -> str:
    listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{listed}" fill="none" stroke="currentColor" opacity="{opacity}"/>'
