"""How far a fit has come, as a bar on a terminal or in a notebook. Elsewhere nothing is shown."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO

STAGES = ("reading", "sampling", "seeding", "search", "iterations")
DELAY = 1.0  # seconds: a shorter fit shows no bar
_TICK = 0.2


class _Position:
    """Set by the fit, and drawn by a thread, so the clock runs during a long Spark job too."""

    now = ("reading", 0.0, "")


_POSITION: ContextVar[_Position | None] = ContextVar("position", default=None)


def announce(stage: str, share: float = 0.0, detail: str = "") -> None:
    """The fit is in this one of STAGES, and has done about this share of it."""
    if position := _POSITION.get():
        position.now = stage, min(share, 1.0), detail


def screen() -> TextIO | None:
    """The stream that a person is watching, if any."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return sys.stdout  # A notebook shows stderr as an error.
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
    """Draw what is announced inside. A fit within a fit shares the outer bar."""
    if not wanted or _POSITION.get() or (stream := screen()) is None:
        yield
        return
    position, done = _Position(), threading.Event()
    token = _POSITION.set(position)
    painter = threading.Thread(target=_draw, args=(position, done, stream), daemon=True)
    painter.start()
    try:
        yield
    finally:
        done.set()
        painter.join()
        _POSITION.reset(token)


def _draw(position: _Position, done: threading.Event, stream: TextIO) -> None:
    if done.wait(DELAY):
        return
    from tqdm import tqdm

    layout = "Fitting |{bar:20}| {elapsed} {desc}"
    with tqdm(total=len(STAGES), file=stream, bar_format=layout, leave=False) as bar:
        bar.start_t -= DELAY
        while not done.is_set():
            stage, share, detail = position.now
            bar.n = max(bar.n, STAGES.index(stage) + share)  # Restarts repeat earlier stages.
            bar.set_description_str(f"{stage} {detail}".strip())
            done.wait(_TICK)
