"""What every task in a Python worker does around its work."""

from __future__ import annotations

import ctypes
import gc
import pickle
import socket
from collections.abc import Callable
from typing import Any


def unshipped(payload: Any) -> Any:
    """The value in a pickle, or in a broadcast of one."""
    return pickle.loads(payload if isinstance(payload, bytes) else payload.value)


def acknowledge() -> None:
    """Call this before reading a task's input, to save 40 ms.

    The JVM holds a small input back until the task itself is acknowledged (Nagle's algorithm), and
    Linux delays that. The worker's socket is among its first descriptors; others ignore the call.
    """
    if hasattr(socket, "TCP_QUICKACK"):
        # Not through `socket.socket`, which could make the descriptor non-blocking.
        setsockopt, on = ctypes.CDLL(None).setsockopt, ctypes.byref(ctypes.c_int(1))
        for descriptor in range(3, 16):
            setsockopt(descriptor, socket.IPPROTO_TCP, socket.TCP_QUICKACK, on, 4)


def spare_the_collector() -> None:
    """Spark collects garbage after every task; freezing what imports made saves it 40 ms."""
    if len(gc.get_objects()) > 10_000:
        gc.collect()
        gc.freeze()


def in_worker(function: Callable[[Any], Any], argument: Any) -> Any:
    result = function(argument)
    acknowledge()
    spare_the_collector()
    return result
