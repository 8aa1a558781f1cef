"""Landmarks, their map into a kernel's feature space, and centres there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from typing_extensions import Self

from ...algorithms.variants.nystrom import Kernel, Nystrom
from ...errors import InputError
from ...rows import Array, Block
from ..features import Options
from .centres import Centres, Question, Scores

_KERNEL = ("name", "bandwidth", "degree", "coef0")
_MAP = ("landmarks", "projection", "normalised")


@dataclass(frozen=True, eq=False)
class KernelCentres(Centres):
    nystrom: Nystrom

    nearest_wins = False

    def in_input_units(self) -> Array:
        raise InputError(
            "Kernel k-means has no centres in the input's units; see featureSpaceCenters()."
        )

    def score_points(self, block: Block, asked: Question) -> Scores:
        images = Block.of(self.nystrom(block.rows))
        found = {"prediction": asked.distance.assign(images, self.centres, {})}
        if "distance" in asked.wanted:
            costs = asked.distance.costs(images, self.centres, found["prediction"])
            found["distance"] = np.sqrt(costs + self.nystrom.residuals(block.rows, images.rows))
        return found

    def recolumned(self, change: Callable[[Array], Array]) -> Self:
        landmarks = change(self.nystrom.landmarks)
        return replace(self, nystrom=replace(self.nystrom, landmarks=landmarks))

    def state(self) -> dict[str, Any]:
        kernel = {"kernel": {name: getattr(self.nystrom.kernel, name) for name in _KERNEL}}
        return super().state() | kernel | {name: getattr(self.nystrom, name) for name in _MAP}

    @classmethod
    def restored(cls, state: dict[str, Any], options: Options, **parts: Any) -> Self:
        kernel = Kernel(*(state["kernel"][name] for name in _KERNEL))
        nystrom = Nystrom(kernel, *(state[name] for name in _MAP))
        return super().restored(state, options, nystrom=nystrom)
