"""From the rows and the options to a `Scaling`, with what it does to each column in words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...distances import Distance
from ...errors import InputError
from ...rows import Array, RowInfo, Rows, steady
from ...text import suggestion
from ..features import Features
from ..scaling import Scaling
from ..space import Space
from .automatic import AS_IT_IS, spreads
from .measurements import position
from .whitening import check_whitening, whitener

_DOMINANT_SHARE = 0.9
_CATEGORY = "a category, which counts as one column"
_WORDS = {
    "standard": "standardised",
    "minmax": "divided by its range",
    "whiten": "standardised and decorrelated",
}
Words = dict[str, str]  # by column


def learn(
    rows: Rows,
    features: Features,
    names: list[str],
    distance: Distance,
    method: str,
    weights: Mapping[str, float] | None = None,
) -> Space:
    """`names` are the coordinates', and `weights` go by column or by coordinate."""
    scaling, words = Scaling(), Words()
    if distance.on_sphere:
        scaling, words = _spherical(features)
    elif method == "auto":
        scaling, words = _automatic(rows, features, distance)
    elif method != "none":
        scaling = _linear(rows, features, distance, method)
        words = dict.fromkeys(features.columns, _WORDS[method])
        words |= dict.fromkeys(features.categorical, _CATEGORY)
    if weights:
        scaling = _weighted(scaling, _factors(features, names, weights))
    notes = [(name, "counted in days") for name in features.dates] + list(words.items())
    notes += [(name, f"multiplied by {weight:g}") for name, weight in (weights or {}).items()]
    treatment = Words()
    for name, note in notes:
        treatment[name] = f"{treatment[name]}, then {note}" if name in treatment else note
    space = Space.of(names, rows.info, scaling, features.levels)
    return replace(space, dates=dict(features.dates), treatment=treatment)


def _spherical(features: Features) -> tuple[Scaling, Words]:
    if position(features.numeric) == list(features.numeric)[::-1]:
        east, north = features.numeric
        raise InputError(f"The haversine distance takes the latitude first: {north}, then {east}.")
    words = "taken as a position on the Earth, with distances in kilometres"
    return Scaling(sphere=True), dict.fromkeys(features.columns, words)


def _automatic(rows: Rows, features: Features, distance: Distance) -> tuple[Scaling, Words]:
    if features.vector is not None:
        return Scaling(), {features.vector: "left as is, since a vector is one measurement"}
    if not distance.centred:
        why = f"left as is, since the {distance.name} distance compares a row's own proportions"
        return Scaling(), dict.fromkeys(features.columns, why)
    found = spreads(rows, features.numeric, not features.categorical)
    if found is None:
        return Scaling(), dict.fromkeys(features.numeric, AS_IT_IS)
    scale = steady(np.append(found.scale, _category_scales(rows.info, features)))
    shift = _rounded(np.append(found.mean, rows.info.mean[len(found.mean) :]), scale)
    words = dict(zip(features.numeric, found.words, strict=True))
    words |= dict.fromkeys(features.categorical, _CATEGORY)
    return replace(found.taming, shift=shift, scale=scale), words


def _linear(rows: Rows, features: Features, distance: Distance, method: str) -> Scaling:
    info = rows.info
    if method == "minmax":
        if not distance.centred and info.low.any():
            raise InputError(
                'scaling="minmax" moves the origin unless every column starts at 0, and this '
                'distance depends on the origin. Use "standard", which only divides here.'
            )
        # No other distance notices the shift, which would fill sparse rows in.
        shifted = distance.centred and not info.sparse
        spans = np.where(info.high > info.low, info.high - info.low, 1.0)
        return Scaling(info.low if shifted else None, spans)
    if method == "whiten":
        check_whitening(rows, distance)
    flags = _category_scales(info, features)
    numbers = info.width - len(flags)
    variance = np.where((info.high > info.low) & (info.variance > 0), info.variance, 1.0)
    scale = steady(np.append(np.sqrt(variance[:numbers]), flags))
    if info.sparse or not distance.centred:
        return Scaling(None, scale)
    mix = whitener(rows, scale, numbers) if method == "whiten" else None
    return Scaling(_rounded(info.mean, scale), scale, mix)


def _rounded(mean: Array, scale: Array) -> Array:
    """As in `steady`: the mean, to about a millionth of the deviation."""
    grid = np.ldexp(1.0, np.frexp(scale)[1] - 20)
    return np.round(mean / grid) * grid


def _category_scales(info: RowInfo, features: Features) -> Array:
    """One scale for all of a column's flags, so that any two of its values are equally far apart.

    Together they get the variance of one standardised column, but no two values are put farther
    apart than two equally common ones would be.
    """
    scales, first = [], len(features.numeric)
    for levels in features.levels if features.categorical else ():
        variance = info.variance[first : first + len(levels)].sum()
        scales += [np.sqrt(max(variance, 0.5))] * len(levels)
        first += len(levels)
    return np.array(scales)


def _factors(features: Features, names: list[str], weights: Mapping[str, float]) -> Array:
    columns = np.array(features.columns)[features.owners(np.arange(len(names)))]
    factors, coordinates = np.ones(len(names)), np.array(names)
    for name, weight in weights.items():
        if not (named := (columns == name) | (coordinates == name)).any():
            hint = suggestion(name, [*features.columns, *names[:1000]]) or "."
            raise InputError(f"columnWeights names {name!r}, which is not a feature{hint}")
        factors[named] *= weight
    return factors


def _weighted(scaling: Scaling, factors: Array) -> Scaling:
    if scaling.mix is not None:
        return replace(scaling, mix=scaling.mix * factors)
    return replace(scaling, scale=(1 if scaling.scale is None else scaling.scale) / factors)


def dominance(space: Space, remedy: str) -> list[str]:
    """A warning if the columns are not scaled, and one of them holds nearly all the variance."""
    stds = space.std
    if len(stds) < 2 or not space.scaling.is_identity or not stds.max() > 0:
        return []
    share = 1 / ((stds / stds.max()) ** 2).sum()
    warning = (
        f"{space.names[int(stds.argmax())]} holds {share:.1%} of the variance, so it decides the"
        f' clusters almost alone; scaling="{remedy}" gives each column an equal say.'
    )
    return [warning] if share >= _DOMINANT_SHARE else []
