"""Give weighted rows to clusters of bounded size at least cost: the transportation problem.

There are far more rows than clusters, so the graph has only the clusters as nodes (Tokuyama and
Nakano 1995). Its arc from a to b is the row of a that b would take most cheaply, kept on top of a
heap. Rows start at their cheapest centre under the given offsets, which are the nodes' potentials,
and successive shortest paths then carry the surplus away. The work is thus in proportion to how
wrong the offsets were.

Each cluster has a quota between its limits. One more node, the reserve, trades quota at no cost.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from .jit import Array, compiled, inlined

PLACES = 4  # the most in a shortlist: enough for a row's neighbours in a plane
_PATHS = 2  # sought for each node with a surplus: it cannot feed many at once
_NONE = -1


class _Arcs(NamedTuple):
    """A move is a row and two places in its shortlist: (row * PLACES + from) * PLACES + to."""

    position: Array  # (k, k) of the arc from a to b among a's arcs, counting from 1; or 0
    degree: Array  # (k,)
    target: Array  # (k, k) by position, as are the next two
    top: Array  # the cheapest move: the root of a pairing heap (Fredman et al. 1986)
    price: Array  # of that move
    links: Array  # (moves, 2) each move's first child and next sibling
    queued: Array  # (moves,) whether it is in a heap; one that its row has left may still be


class _State(NamedTuple):
    ids: Array  # (n, places) each row's shortlist of centres
    costs: Array  # (n, places)
    flows: Array  # (n, places) the row's weight at each
    low: Array  # (k,)
    high: Array
    quota: Array
    surplus: Array  # (k + 1,) a cluster's size less its quota; last, the quotas less all weight
    offsets: Array  # (k + 1,)
    dust: float  # weight that is only rounding


class Flows(NamedTuple):
    flows: Array  # (n, places)
    offsets: Array  # that make them cheapest: positive only at `high`, and negative only at `low`
    finished: bool  # whether the limits are met
    cut_off: Array  # (k,) a mask of clusters with room, if the shortlists leave no way to any


def transport(
    ids: Array,
    costs: Array,
    weights: Array,
    limits: tuple[Array, Array],
    offsets: Array,
    radius: float,
    dust: float,
) -> Flows:
    """Stop early rather than change the difference between two offsets by more than `radius`."""
    (n, places), k = ids.shape, len(offsets)
    vectors = np.empty(k), np.zeros(k + 1), np.append(offsets, 0.0)
    state = _State(ids, costs, np.zeros((n, places)), *limits, *vectors, dust)
    # Only the start of each line of these tables is touched, so most never takes memory.
    tables = np.empty((k, k), np.int32), np.empty((k, k), np.int32), np.empty((k, k))
    heaps = np.empty((n * PLACES**2, 2), np.int32), np.zeros(n * PLACES**2, np.bool_)
    arcs = _Arcs(np.zeros((k, k), np.int16), np.zeros(k, np.int32), *tables, *heaps)
    no_way, surplus = _solve(state, arcs, weights, radius), state.surplus
    finished = bool(surplus.max() <= k * dust)
    room = (surplus[:k] < -dust) | ((surplus[k] < -dust) & (state.quota < state.high - dust))
    offsets = state.offsets[:k] - state.offsets[k]
    return Flows(state.flows, offsets, finished, room & (no_way and not finished))


@compiled
def _solve(state: _State, arcs: _Arcs, weights: Array, radius: float) -> bool:
    """Return whether it ran out of paths, and not of radius."""
    ids, costs, flows, low, high, quota, surplus, offsets, _ = state
    k = len(quota)
    for i in range(len(ids)):
        best = 0
        for place in range(1, ids.shape[1]):
            if costs[i, place] + offsets[ids[i, place]] < costs[i, best] + offsets[ids[i, best]]:
                best = place
        flows[i, best] = weights[i]
        surplus[ids[i, best]] += weights[i]
        _offer(state, arcs, i, best)
    for c in range(k):
        free = min(max(surplus[c], low[c]), high[c])
        quota[c] = high[c] if offsets[c] > 0 else low[c] if offsets[c] < 0 else free
        surplus[c] -= quota[c]
        surplus[k] -= surplus[c]

    # For each node: its parent in the tree of shortest paths, and the move that leads from there.
    tree, short = np.empty((k + 1, 2), np.int64), np.empty(k + 1, np.int64)
    start = offsets.copy()
    while True:
        least, most = np.inf, -np.inf
        for c in range(k):
            least, most = min(least, offsets[c] - start[c]), max(most, offsets[c] - start[c])
        count = _shortest_paths(state, arcs, tree, short, max(radius - (most - least), 0.0))
        if count <= 0:
            return count == 0
        for at in range(count):
            _augment(state, arcs, tree, short[at])


@inlined
def _augment(state: _State, arcs: _Arcs, tree: Array, end: int) -> None:
    """Carry as much as possible down the tree to a node. An earlier path may have left nothing."""
    amount, node = -state.surplus[end], end
    while tree[node, 0] != _NONE:
        amount = min(amount, _capacity(state, tree[node, 0], node, tree[node, 1]))
        node = tree[node, 0]
    amount = min(amount, state.surplus[node])
    if amount > state.dust:
        state.surplus[node] -= amount
        state.surplus[end] += amount
        while end != node:
            _push(state, arcs, tree[end, 0], end, tree[end, 1], amount)
            end = tree[end, 0]


@compiled
def _shortest_paths(state: _State, arcs: _Arcs, tree: Array, short: Array, limit: float) -> int:
    """Dijkstra's search from all nodes with a surplus. It lists and counts those that are short,
    and shifts the offsets so that the paths to them cost nothing. If the first is beyond the limit,
    they shift that far and the count is -1.
    """
    _, _, _, low, high, quota, surplus, offsets, dust = state
    k, count, lacking, reach = len(quota), 0, 0, 0.0
    distance, queue = np.full(k + 1, np.inf), [(0.0, 0)][:0]
    for node in range(k + 1):
        lacking += surplus[node] < -dust
        if surplus[node] > dust:
            distance[node], tree[node, 0] = 0.0, _NONE
            queue.append((0.0, node))
    wanted = lacking if surplus[k] > dust else min(lacking, _PATHS * len(queue))
    while len(queue) and count < wanted:
        so_far, a = heapq.heappop(queue)
        if so_far > limit:
            count, reach = (count, reach) if count else (-1, limit)
            break
        if so_far > distance[a]:
            continue
        if surplus[a] < -dust:
            short[count], reach = a, so_far
            count += 1
        for at in range(k if a == k else arcs.degree[a] + 1):
            if a == k:
                b, price = at, 0.0 if quota[at] > low[at] + dust else np.inf
            elif at == arcs.degree[a]:
                b, price = k, 0.0 if quota[a] < high[a] - dust else np.inf
            else:
                b, price = int(arcs.target[a, at]), arcs.price[a, at]
            further = so_far + max(price + offsets[b] - offsets[a], 0.0)
            if further < distance[b]:
                distance[b], tree[b, 0] = further, a
                tree[b, 1] = _NONE if k in (a, b) else arcs.top[a, at]
                heapq.heappush(queue, (further, b))
    for node in range(k + 1):
        offsets[node] += reach - min(distance[node], reach)
    return count


@inlined
def _unpacked(move: int) -> tuple[int, int, int]:
    return move // PLACES**2, move // PLACES % PLACES, move % PLACES


@inlined
def _price(state: _State, move: int) -> float:
    row, source, to = _unpacked(move)
    return state.costs[row, to] - state.costs[row, source]


@inlined
def _held(state: _State, move: int) -> float:
    row, source, _ = _unpacked(move)
    return state.flows[row, source]


@inlined
def _capacity(state: _State, a: int, b: int, move: int) -> float:
    if move != _NONE:
        return _held(state, move)
    return state.quota[b] - state.low[b] if a > b else state.high[a] - state.quota[a]


@inlined
def _push(state: _State, arcs: _Arcs, a: int, b: int, move: int, amount: float) -> None:
    if move == _NONE:  # The reserve is the last node.
        state.quota[min(a, b)] += amount if a < b else -amount
        return
    row, source, to = _unpacked(move)
    state.flows[row, to] += amount
    state.flows[row, source] -= amount
    _offer(state, arcs, row, to)
    if state.flows[row, source] <= state.dust:
        state.flows[row, to] += state.flows[row, source]
        state.flows[row, source] = 0.0
        for place in range(state.ids.shape[1]):
            at = arcs.position[a, state.ids[row, place]] - 1
            if at >= 0:
                _drop_stale(state, arcs, a, at)


@inlined
def _offer(state: _State, arcs: _Arcs, row: int, source: int) -> None:
    """Put the row's moves from this place into their heaps."""
    places, a = state.ids.shape[1], state.ids[row, source]
    for to in range(places if state.flows[row, source] > state.dust else 0):
        move, b = (row * PLACES + source) * PLACES + to, state.ids[row, to]
        if to == source or arcs.queued[move]:
            continue
        if not arcs.position[a, b]:
            at = arcs.degree[a]
            arcs.target[a, at], arcs.top[a, at], arcs.price[a, at] = b, _NONE, np.inf
            arcs.degree[a], arcs.position[a, b] = at + 1, at + 1
        at, price = arcs.position[a, b] - 1, state.costs[row, to] - state.costs[row, source]
        top, arcs.queued[move] = arcs.top[a, at], True
        if price < arcs.price[a, at]:
            arcs.links[move, 0], arcs.links[move, 1] = top, _NONE
            arcs.top[a, at], arcs.price[a, at] = move, price
        else:
            arcs.links[move, 0], arcs.links[move, 1] = _NONE, arcs.links[top, 0]
            arcs.links[top, 0] = move


@inlined
def _drop_stale(state: _State, arcs: _Arcs, a: int, at: int) -> None:
    """Pop the arc's heap until its top is a row that is still in the cluster."""
    links, top = arcs.links, int(arcs.top[a, at])
    while top != _NONE and _held(state, top) <= state.dust:
        arcs.queued[top] = False
        child, pairs = int(links[top, 0]), _NONE
        while child != _NONE:  # Meld the children in pairs, and then the pairs from the last.
            other = int(links[child, 1])
            rest = _NONE if other == _NONE else int(links[other, 1])
            pair = _meld(state, links, child, other)
            links[pair, 1], pairs, child = pairs, pair, rest
        top = _NONE
        while pairs != _NONE:
            rest = int(links[pairs, 1])
            top, pairs = _meld(state, links, pairs, top), rest
    arcs.top[a, at], arcs.price[a, at] = top, np.inf if top == _NONE else _price(state, top)


@inlined
def _meld(state: _State, links: Array, first: int, second: int) -> int:
    if second != _NONE:
        if _price(state, second) < _price(state, first):
            first, second = second, first
        links[second, 1], links[first, 0] = links[first, 0], second
    links[first, 1] = _NONE
    return first
