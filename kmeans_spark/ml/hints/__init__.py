"""The keywords and accessors of each public class, as bases that only editors and mypy see.

They are in the stub beside this file, which `python -m kmeans_spark.pipeline.stubs` writes.
"""


class _NoBase:
    def __mro_entries__(self, bases: object) -> tuple[()]:
        return ()


def __getattr__(name: str) -> _NoBase:
    if name.startswith("_"):
        raise AttributeError(name)
    return _NoBase()
