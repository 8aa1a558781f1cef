"""Which columns have changed since training.

A column's drift is the largest change in the share of rows that lie in some set: below a value, in
some categories, or missing. For numbers that is the Kolmogorov-Smirnov distance, and for categories
the total variation. A change counts only if a likelihood-ratio test says that sampling alone would
hardly cause it, so a small sample raises no false alarm.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..model.categories import MISSING, UNSEEN
from ..model.features import Features
from ..model.space import Space
from ..rows import Array
from ..text import percent
from .table import Category, Table
from .wording import written

BASELINE = "columns"  # the key in a model's notes
THRESHOLD = 0.1
_FALSE_ALARM = 1e-3  # the chance that any column of an unchanged table has a drift above 0
_SETS = 50  # about the most that one column is tested on
_LEVELS = (0.01, *np.linspace(0.05, 0.95, 19), 0.99)
_SLACK = 1e-6  # relative: a value is the same in float32
_DOMINANT = 0.5  # the share of one value, such as 0, from which the others are compared apart
_ASSUMED_ROWS = 200  # in training, if a model does not say
_ASSUMED_GAPS = 0.25  # the most that were missing in training, if a model only allowed for gaps
_COLLAPSE, _ENOUGH = 20, 30  # a spread so many times smaller, in so many values, is another unit
Entry = dict[str, Any]


class Change(NamedTuple):
    size: float
    words: str


def baseline(table: Table, missing: Mapping[str, float]) -> Entry:
    """What a model keeps of its training rows. `missing` has the share of gaps, by column."""
    columns: dict[str, Entry] = {}
    for name, values in zip(table.names, table.values.T, strict=True):
        if len(values := np.sort(values[~np.isnan(values)])):
            columns[name] = _curve(values) | {"median": float(np.median(values))}
            usual = _is(values, columns[name]["median"])
            if _DOMINANT <= usual.mean() < 1:
                columns[name]["others"] = _curve(values[~usual])
    for name, (levels, codes) in table.categories.items():
        sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
        if rows := int(sizes.sum()):
            # Good and Turing: new values come about as often as values that were seen once.
            new = float((sizes == 1).sum() / rows)
            columns[name] = {"rows": rows, "shares": (sizes / rows).round(5).tolist(), "new": new}
    return {name: entry | {"missing": missing.get(name, 0.0)} for name, entry in columns.items()}


def _is(values: Array, value: float) -> Array:
    return np.abs(values - value) <= _SLACK * abs(value)


def _curve(ordered: Array) -> Entry:
    """The share of the values up to each of some cuts, which lie beside the values, not on them."""
    edges = np.unique(ordered[(np.array(_LEVELS) * len(ordered)).astype(int)])
    slack = np.minimum(_SLACK * np.abs(edges) + 1e-300, np.ptp(edges) / 1000 or np.inf)
    ties = np.searchsorted(ordered, edges, "right") - np.searchsorted(ordered, edges)
    cuts = np.unique(np.append(edges + slack, (edges - slack)[(ties > 1) | (edges == edges[0])]))
    shares = np.searchsorted(ordered, cuts, "right") / len(ordered)
    return {"rows": len(ordered), "cuts": cuts.tolist(), "shares": shares.round(5).tolist()}


def from_moments(space: Space, features: Features, rows: int | None, gaps: bool) -> Entry:
    """A baseline for a model that has only means and deviations. `gaps`: it allows for some."""
    shared = {"rows": rows or _ASSUMED_ROWS, "missing": None if gaps else 0.0}
    first = len(space.names) - sum(len(levels) for levels in features.levels)
    moments = zip(space.names[:first], space.mean.tolist(), space.std.tolist(), strict=False)
    columns = {name: shared | {"mean": mean, "std": std} for name, mean, std in moments}
    for name, levels in zip(features.categorical, features.levels, strict=False):
        shares, first = space.mean[first : first + len(levels)], first + len(levels)
        columns[name] = shared | {"shares": shares, "new": (shares * shared["rows"] < 1.5) @ shares}
    return columns


def compared(table: Table, before: Entry, threshold: float) -> dict[str, Entry]:
    """By column, for a uniform sample of rows; the most changed comes first."""
    columns: dict[str, Any] = dict(zip(table.names, table.values.T, strict=True)) | table.categories
    columns = {name: values for name, values in columns.items() if name in before and len(table)}
    bar = math.log(2 * _SETS * max(1, len(columns)) / _FALSE_ALARM)
    result: dict[str, Entry] = {}
    for name, values in columns.items():
        old, kind = before[name], "date" if name in table.dates else "number"
        if isinstance(values, Category):
            codes = values.codes[values.codes != MISSING]
            present, changes = len(codes), list(_categories(values.levels, codes, old, bar))
            facts = {"kind": "category", "unseen": float((codes == UNSEEN).sum() / len(table))}
        else:
            values = np.sort(values[~np.isnan(values)])
            test = _numbers if "cuts" in old else _moments
            present, changes = (
                len(values),
                list(test(values, old, kind, bar) if len(values) else ()),
            )
            middle = "median" if "cuts" in old else "mean"
            now = float(getattr(np, middle)(values)) if present else None
            facts = {"kind": kind, middle: now, f"training_{middle}": old[middle]}
        missing = 1 - present / len(table)
        changes += _gaps(missing, len(table), old, bar)
        size, words = max(changes, default=Change(0.0, ""))
        facts |= {"missing": missing, "training_missing": old["missing"]}
        result[name] = {"drift": size, "drifted": size > threshold, "change": words * (size > 0)}
        result[name] |= facts
    return dict(sorted(result.items(), key=lambda item: -item[1]["drift"]))


def _beyond_chance(now: Any, rows: int, before: Any, earlier_rows: int, bar: float) -> Array:
    """The changes in some shares, or 0 where the log-likelihood ratio does not reach `bar`."""
    now, before = np.atleast_1d(now), np.clip(before, 0, 1)
    pooled = (now * rows + before * earlier_rows) / (rows + earlier_rows)

    def divergence(share: Array) -> Any:
        pairs = (share, pooled), (np.abs(1 - share), np.abs(1 - pooled))
        return sum(p * (np.log(p + 1e-300) - np.log(q + 1e-300)) for p, q in pairs)

    ratio = rows * divergence(now) + earlier_rows * divergence(before)
    return np.where(ratio > bar, now - before, 0.0)


def _gaps(missing: float, rows: int, old: Entry, bar: float) -> list[Change]:
    known = old["missing"] is not None
    before = old["missing"] if known else min(missing, _ASSUMED_GAPS)
    size = abs(float(_beyond_chance(missing, rows, before, old["rows"], bar)[0]))
    against = f", against {percent(before)} in training" if known else ""
    return [Change(size, f"{percent(missing)} missing{against}")]


def _numbers(ordered: Array, old: Entry, kind: str, bar: float) -> Iterator[Change]:
    def largest(values: Array, curve: Entry) -> tuple[float, str]:
        shares = np.searchsorted(values, np.array(curve["cuts"]), "right") / len(values)
        changes = _beyond_chance(shares, len(values), curve["shares"], curve["rows"], bar)
        at = int(np.abs(changes).argmax())
        cut = written(curve["cuts"][at], kind, np.ptp(curve["cuts"]))
        now, before = percent(1 - shares[at]), percent(1 - curve["shares"][at])
        return abs(float(changes[at])), f"{now} are above about {cut}, against {before} in training"

    size, words = largest(ordered, old)
    spread = np.ptp(old["cuts"])
    now, before = (written(float(x), kind, spread) for x in (np.median(ordered), old["median"]))
    yield Change(size, words if now == before else f"the median went from {before} to {now}")
    others = ordered[~_is(ordered, old["median"])]
    if "others" in old and len(others):
        size, words = largest(others, old["others"])
        yield Change(size, f"of the values other than {before}, {words}")


def _moments(values: Array, old: Entry, kind: str, bar: float) -> Iterator[Change]:
    """Only what holds for any distribution, since a sample of a long tail mostly misses its end."""
    rows, mean, std = len(values), float(values.mean()), float(values.std())
    spread = max(old["std"], _SLACK * abs(old["mean"]), 1e-150)
    before, now = (written(x, kind, spread) for x in (old["mean"], mean))
    error = max(spread, std) * math.sqrt(1 / rows + 1 / old["rows"])
    shift = abs(mean - old["mean"])
    if (surely := shift - math.sqrt(2 * bar) * error) > 0:
        # A long tail inflates the deviation, so the sure part is also set against the quartiles.
        bulk = float(np.ptp(np.quantile(values, [0.25, 0.75]))) / 1.35 or spread
        # The Kolmogorov-Smirnov distance between two normal curves so far apart.
        size = math.erf(max(shift / spread, surely / bulk) / math.sqrt(8))
        yield Change(size, f"the mean went from {before} to {now}")
    spreads = f"the standard deviation went from {written(spread, 'number')}"
    spreads += f" to {written(std, 'number')}"
    far = float((np.abs(values - old["mean"]) > 4 * spread).mean())  # Chebyshev: at most 1/16
    yield Change(max(0.0, float(_beyond_chance(far, rows, 1 / 16, old["rows"], bar)[0])), spreads)
    shrunk = abs(mean) <= abs(old["mean"]) / _COLLAPSE + 4 * std / math.sqrt(rows)
    if shrunk and std < spread / _COLLAPSE and (values != np.median(values)).sum() >= _ENOUGH:
        yield Change(1 - std / spread, spreads)


def _categories(levels: Any, codes: Array, old: Entry, bar: float) -> Iterator[Change]:
    if not (rows := len(codes)):
        return
    now, before = np.bincount(codes[codes >= 0], minlength=len(levels)) / rows, old["shares"]
    unseen = float((codes == UNSEEN).mean())
    size = float(_beyond_chance(unseen, rows, old["new"], old["rows"], bar)[0])
    yield Change(max(0.0, size), f"{percent(unseen)} have a value that training did not have")
    before = np.asarray(before)
    singly = _beyond_chance(now, rows, before, old["rows"], bar + math.log(len(levels)))
    # The values that gained are one of 2^levels sets, each of which might have done so by chance.
    gained, bar = now > before, bar + len(levels) * math.log(2)
    jointly = _beyond_chance(now[gained].sum(), rows, before[gained].sum(), old["rows"], bar)
    at = int(np.abs(now - before).argmax())
    words = f"{levels[at]} went from {percent(before[at])} to {percent(now[at])}"
    if (shift := float(max(np.abs(singly).max(), jointly[0]))) > size + 1e-9:
        yield Change(shift, words)
