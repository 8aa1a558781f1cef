"""Telling a row of totals from a firm named Total: by its numbers, never by where it stands."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.pipeline.input.cells import characters, keep
from kmeans_spark.pipeline.input.survey import Survey, Tally

_LABEL = r"^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal):?$"
_STEMS = (b"tota", b"sum", b"gesamt")
_LABEL_COLUMNS = 3
_ROUNDING = 0.005  # a sheet adds its numbers up before it rounds them
_CATEGORY_SHARE = 0.3  # as in Male, Female, Total


def labels_of(columns: Sequence[pa.Array]) -> pa.Array | None:
    """Each row's label, such as "total", or null. None if no row has one."""
    found = []
    for column in columns[:_LABEL_COLUMNS]:
        raw = characters(column).lower()
        if any(stem in raw for stem in _STEMS):
            lower = pc.ascii_lower(column)
            found.append(keep(lower, pc.match_substring_regex(lower, _LABEL)))
    labels = pc.coalesce(*found) if found else None
    return labels if labels is not None and labels.null_count < len(labels) else None


def resolve_totals(surveys: Sequence[Survey], where: str | None) -> frozenset[str]:
    """Count the labelled rows in, as data or as totals. Returns the labels that are data."""
    if not any(survey.labelled for survey in surveys):
        return frozenset()
    rest = Survey.total(surveys)
    data = frozenset(
        label
        for label, rows in rest.labelled.items()
        if f"'{label}'" in (where or "").lower().replace('"', "'") or not _are_totals(rows, rest)
    )
    for survey in surveys:
        labelled, survey.labelled = survey.labelled, {}
        for label, rows in sorted(labelled.items()):
            survey.merge(rows if label in data else Survey(rows=rows.rows, flawed=rows.rows))
    return data


def _are_totals(rows: Survey, rest: Survey) -> bool:
    if rows.rows > max(1, _CATEGORY_SHARE * (rows.rows + rest.rows)):
        return False
    pairs = [(own, rest.tally(name)) for name, own in rows.columns.items()]
    pairs = [(own, others) for own, others in pairs if others.sums and others.word is None]
    if any(own.word and labels_of([pa.array([own.word])]) for own, _ in pairs):
        return True  # the label stands among numbers
    pairs = [(own, others) for own, others in pairs if own.sums and others.filled > 1]
    sums = [_adds_up(*pair) for pair in pairs]
    beyond = [_is_beyond(*pair) for pair in pairs]
    # Columns of rates have a mean or nothing in such a row, so one clear sum is enough.
    if any(map(all, zip(sums, beyond, strict=True))) or 2 * sum(sums) > len(pairs):
        return True
    return rows.rows == 1 and bool(pairs) and all(_is_beyond(*pair, times=2) for pair in pairs)


def _marks(own: Tally, others: Tally) -> str:
    return others.proven_decimal() or own.proven_decimal() or ".,"


def _adds_up(own: Tally, others: Tally) -> bool:
    """Subtotals, and the totals of several files, add up to the other rows' sum just as well."""
    return any(
        abs(others.sums[mark]) not in (0, others.peaks[mark])
        and math.isclose(own.sums[mark], others.sums[mark], rel_tol=_ROUNDING)
        for mark in _marks(own, others)
    )


def _is_beyond(own: Tally, others: Tally, times: float = 1) -> bool:
    return all(own.peaks[mark] > times * others.peaks[mark] for mark in _marks(own, others))
