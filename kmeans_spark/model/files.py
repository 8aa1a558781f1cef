"""A saved model's two parts, a line in `metadata/` and a table in `data/`, on any file system.

Saving exchanges these two folders and touches nothing else. A model that an unfinished overwrite
has moved aside is read from there, so loading never writes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pyarrow as pa

from ..errors import InputError
from ..replacing import OLD, WORK, Swap, entries_of
from ..text import listing
from .parts import DATA, METADATA, PREVIOUS, Direct, Parts
from .saved import Damaged, Saved
from .versions import Folder

T = TypeVar("T")

# One of our classes, even if the line is cut short; or a user's subclass, known by our own fields.
_OUR_LINE = re.compile(
    r'\{"class": "(kmeans_spark\.|.*"formatVersion": \d+, .{0,200}"checksum": "[0-9a-f]{64}")'
)
# A folder's one part, as we or Spark name it, and what Spark's committers put beside it.
_OUR_FILE = re.compile(
    r"part-00000(\.parquet|-[\w-]+[-.]c000(\.\w+)?\.(txt|parquet))?"
    r"|_SUCCESS|_(committed|started)_\w+"
)
_ASIDE = f"{WORK}/{OLD}/"
# Where the metadata and the data are: in place, both moved aside, or the metadata alone.
_LAYOUTS = [("", ""), (_ASIDE, _ASIDE), (_ASIDE, ""), (f"{PREVIOUS}/", f"{PREVIOUS}/")]
_UNREADABLE = re.compile(
    "ChecksumException|EOFException|PATH_NOT_FOUND|UNABLE_TO_INFER_SCHEMA|FAILED_READ_FILE"
    "|CANNOT_READ_FILE_FOOTER|not a Parquet file"
)


def write(folder: Parts, line: str, table: Any, overwrite: bool) -> None:
    with folder.locked():
        _write(folder, line, table, overwrite)


def _write(folder: Parts, line: str, table: Any, overwrite: bool) -> None:
    swap, found = Swap(folder, folder / WORK, METADATA), folder.files()
    outgoing = [] if found is None else _outgoing(folder, swap, overwrite)
    contents = {DATA: table, METADATA: line.encode()}
    try:
        swap.replace(outgoing, contents, lambda name: folder.put(name, contents[name]))
    finally:
        with suppress(Exception):  # the next save clears what is left
            if not swap.interrupted():
                folder.tidy(new=found is None)


def _outgoing(folder: Parts, swap: Swap, overwrite: bool) -> list[str]:
    """What a save replaces in a folder that exists, once it is clear that it may."""
    name, interrupted, strangers = _name(folder), swap.interrupted(), _strangers(folder)
    if interrupted and not strangers:
        swap.recover()
    if interrupted and not strangers and not (folder / METADATA).exists():
        return []  # The first save here was killed.
    if not overwrite:
        raise InputError(f"{name!r} already exists. Use write().overwrite().save(path).")
    outgoing = [METADATA, DATA]
    if _is_ours(folder / PREVIOUS) and not _is_whole(folder):
        outgoing.append(PREVIOUS)
        strangers += [
            f"{PREVIOUS}/{file}"
            for file in (folder / PREVIOUS).files() or ()
            if not _OUR_FILE.fullmatch(file.rpartition("/")[2])
        ]
    elif not (_is_ours(folder) or (not strangers and _is_blank(folder))):
        raise InputError(
            f"{name!r} is not a saved model of kmeans_spark, so it is not overwritten. "
            "Remove it, or choose another path."
        )
    if strangers:
        raise InputError(
            f"{name!r} holds files that are no part of a saved model ({listing(strangers, 4)}), "
            "so it is not overwritten. Move them, or choose another path."
        )
    return outgoing


def _is_ours(folder: Parts) -> bool:
    return bool(_OUR_LINE.match((folder / METADATA).start()))


def _is_blank(folder: Parts) -> bool:
    """Whether it holds nothing, or only the emptied folders that Connect cannot remove."""
    return entries_of(folder.files() or ()) <= {WORK, METADATA, DATA} and not folder.exists()


def _is_whole(folder: Parts) -> bool:
    with suppress(InputError):
        _read(folder / METADATA, folder / DATA, lambda saved: saved)
        return True
    return False


def _strangers(folder: Parts) -> list[str]:
    """The files that would go with the model's two folders, and that no save wrote."""
    return [
        f"{name}/{file}"
        for name in (DATA, METADATA)
        for file in (folder / name).files() or ()
        if not _OUR_FILE.fullmatch(file)
    ]


def remove(place: Folder) -> None:
    """Delete a model's own files, and the folders that this leaves empty."""
    if not _is_ours(Direct(place)):
        return
    (place / WORK).delete()
    # The metadata goes last, so that what a kill leaves is still known as ours.
    for folder in (place / DATA, place / METADATA):
        for file in folder.children() if folder.is_folder() else ():
            if _OUR_FILE.fullmatch(file.name):
                file.delete()
    for folder in (place / DATA, place / METADATA, place):
        if not Direct(folder).files():
            folder.delete()


def is_at(place: Folder) -> bool:
    """Whether `read` would find a model's metadata there."""
    return any((place / f"{aside}{METADATA}").is_folder() for aside, _ in _LAYOUTS)


def read(folder: Parts, restore: Callable[[Saved], T]) -> T:
    """`restore` may fail on content that it cannot use, which then counts as damage."""
    name, folder = _name(folder), folder.current()
    damage = None
    for metadata, data in _LAYOUTS:
        line = folder / f"{metadata}{METADATA}"
        if any(file.startswith("part-") for file in line.files() or ()):
            try:
                return _read(line, folder / f"{data}{DATA}", restore)
            except Damaged as error:
                damage = damage or error
    raise damage or InputError(f"There is no saved model in {name!r}.")


def _read(metadata: Parts, data: Parts, restore: Callable[[Saved], T]) -> T:
    with _damage():
        return restore(Saved.read(metadata.read_bytes().decode(), data.read_table))


@contextmanager
def _damage() -> Iterator[None]:
    """Report what bad content causes, but not a file system that cannot be reached."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Damaged from error
    except Exception as error:
        if isinstance(error, pa.ArrowException) or _UNREADABLE.search(str(error)):
            raise Damaged from error
        raise


def _name(folder: Parts) -> str:
    """Without the places where a URL holds credentials."""
    return folder.name.partition("?")[0].rpartition("@")[2]
