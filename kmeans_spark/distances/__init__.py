"""One class a distance: how it assigns a row, and what its centre is.

Any `Distance` in this folder that has a `name` is offered under it, with its settings as options.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import InputError
from ..options import settings_of
from .base import Distance
from .euclidean import Euclidean

__all__ = ["DISTANCES", "PARAMETERS", "Distance", "Euclidean", "chosen", "named"]


def _named_kinds() -> Iterator[type[Distance]]:
    for found in pkgutil.walk_packages(__path__, f"{__name__}."):
        for kind in vars(importlib.import_module(found.name)).values():
            if isinstance(kind, type) and issubclass(kind, Distance) and vars(kind).get("name"):
                yield kind


DISTANCES: dict[str, type[Distance]] = {
    "euclidean": Euclidean,  # first, as the default
    **{kind.name: kind for kind in _named_kinds()},
}
PARAMETERS = {each.name: each for kind in DISTANCES.values() for each in settings_of(kind)}


def named(name: str, **options: Any) -> Distance:
    """A distance, with those of the options that it has a use for."""
    return DISTANCES[name].of(options)


def chosen(options: Mapping[str, Any]) -> Distance:
    """The distance that an estimator's or a model's options ask for."""
    name = options.get("distanceMeasure", "euclidean")
    for key in PARAMETERS.keys() & options.keys() - parameters_of(name):
        if options[key] != PARAMETERS[key].default:
            owner = next(other for other in DISTANCES if key in parameters_of(other))
            raise InputError(f'{key} belongs to the distance "{owner}", and this is "{name}".')
    return DISTANCES[name].of(options)


def parameters_of(name: str) -> set[str]:
    return {each.name for each in settings_of(DISTANCES[name])}
