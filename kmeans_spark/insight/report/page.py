"""The page itself. A section is a template and the function that gives it its values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jinja2

from ...text import figure, percent
from . import charts, choice, clusters, examples
from .run import Run, colour

# In page order. A function that returns None leaves its section out.
SECTIONS: dict[str, Callable[[Run], dict[str, Any] | None]] = {
    "sizes.html": clusters.sizes,
    "portraits.html": clusters.portraits,
    "change.html": clusters.change,
    "scatter.html": charts.scatter,
    "choice.html": choice.section,
    "rows.html": examples.rows,
    "left_out.html": examples.left_out,
    "convergence.html": charts.convergence,
}


def render(run: Run) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(colour=colour, figure=figure, percent=percent, commas="{:,}".format)
    sections = [(name, build(run)) for name, build in SECTIONS.items()]
    return environment.get_template("page.html").render(
        summary=run.summary,
        columns=run.features.columns,
        sections=[(name, values) for name, values in sections if values is not None],
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
