"""Telling which columns are one measurement, and so must keep their relative sizes."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...rows import Array

_NORTH = re.compile(r"(?<![a-z])(lat|latitude|northing)(?![a-z])")
_EAST = re.compile(r"(?<![a-z])(lon|long|lng|longitude|easting)(?![a-z])")
_AXIS = re.compile(r"(?<![a-z])[xyz](?![a-z])")
_UNIT = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")
_COMPONENT = re.compile(r"(pca?|svd|umap|tsne|emb|embedding|pixel|px)[\W_]*#")
_COMPARABLE = 5  # Ranges within this factor could be in one unit.
_FILLED = 0.8  # A column that spans this share of a range fills it.
_MANY = 16  # So many columns do not share a range by chance.


def measurements(names: Sequence[str], low: Array, high: Array) -> list[list[int]]:
    """Groups of two or more columns, by position: a place, an image, a series, a common unit.

    Names only propose a group, since x0, x1 and so on may be anything. The ranges must agree too.
    Only many columns with one range need no names.
    """
    lowered = list(map(_lowered, names))
    groups = [places] if (places := _places(lowered)) else []
    for pattern_of in (_series, _axes, _unit):
        taken, by_pattern = {j for group in groups for j in group}, dict[str, list[int]]()
        for j, name in enumerate(lowered):
            if j not in taken and (pattern := pattern_of(name)):
                by_pattern.setdefault(pattern, []).append(j)
        for pattern, group in by_pattern.items():
            ranges = low[group], high[group]
            agree = _comparable(*ranges) or _one_range(*ranges) or _COMPONENT.fullmatch(pattern)
            if len(group) > 1 and agree:
                groups.append(group)
    rest = np.setdiff1d(np.arange(len(names)), [j for group in groups for j in group])
    alike = rest[_usual_range(low[rest], high[rest])] if len(rest) >= _MANY else rest[:0]
    return [*groups, alike.tolist()] if _one_range(low[alike], high[alike]) else groups


def is_place(names: Sequence[str]) -> bool:
    """Whether a group is coordinates, which any bending would distort."""
    lowered = list(map(_lowered, names))
    return bool(_places(lowered)) or (len(names) <= 3 and all(map(_axes, lowered)))


def position(names: Sequence[str]) -> list[str] | None:
    """The latitude and then the longitude, if the names have just one such pair."""
    lowered = list(map(_lowered, names))
    pair = sorted(_places(lowered), key=lambda j: not _NORTH.search(lowered[j]))
    in_degrees = len(pair) == 2 and "northing" not in lowered[pair[0]]
    return [names[j] for j in pair] if in_degrees else None


def _lowered(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _places(names: Sequence[str]) -> list[int]:
    """The latitudes and longitudes that come in pairs, such as pickup_lat and pickup_lon."""
    north, east = (
        {word.sub("#", n): j for j, n in enumerate(names) if word.search(n)}
        for word in (_NORTH, _EAST)
    )
    return sorted({j for pair in north.keys() & east.keys() for j in (north[pair], east[pair])})


def _series(name: str) -> str | None:
    return re.sub(r"\d+", "#", name) if re.search(r"\d", name) else None


def _axes(name: str) -> str | None:
    return _AXIS.sub("#", name) if _AXIS.search(name) else None


def _unit(name: str) -> str | None:
    return found[1] if (found := _UNIT.search(name)) else None


def _comparable(low: Array, high: Array) -> bool:
    spans = (high - low)[high > low]
    return bool(len(spans) and spans.max() <= _COMPARABLE * spans.min())


def _usual_range(low: Array, high: Array) -> Array:
    """A mask of the columns that stay about within the median column's range."""
    bottom, top = np.median(low), np.median(high)
    margin = (top - bottom) * (1 - _FILLED) / 2
    return (low >= bottom - margin) & (high <= top + margin)


def _one_range(low: Array, high: Array) -> bool:
    """As with pixels: most columns fill the whole range, and those at the edges use part of it."""
    low, high = low[high > low], high[high > low]
    if len(low) < _MANY:
        return False
    return bool(np.mean(high - low >= _FILLED * (high.max() - low.min())) >= 0.5)
