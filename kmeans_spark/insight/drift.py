"""How rows differ from those that a model was trained on, and who changed cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..text import count, listing, percent
from .digest import Digest

TINY_SHARE = 0.05  # of the mean cluster size
_MANY = 0.1  # of the rows, in other clusters after a warm start
Move = tuple[int, int, int]  # the earlier model's cluster, the new one, and the rows


def drift(now: Digest, baseline: dict[str, Any]) -> dict[str, Any]:
    moved = sum(abs(a - b) for a, b in zip(now.shares, baseline["shares"], strict=True)) / 2
    before = baseline["mean_distance"]
    return {
        "training_shares": baseline["shares"],
        "training_mean_distance": before,
        "training_mean_distances": baseline["mean_distances"],
        "share_shift": moved,
        "mean_distance_ratio": now.mean_distance / before if before else None,
    }


def tiny_clusters(sizes: list[int], share: float = TINY_SHARE) -> list[int]:
    """The clusters so small that their members are outliers, though near their own centre."""
    mean = sum(sizes) / len(sizes)
    limit = min(max(1, share * mean), mean / 2) if share else -1
    return [cluster for cluster, size in enumerate(sizes) if size <= limit]


def changes(moves: Sequence[Move]) -> list[Move]:
    """The moves to another id, largest first."""
    return sorted((move for move in moves if move[0] != move[1]), key=lambda move: -move[2])


def move_messages(moves: Sequence[Move]) -> list[str]:
    share = sum(move[2] for move in changes(moves)) / sum(move[2] for move in moves)
    largest = [f"{old} to {new} ({count(rows, 'row')})" for old, new, rows in changes(moves)]
    message = (
        f"{percent(share)} of the rows are in another cluster than the earlier model gives them, "
        f"so ids may mean something else now: from {listing(largest, 5)}."
    )
    return [message] if share > _MANY else []


def unseen_messages(unseen: dict[str, int]) -> list[str]:
    return [
        f"In {count(rows, 'row')}, {name} has a value that the model was not trained on, which "
        "counts as none of its categories."
        for name, rows in unseen.items()
    ]
