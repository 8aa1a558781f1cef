"""JSON text as records: one for each object, however the objects are laid out. No Spark."""

from __future__ import annotations

import json
import re
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

from kmeans_spark.errors import InputError
from kmeans_spark.text import excerpt, listing

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_decode = json.JSONDecoder().raw_decode


class Record(NamedTuple):
    text: str
    value: dict[str, Any]  # empty if the record is flawed
    flaw: str | None = None


def is_by_lines(head: str) -> bool:
    """Whether a file that starts with these whole lines has no value that spans lines."""
    lines = [line for line in re.finditer(r"[^\n]+", head) if line[0].strip()]
    broken = [line for line in lines if _whole_values(line[0]) is None]
    if len(lines) < 2 or 2 * len(broken) > len(lines):
        return False
    for line in broken:
        start = _skip(head, line.start())
        try:
            if head[start] == "[" or _decode(head, start)[1] > line.end():
                return False
        except (ValueError, IndexError):
            continue
    return True


def of_line(line: str) -> list[Record]:
    """The records on one line. A broken line is a flawed record, unless it may hold many."""
    if (records := _whole_values(line)) is not None:
        return records
    if re.match(r"\s*(\[\s*(\{|$)|[}\]],?\s*$)", line):
        raise InputError(
            f"the line {excerpt(line)} is part of a longer value, among records of one line each;"
            " mend it, or rewrite the file with one object a line"
        )
    return [_flawed("the line is not JSON", line)]


def of_document(text: str, wrapper: Sequence[str] = ()) -> Iterator[Record]:
    """The records of a whole file, or those in the array that the keys `wrapper` lead to."""
    try:
        yield from _unwrapped(text, wrapper) if wrapper else _values(text)
    except json.JSONDecodeError as error:
        ended = not text[error.pos :].strip() or error.msg.startswith("Unterminated")
        cause = "it ends too soon" if ended else f"{excerpt(text[error.pos :], 30)} is unexpected"
        raise InputError(
            f"the JSON is broken at line {error.lineno}, column {error.colno}: {cause}; mend the"
            " file, or leave it out"
        ) from None


def wrapper_of(value: dict[str, Any]) -> tuple[str, ...]:
    """The keys that lead to the object's one shallowest array of objects, if it has any."""
    level: list[tuple[list[str], dict[str, Any]]] = [([], value)]
    while level:
        members = [([*path, key], each) for path, parent in level for key, each in parent.items()]
        tables = [
            path
            for path, each in members
            if isinstance(each, list) and any(isinstance(item, dict) for item in each)
        ]
        if len(tables) > 1:
            raise InputError(
                f"it holds several tables ({listing(['.'.join(path) for path in tables])}); save"
                " one of them alone, or end the name in .jsonl if the file is one record"
            )
        if tables:
            return tuple(tables[0])
        level = [(path, each) for path, each in members if isinstance(each, dict)]
    return ()


def _whole_values(line: str) -> list[Record] | None:
    try:
        records = list(_values(line))
    except ValueError:
        return None
    return None if line.rstrip().endswith(",") else records


def _values(text: str) -> Iterator[Record]:
    position = _skip(text, 0)
    while position < len(text):
        if text[position] == "[":
            end = yield from _elements(text, position)
        elif text[position] == "{":
            value, end = _decode(text, position)
            yield Record(text[position:end], value)
        else:
            raise json.JSONDecodeError("Expecting an object", text, position)
        position = _skip(text, end)
        if text.startswith(",", position):
            position = _skip(text, position + 1)


def _elements(text: str, position: int) -> Generator[Record, None, int]:
    """The elements of the array that starts here, one at a time. Returns where it ends."""
    position = _skip(text, position + 1)
    while not text.startswith("]", position):
        value, end = _decode(text, position)
        if isinstance(value, dict):
            yield Record(text[position:end], value)
        else:
            yield _flawed("the value is not a JSON object", text[position:end])
        position = _skip(text, end)
        if text.startswith(",", position):
            position = _skip(text, position + 1)
        elif not text.startswith("]", position):
            raise json.JSONDecodeError("Expecting a comma", text, position)
    return position + 1


def _unwrapped(text: str, keys: Sequence[str]) -> Iterator[Record]:
    """The records under these nested keys, in text that has been parsed once already."""
    position = _skip(text, 0)
    for wanted in keys:
        while True:
            key, end = _decode(text, _skip(text, position + 1))
            position = _skip(text, _skip(text, end) + 1)
            if key == wanted:
                break
            position = _skip(text, _decode(text, position)[1])
    yield from _elements(text, position)


def _skip(text: str, position: int) -> int:
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


def _flawed(cause: str, text: str) -> Record:
    quoted = text.replace('"', "'")
    return Record("{}", {}, f'{cause}: "{quoted}"')
