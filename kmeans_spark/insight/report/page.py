"""The pages themselves. A section is a template and the function that gives it its values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jinja2

from ...model.dates import as_date
from ...text import figure, percent
from ..wording import rounded, written
from . import charts, choice, clusters, examples, scatter, tables
from .run import DETAILED_CLUSTERS, Run, colour

_LISTED_GROUPS, _GROUP_COLUMNS = 250, 8

# In page order. A function that returns None leaves its section out.
SECTIONS: dict[str, Callable[[Run], dict[str, Any] | None]] = {
    "sizes.html": clusters.sizes,
    "portraits.html": clusters.portraits,
    "profile.html": tables.profile,
    "change.html": tables.change,
    "scatter.html": scatter.pictures,
    "choice.html": choice.section,
    "rows.html": examples.rows,
    "inputs.html": examples.inputs,
    "convergence.html": charts.convergence,
}


def render(run: Run) -> str:
    counts = run.counts
    known = {"k": len(counts.sizes), "rows": counts.rows, "rows_used": counts.placed}
    sections = [(name, build(run)) for name, build in SECTIONS.items()]
    return _template("clusters.html", run.found.names).render(
        summary=run.summary | known | {"rows_invalid": counts.invalid},
        columns=run.features.columns,
        sections=[(name, values) for name, values in sections if values is not None],
        width=charts.WIDTH,
    )


def render_drift(summary: dict[str, Any]) -> str:
    """From the summary of `predict`."""
    template = _template("drift.html", summary["names"])
    return template.render(summary=summary, drift=summary["drift"])


def render_groups(summary: dict[str, Any]) -> str:
    """From the summary of `train` or `predict`, for a model of groups."""
    limits = {"detailed": DETAILED_CLUSTERS, "listed": _LISTED_GROUPS, "columns": _GROUP_COLUMNS}
    return _template("groups.html", []).render(summary=summary, **limits)


def _template(name: str, names: list[str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(colour=colour, figure=figure, percent=percent, commas="{:,}".format)
    environment.filters.update(rounded=rounded, written=written, as_date=as_date)
    environment.globals["names"] = names
    return environment.get_template(name)
