"""Many groups' models as one value: an Arrow table with a row for each group.

An object a group would take seconds to save, or to send to a task. Here each array of the models'
`state` is a column of lists, and the rest of it is a JSON text that most groups share.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...rows import Array
from ..features import Features, Options
from ..kinds.centres import Centres, Output
from ..space import Space
from .keys import Index

KINDS = "groups.kinds"  # in a saved state: it marks a model of groups
_SHARED = ("names", "levels", "dates")  # the part of a state that all groups have in common
_TEXTS = ("key", "form", "stop", "note")
_NUMBERS = {"rows": int, "invalid": int, "weight": float, "cost": float, "iterations": int}
_LINE = 1024  # numbers in a row of the saved table


class Member(NamedTuple):
    """What came of one group. Without a model, `note` has the reason."""

    fitted: Centres | None = None
    sizes: Any = ()
    cost: float = 0.0
    iterations: int = 0
    stop: str = ""
    note: str = ""
    rows: int = 0  # valid ones
    weight: float = 0.0  # of those, if there is a model
    invalid: int = 0
    key: str = ""


def tabulated(members: Sequence[Member]) -> Any:
    """Some rows of `Groups.table`."""
    lists: dict[str, list[Any]] = {"sizes": [np.asarray(each.sizes, float) for each in members]}
    forms = []
    for at, each in enumerate(members):
        state, arrays = each.fitted.state() if each.fitted else {}, {}
        for name, part in state.items():
            if isinstance(part, np.ndarray):
                arrays[name] = part.shape[1:], part.dtype.str
                column = lists.get(name) or lists.setdefault(name, [None] * len(members))
                column[at] = part.astype(np.float64, copy=False).ravel()
        rest = {name: state[name] for name in state if name not in arrays and name not in _SHARED}
        forms.append(json.dumps([arrays, rest]))
    fields = dict(zip(Member._fields, zip(*members, strict=True), strict=True)) | {"form": forms}
    columns = {name: pa.array(fields[name], pa.string()) for name in _TEXTS}
    columns |= {name: np.array(fields[name], kind) for name, kind in _NUMBERS.items()}
    return pa.table(columns | {n: pa.array(x, pa.list_(pa.float64())) for n, x in lists.items()})


@dataclass(frozen=True, eq=False)
class Groups(Centres):
    """`space` describes all the rows, unscaled. `centres` are the groups', one after another."""

    table: Any = field(repr=False)  # in the order of the keys
    kinds: Sequence[str]  # of the group columns
    kind: type[Centres]  # of each group's model

    nearest_wins = False

    @staticmethod
    def of(
        parts: Iterable[Any],
        names: list[str],
        features: Features,
        kinds: Sequence[str],
        kind: type[Centres],
    ) -> Groups:
        """From tables that `tabulated` made. At least one group must have a model."""
        table = pa.concat_tables(parts, promote_options="default").sort_by("key")
        table = table.select(sorted(table.column_names)).combine_chunks()
        weights = table["weight"].to_numpy()
        shares = weights[weights > 0] / weights.sum()
        means, stds = (_flat(table[x]).reshape(len(shares), -1) for x in ("mean", "std"))
        std = np.sqrt(shares @ (stds**2 + (means - shares @ means) ** 2))
        space = Space(names, shares @ means, std, levels=features.levels, dates={**features.dates})
        return Groups._holding(space, table, kinds, kind)

    @staticmethod
    def _holding(space: Space, table: Any, kinds: Sequence[str], kind: type[Centres]) -> Groups:
        centres = _flat(table["centres"]).reshape(len(_flat(table["sizes"])), -1)
        return Groups(space, centres, table, kinds, kind)

    def __reduce__(self) -> Any:
        """Without the centres a second time, or what was cached."""
        return Groups._holding, (self.space, self.table, self.kinds, self.kind)

    def __getattr__(self, name: str) -> NoReturn:
        if name in self.kind.keys:
            raise InputError("This differs from group to group: ask group(key) for it.")
        raise AttributeError(name)

    @cached_property
    def group_keys(self) -> list[str]:
        return self.table["key"].to_pylist()

    @cached_property
    def index(self) -> Index:
        return Index(self.group_keys, self.kinds)

    @cached_property
    def counts(self) -> Array:
        """Each group's number of clusters; 0 if it has no model."""
        return _lengths(self.table["sizes"])

    @cached_property
    def starts(self) -> Array:
        """The position of each group's first centre."""
        return np.cumsum(self.counts) - self.counts

    @property
    def sizes(self) -> Array:
        """The rows of each centre."""
        return _flat(self.table["sizes"]).astype(np.int64)

    @property
    def ids(self) -> Array:
        """Each centre's id within its group."""
        return np.arange(len(self.centres)) - np.repeat(self.starts, self.counts)

    @property
    def count(self) -> int:
        """The most clusters that a group has."""
        return int(self.counts.max())

    def by_column(self, name: str, neutral: float) -> Array | None:
        """(groups, d): a part of the models' spaces. None if no group has it."""
        if name not in self.table.column_names:
            return None
        values = np.full((len(self.table), len(self.space.names)), neutral)
        values[_lengths(self.table[name]) > 0] = _flat(self.table[name]).reshape(-1, len(values.T))
        return values

    def member(self, place: int, options: Options) -> Centres:
        """The model of a group that has one."""
        arrays, state = json.loads(self.table["form"][place].as_py())
        for name, (shape, kind) in arrays.items():
            state[name] = self.table[name][place].values.to_numpy().reshape(-1, *shape).astype(kind)
        return self.kind.restored(self.space.state() | state, options)

    def record(self, place: int, options: Options) -> Member:
        """What came of one group."""
        (row,) = self.table.select([*_NUMBERS, "key", "stop", "note", "sizes"])[place:][
            :1
        ].to_pylist()
        sizes = [int(size) for size in row.pop("sizes")]
        return Member(fitted=self.member(place, options) if sizes else None, sizes=sizes, **row)

    def in_input_units(self) -> Array:
        raise InputError(
            "Each group has its own centres: use centers() for all, or group(key) for one model."
        )

    @cached_property
    def example(self) -> Centres:
        """A group's model, for what they all have in common."""
        return self.member(int(self.counts.argmax()), {})

    def outputs(self) -> dict[str, Output]:
        """Those of one value a row. A list would have another length in each group."""
        own = self.example.outputs()
        return {key: each for key, each in own.items() if not each.type.startswith("array")}

    def state(self) -> dict[str, Any]:
        state = self.space.state() | {KINDS: list(self.kinds)}
        for name, column in zip(self.table.column_names, self.table.columns, strict=True):
            if name in _TEXTS:
                coded = pc.dictionary_encode(column.combine_chunks())
                state[f"groups.{name}.texts"] = coded.dictionary.to_pylist()
                state[f"groups.{name}"] = coded.indices.to_numpy()
            elif name in _NUMBERS:
                state[f"groups.{name}"] = column.to_numpy()
            else:
                values = _flat(column)
                lines = np.pad(values, (0, -len(values) % _LINE)).reshape(-1, _LINE)
                state |= {f"groups.{name}.values": lines, f"groups.{name}": _lengths(column)}
        return state

    @staticmethod
    def from_state(state: dict[str, Any], kind: type[Centres]) -> Groups:
        columns = {
            n: pa.array(state[f"groups.{n}.texts"]).take(state[f"groups.{n}"]) for n in _TEXTS
        }
        columns |= {name: state[f"groups.{name}"] for name in _NUMBERS}
        for name in _listed(state):
            offsets = np.append(0, np.cumsum(state[f"groups.{name}"])).astype(np.int32)
            values = state[f"groups.{name}.values"].reshape(-1)[: offsets[-1]]
            columns[name] = pa.ListArray.from_arrays(offsets, values)
        table = pa.table(dict(sorted(columns.items())))
        return Groups._holding(Space.from_state(state), table, state[KINDS], kind)


def member_keys(state: dict[str, Any]) -> set[str]:
    """The keys of one model's saved state, whether that is the whole of it or a group's."""
    if KINDS not in state:
        return set(state)
    return {key for form in state["groups.form.texts"] for part in json.loads(form) for key in part}


def restored(kind: type[Centres], state: dict[str, Any], options: Options) -> Centres:
    """A saved model of this kind, or one for each group."""
    return Groups.from_state(state, kind) if KINDS in state else kind.restored(state, options)


def _listed(state: dict[str, Any]) -> list[str]:
    return [key[len("groups.") : -len(".values")] for key in state if key.endswith(".values")]


def _flat(lists: Any) -> Array:
    return lists.combine_chunks().flatten().to_numpy()


def _lengths(lists: Any) -> Array:
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
