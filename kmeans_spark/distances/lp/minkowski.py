"""Minkowski distance for 1 < p < infinity: the centre minimises the sum of p-th powers."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ...kernels.jit import frozen
from ...kernels.lp_norms import add_slopes
from ...kernels.simd import STEP, padded
from ...options import setting
from ...rows import Array, Block, Rows
from ..base import Distance
from ..euclidean import Euclidean
from ..family import Step, Tally
from ..passes import dense_pieces, step_labels
from .chebyshev import Chebyshev
from .manhattan import Manhattan
from .norm import Norm, blank_planes

_BALANCE = 1e-8  # of the gradient's two sides; the cost's error is about its square
_MOST_PASSES = 200
_EXPONENT = 290  # of ten: what float64 holds, with room for sums


def _as_power(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise InputError(f"p must be a number, at least 1; got {value!r}.")
    if value < 1:
        raise InputError(
            f"p must be at least 1; got {value!r}. Below 1 there is no triangle inequality and "
            "the cost is not convex, so a best centre cannot be found."
        )
    return float(value)


@dataclass(frozen=True)
class Minkowski(Norm):
    p: float = setting(
        2.0, "The power of the Minkowski distance, from 1 to inf.", convert=_as_power
    )

    name = "minkowski"

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Distance:
        """The powers that have a centre in closed form are distances of their own."""
        special = {1.0: Manhattan, 2.0: Euclidean, np.inf: Chebyshev}.get(options.get("p", cls.p))
        return special.of(options) if special else super().of(options)

    def check(self, rows: Rows) -> None:
        span = float((rows.info.high - rows.info.low).max())
        # Gaps from the whole span down to a thousandth of it must survive the power.
        if span and self.p * max(np.log10(span), 3 - np.log10(span)) > _EXPONENT:
            raise InputError(
                f"With columns that span {span:.3g}, powers of p={self.p:g} do not fit in a float. "
                'Lower p, scale the columns, or use "chebyshev", which large p approaches.'
            )

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        """Newton's method in every cluster and column at once, one pass a step.

        Below p = 2 the curvature is infinite at every row, so a step that gains little is doubled
        until it overshoots, and the bracket is then halved.
        """
        high, low = tally.sums[:, 0].copy(), -tally.sums[:, 1]
        centres, resolution = np.clip(step.centres, low, high), 1e-12 * (high - low)
        active = high > low
        last_move, last_imbalance = np.zeros_like(centres), np.full_like(centres, np.inf)
        for _ in range(_MOST_PASSES):
            if not active.any():
                break
            todo = padded(active).reshape(len(active), -1, STEP).sum(axis=2) > 0
            planes = rows.aggregate(
                self._slopes, (step, centres, todo), result_bytes=3 * low.nbytes
            )
            down, up, curvature = np.moveaxis(planes, 1, 0)
            with np.errstate(all="ignore"):
                imbalance = (up - down) / (up + down)
                # Far from the answer, a high power's own Newton step is too short.
                move = (up - down) / curvature / (self.p - 1)
                move *= np.where(np.abs(imbalance) > 0.9, max(1, (self.p - 1) / 2), 1)
            low = np.where(active & (imbalance > 0), centres, low)
            high = np.where(active & (imbalance < 0), centres, high)
            active &= (np.abs(imbalance) > _BALANCE) & (high - low > resolution)
            slow, onward = np.abs(imbalance) > np.abs(last_imbalance) / 4, move * last_move > 0
            longer = np.copysign(np.maximum(np.abs(move), 2 * np.abs(last_move)), imbalance)
            target = centres + np.where(slow, longer, move)
            trusted = (low < target) & (target < high) & (onward | ~slow)
            target = np.where(trusted, target, (low + high) / 2)
            active &= (low < target) & (target < high)
            last_move, last_imbalance = target - centres, imbalance
            centres = np.where(active, target, centres)
        return centres

    def _slopes(self, block: Block, shared: tuple[Step, Array, Array]) -> Array:
        step, centres, todo = shared
        labels, planes = step_labels(self, block, step), blank_planes(centres, 3, 0)
        exact, todo = padded(centres), frozen(todo)
        for piece in dense_pieces(block, labels):
            add_slopes(*piece, exact, float(self.p), todo, planes)
        return planes[..., : centres.shape[1]]
