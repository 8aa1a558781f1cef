"""Clusters' names: given by the user, or suggested from what sets each cluster apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..rows import Array
from .table import Table, Variable, contrasts

GIVEN, SUGGESTED = "names", "suggested_names"  # keys of a model's notes; each maps an id's text
SUFFIX = "_name"  # makes the column of names from that of ids
MOST_CLUSTERS = 50  # that get a suggestion: nobody tells more apart by name
_TELLING = 0.3  # the least contrast that is worth a word
_FAR = 0.7
_LONG = 42  # characters, beyond which a name makes do with one trait
Notes = Mapping[str, Any]


def known(notes: Notes) -> dict[int, str]:
    """By id, for the clusters that have one."""
    both = notes.get(SUGGESTED, {}) | notes.get(GIVEN, {})
    return {int(cluster): name for cluster, name in both.items()}


def listed(notes: Notes, k: int) -> list[str]:
    names = known(notes)
    return [names.get(cluster, f"cluster {cluster}") for cluster in range(k)]


def checked(names: Mapping[Any, Any] | Sequence[str], k: int, notes: Notes) -> dict[str, str]:
    """The names that the notes were given, with these in place of theirs."""
    if isinstance(names, str):
        raise InputError('Give the names as a list, or by id as in {0: "regulars"}.')
    result = dict(notes.get(GIVEN, {}))
    for cluster, name in names.items() if isinstance(names, Mapping) else enumerate(names):
        if not str(cluster).isdecimal() or int(cluster) >= k:
            raise InputError(f"There is no cluster {cluster} to name: the ids are 0 to {k - 1}.")
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"The name of cluster {cluster} must be some text; got {name!r}.")
        result[str(int(cluster))] = name.strip()
    for name, times in Counter(result.values()).items():
        if times > 1:
            raise InputError(f"{times} clusters would be named {name!r}.")
    return result


def carried(earlier: Notes, successors: Mapping[int, int | None]) -> dict[str, Any]:
    """The notes that give an earlier model's names to the clusters that continue its own."""
    return {
        key: {
            str(new): earlier[key][str(old)]
            for old, new in successors.items()
            if new is not None and str(old) in earlier[key]
        }
        for key in (GIVEN, SUGGESTED)
        if key in earlier
    }


def suggested(
    table: Table, clusters: Array, weights: Array, k: int, notes: Notes
) -> dict[str, str]:
    """The notes' suggestions, and one for each cluster that lacks it. No two are alike."""
    variables, values = table.variables()
    result = dict(notes.get(SUGGESTED, {}))
    if k > MOST_CLUSTERS or not variables:
        return result
    gaps = contrasts(values, clusters, weights, k)
    taken = {frozenset(name.split(", ")) for name in known(notes).values()}
    # Where several clusters are high in a column, the highest is "very high".
    extreme = np.zeros(gaps.shape, bool)
    for side in gaps, -gaps:
        extreme |= (side == side.max(axis=0)) & ((side >= _TELLING).sum(axis=0) > 1) & (side > _FAR)
    # The most extreme cluster chooses first, so "high spend" is the one that spends most.
    for cluster in np.argsort(-np.abs(gaps).max(axis=1), kind="stable"):
        if str(cluster) in result or not (members := clusters == cluster).any():
            continue
        words = _traits(variables, values[members], gaps[cluster], extreme[cluster])
        least = 2 if len(", ".join(words[:2])) <= _LONG else 1
        options = [", ".join(words[:n]) for n in range(least, 4)] if words else ["middling"]
        if words and words[0].startswith(("high ", "low ")):
            options.append(f"fairly {options[0]}")
        free = (each for each in options if frozenset(each.split(", ")) not in taken)
        result[str(cluster)] = name = next(free, f"{options[0]} ({cluster})")
        taken.add(frozenset(name.split(", ")))
    return result


def _traits(variables: list[Variable], values: Array, gaps: Array, extreme: Array) -> list[str]:
    words: dict[str, str] = {}
    # Of a category with two values, the one that the cluster has comes first.
    for at in np.argsort(-np.abs(gaps) - 1e-9 * gaps, kind="stable")[:20]:
        each, up = variables[at], bool(gaps[at] > 0)
        if abs(gaps[at]) < _TELLING or each.column in words:
            continue
        if each.kind != "flag":
            pair = ("early", "late") if each.kind == "date" else ("low", "high")
            words[each.column] = f"{'very ' if extreme[at] else ''}{pair[up]} {each.column}"
        elif (np.nanmean(values[:, at]) > 0.5) == up:
            if each.level is None:
                words[each.column] = each.column if up else f"no {each.column}"
            elif up:
                words[each.column] = f"{each.column} {each.level}"
    return list(words.values())
