"""What every task in a Python worker does around its work."""

from __future__ import annotations

import gc
import pickle
from collections.abc import Callable
from typing import Any


def unshipped(payload: Any) -> Any:
    """The value in a pickle, or in a broadcast of one."""
    return pickle.loads(payload if isinstance(payload, bytes) else payload.value)


def spare_the_collector() -> None:
    """Spark collects garbage after every task; freezing what imports made saves it 40 ms."""
    if len(gc.get_objects()) > 10_000:
        gc.collect()
        gc.freeze()


def in_worker(function: Callable[[Any], Any], argument: Any) -> Any:
    result = function(argument)
    spare_the_collector()
    return result
