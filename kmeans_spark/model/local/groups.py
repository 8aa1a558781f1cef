"""Groups in memory: the keys of a table's rows, and the models' figures as pandas frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..dates import date_kind
from ..features import Features
from ..groups import keys
from ..groups.fitted import Groups
from ..groups.predictor import GroupPredictor
from .table import Table, as_lists, as_text, framed, has_names

if TYPE_CHECKING:
    import pandas as pd


def named_table(data: Any, columns: Sequence[str]) -> Table:
    if not has_names(data := framed(data)):
        raise unnamed(columns)
    return Table.of_frame(data)


def unnamed(columns: Sequence[str]) -> InputError:
    return InputError(
        f"Groups need rows with named columns, {columns[0]!r} among them: give a pandas frame or "
        "mappings."
    )


def keys_of(table: Table, columns: Sequence[str]) -> tuple[Any, list[str]]:
    """Each row's key, and each column's kind."""
    texts, kinds = zip(*(_texts(table, name) for name in columns), strict=True)
    return keys.joined(texts), list(kinds)


def _texts(table: Table, name: str) -> tuple[Any, str]:
    column, types = table.arrow(name), pa.types
    if column is None:  # values of several types
        return table.texts(name), "string"
    column = column.dictionary_decode() if types.is_dictionary(column.type) else column
    if types.is_nested(held := column.type) or types.is_temporal(held) > bool(date_kind(held)):
        raise InputError(f"Column {name!r} holds {held}, by which rows cannot be grouped.")
    if types.is_timestamp(held):
        moments = column.cast(pa.timestamp("us"), safe=False)
        return _each(moments, lambda x: map(as_text, x.to_pylist())), str(date_kind(held))
    if types.is_floating(held):
        narrow = held != pa.float64()
        numbers = pc.if_else(pc.is_nan(column), None, column).cast("float" if narrow else "double")
        # Adding 0 turns -0.0 into 0.0.
        return _each(numbers, lambda x: map(as_text, x.to_numpy() + 0)), str(numbers.type)
    if types.is_decimal(held):
        return _each(column, lambda x: map(as_text, x.to_pylist())), "decimal"
    if "binary" in str(held):
        return _each(column, lambda x: (cell.hex().upper() for cell in x.to_pylist())), "binary"
    kind = "integer" if types.is_integer(held) else "boolean" if types.is_boolean(held) else None
    return column.cast(pa.string()), kind or date_kind(held) or "string"


def _each(column: Any, written: Callable[[Any], Any]) -> Any:
    """The column as text. Only its distinct values are written."""
    coded = pc.dictionary_encode(column)
    return pa.array(list(written(coded.dictionary)), pa.string()).take(coded.indices)


def reader(table: Table, features: Features, columns: Sequence[str]) -> Callable[[slice], Any]:
    """Gives some rows as `GroupPredictor` takes them."""
    read, (found, _) = table.reader(features), keys_of(table, columns)

    def rows(part: slice) -> Any:
        values = read(part)
        values = as_lists(values) if isinstance(values, np.ndarray) else values
        parts, names = [values], ["values"]
        if pa.types.is_struct(values.type):
            parts, names = values.flatten(), [each.name for each in values.type]
        return pa.StructArray.from_arrays([found[part], *parts], ["key", *names])

    return rows


def place_of(predictor: GroupPredictor, key: Sequence[Any]) -> int:
    """The position of the group with these values."""
    columns = predictor.group_columns
    if len(key) != len(columns):
        raise InputError(f"A group has a value for each of {', '.join(columns)}; got {key!r}.")
    row = Table({name: [cell] for name, cell in zip(columns, key, strict=True)}, 1)
    found = keys_of(row, columns)[0]
    if (place := int(predictor.fitted.index.places(found)[0])) == keys.UNSEEN:
        raise InputError(f"There was no group {keys.shown(found[0].as_py())!r} in training.")
    return place


def overview(predictor: GroupPredictor) -> pd.DataFrame:
    import pandas as pd

    fitted, columns = predictor.fitted, predictor.group_columns
    table = fitted.table
    figures = {name: table[name].to_numpy() for name in ("rows", "invalid")} | {"k": fitted.counts}
    figures |= {name: table[name].to_numpy() for name in ("cost", "iterations")}
    figures["converged"] = ~np.isin(table["stop"].to_numpy(), ["maxIter", "costRose", ""])
    figures["note"] = table["note"].to_numpy()
    labels, order = _labels(fitted, columns)
    index = pd.MultiIndex.from_frame(labels) if len(columns) > 1 else pd.Index(labels[columns[0]])
    return pd.DataFrame(figures, index).iloc[order]


def centres(predictor: GroupPredictor) -> pd.DataFrame:
    """In the input's units, by group and cluster."""
    import pandas as pd

    fitted, columns, options = predictor.fitted, predictor.group_columns, predictor.options
    labels, order = _labels(fitted, columns)
    order = order[fitted.counts[order] > 0]
    values = np.concatenate([fitted.member(int(at), options).in_input_units() for at in order])
    labels = labels.iloc[np.repeat(order, fitted.counts[order])]
    ids = np.concatenate([np.arange(count) for count in fitted.counts[order]])
    levels = [*(labels[name] for name in columns), ids]
    index = pd.MultiIndex.from_arrays(levels, names=[*columns, "cluster"])
    return pd.DataFrame(values, index, fitted.space.names)


def _labels(fitted: Groups, columns: Sequence[str]) -> tuple[pd.DataFrame, Any]:
    """The groups' values, and the order that sorts them."""
    import pandas as pd

    texts = zip(*map(keys.texts_of, fitted.group_keys), strict=True)
    labels = pd.DataFrame(
        {
            name: pd.array(
                [keys.value(x, kind) for x in own], "Int64" if kind == "integer" else None
            )
            for name, kind, own in zip(columns, fitted.kinds, texts, strict=True)
        }
    )
    return labels, labels.sort_values(list(columns)).index.to_numpy()
