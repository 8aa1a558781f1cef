"""Write `ml/hints/__init__.pyi` from the options: `python -m kmeans_spark.pipeline.stubs`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import kmeans_spark
from kmeans_spark.manual import most_used_first
from kmeans_spark.ml.base import Clusterer
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.ml.options import Configurable, accessor_names
from kmeans_spark.options import Option

PATH = Path(kmeans_spark.__file__).parent / "ml/hints/__init__.pyi"
_HEADER = """\
# Written by `python -m kmeans_spark.pipeline.stubs`, from the declared options. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from typing_extensions import Self
"""
# By an option's kind: what may be given, and what is kept.
_TYPES = {
    list: ("Iterable[str]", "list[str]"),
    dict: ("Mapping[str, Any]", "dict[str, Any]"),
    object: ("Any", "Any"),
}


def stub() -> str:
    public = [getattr(kmeans_spark, name) for name in sorted(kmeans_spark.__all__)]
    kinds: list[Any] = [
        each for each in public if isinstance(each, type) and issubclass(each, Configurable)
    ]
    accessors: dict[str, str] = {}  # a private class's name, by its body
    classes = []
    general: list[Any] = [Clusterer, ClusterModel]
    for kind in general + kinds:
        options, bases = most_used_first(kind.options().values()), []
        for option in options:
            taken = sum(name.rpartition("_")[0] == f"_{option.name}" for name in accessors.values())
            bases.append(accessors.setdefault(_accessors(option), f"_{option.name}_{taken}"))
        # The two general bases come last in a public class's order, so they inherit nothing.
        if kind in general:
            classes.append(f"class {kind.__name__}:\n" + "".join(map(_accessors, options)))
            continue
        body = "    ...\n" if issubclass(kind, ClusterModel) else _constructor(options)
        classes.append(f"class {kind.__name__}({', '.join(bases)}):\n{body}")
    private = [f"class {name}:\n{body}" for body, name in accessors.items()]
    return "\n".join([_HEADER, *private, *classes])


def _types(option: Option[Any]) -> tuple[str, str]:
    given, kept = _TYPES.get(option.kind, (option.kind.__name__,) * 2)
    if option.choices:  # Editors offer the choices, and a variable of type str still passes.
        given = f"Literal[{', '.join(map(repr, option.choices))}] | str"
    return f"{given} | None", f"{kept} | None" if option.default is None else kept


def _accessors(option: Option[Any]) -> str:
    (getter, setter), (given, kept) = accessor_names(option.name), _types(option)
    return (
        f"    def {getter}(self) -> {kept}: ...\n"
        f"    def {setter}(self, value: {given}) -> Self:\n        {option.doc!r}\n"
    )


def _constructor(options: list[Option[Any]]) -> str:
    lines = [f"        {each.name}: {_types(each)[0]} = {each.default!r},\n" for each in options]
    return f"    def __init__(\n        self,\n        *,\n{''.join(lines)}    ) -> None: ...\n"


if __name__ == "__main__":
    PATH.write_text(stub(), encoding="utf-8")
