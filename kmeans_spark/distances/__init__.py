"""One class a distance: how it assigns a row, and what its centre is."""

import math
from dataclasses import fields
from typing import Any

from .base import Distance
from .bregman import GeneralizedI, ItakuraSaito, KullbackLeibler
from .cosine import Cosine
from .euclidean import Euclidean
from .lp.chebyshev import Chebyshev
from .lp.manhattan import Manhattan
from .lp.minkowski import Minkowski

DISTANCES: dict[str, type[Distance]] = {
    "euclidean": Euclidean,
    "cosine": Cosine,
    "manhattan": Manhattan,
    "minkowski": Minkowski,
    "chebyshev": Chebyshev,
    "kl": KullbackLeibler,
    "generalized-i": GeneralizedI,
    "itakura-saito": ItakuraSaito,
}
_SPECIAL_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}

__all__ = ["DISTANCES", "Distance", "Euclidean", "named"]


def named(name: str, **options: Any) -> Distance:
    """A distance, with those of the options that it has a use for."""
    if name == "minkowski":
        name = _SPECIAL_POWERS.get(options.get("p", 2.0), name)
    kind = DISTANCES[name]
    return kind(**{f.name: options[f.name] for f in fields(kind) if f.init and f.name in options})
