"""The cost by iteration, and what the charts share."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...rows import Array
from ..wording import written
from .run import Run

WIDTH = 760


def stretch(values: Array, start: float, stop: float) -> Array:
    span = np.ptp(values)
    shares = (values - values.min()) / span if span > 0 else np.full(len(values), 0.5)
    return start + shares * (stop - start)


def convergence(run: Run) -> dict[str, Any] | None:
    if (history := run.summary.get("history")) is None:
        return None
    costs = np.array([record.get("cost") for record in history], dtype=float)
    costs = costs[np.isfinite(costs)]
    if len(costs) < 2:
        return {"line": None}
    x = stretch(np.arange(len(costs), dtype=float), 90, WIDTH - 20)
    y = stretch(costs, 130, 15)
    return {
        "line": " ".join(f"{a:.0f},{b:.0f}" for a, b in zip(x, y, strict=True)),
        "high": written(costs.max(), "number", np.ptp(costs)),
        "low": written(costs.min(), "number", np.ptp(costs)),
        "rounds": len(costs),
    }
