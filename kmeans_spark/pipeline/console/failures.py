"""Any failure as one line and an exit status."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kmeans_spark.errors import EngineError, InputError

BAD_INPUT, OTHER, DRIFTED = 2, 1, 3


class Drifted(Exception):
    """`predict` found more drift than it was told to allow."""


# Found in the text of an error from the JVM, whose class depends on where it was thrown.
_FROM_A_WORKER = re.compile(r"kmeans_spark\.errors\.(Input|Engine)Error: (.*)")
_THE_USERS = re.compile(
    r"\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO|FAILED_READ_FILE\.CANNOT_READ_FILE_FOOTER"
    r"|FAILED_READ_FILE\.PARQUET_COLUMN_DATA_TYPE_MISMATCH"
    r"|CANNOT_READ_FILE_FOOTER|CANNOT_MERGE_SCHEMAS)\].*"
    r"|No FileSystem for scheme.*|Class \S+FileSystem not found|Could not parse Master URL.*"
    r"|Relative path in absolute URI.*|Illegal file pattern.*|Can not create a Path from.*"
    r"|Unexpected end of input stream|not a gzip file|incorrect header check"
    r"|Permission denied: user=.*"
)
# A store or a catalogue that has answered no, and will again.
_REFUSAL = re.compile(
    r"AccessControlException|AccessDenied|UnknownStoreException|ForbiddenException|Mkdirs failed"
    r"|ParentNotDirectoryException|[Pp]ermission denied|UnsupportedOperationException"
    r"|ValidationException"
)


def is_refusal(error: BaseException) -> bool:
    return bool(_REFUSAL.search(str(error)))


def explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        return OTHER, "interrupted"
    if isinstance(error, Drifted):
        return DRIFTED, str(error)
    if isinstance(error, InputError):
        return BAD_INPUT, str(error)
    if isinstance(error, EngineError | OSError):
        return OTHER, str(error)

    from pyspark.errors import AnalysisException

    from kmeans_spark.engine.failures import missing_package

    text = str(error)
    if found := _FROM_A_WORKER.search(text):
        return BAD_INPUT if found[1] == "Input" else OTHER, found[2]
    if message := missing_package(text):
        return OTHER, message
    if found := _THE_USERS.search(text):
        return BAD_INPUT, gist(found[0])
    if isinstance(error, AnalysisException):
        return BAD_INPUT, gist(text)
    file = re.search(r"error while reading file (\S+?)\.?\s", text)
    where = f"reading {file[1]}: " if file else ""
    return OTHER, f"{where}{cause(error)} (--verbose shows the trace)"


@contextmanager
def input_errors_unwrapped() -> Iterator[None]:
    """Raise an InputError from a task as itself, and not as the error that Spark wraps it in."""
    try:
        yield
    except Exception as error:
        if (found := _FROM_A_WORKER.search(str(error))) and found[1] == "Input":
            raise InputError(found[2]) from None
        raise


def cause(error: BaseException) -> str:
    """The innermost of the errors that the JVM wrapped in this one."""
    causes = re.findall(r"^(?:Caused by)?: (.*)", str(error), re.MULTILINE)
    return gist(causes[-1]) if causes else f"{type(error).__name__}: {gist(error)}"


def gist(message: object) -> str:
    """One of Spark's messages without its plan and its trace."""
    return str(message).strip().split("\n")[0].split(" SQLSTATE")[0]
