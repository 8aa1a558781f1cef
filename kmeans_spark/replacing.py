"""How anything that we wrote is replaced: a result, a model or a single file.

The entries of a folder are exchanged in four steps. One of them is the mark, which says that the
others are whole.

1. The old entries move to `old` in a work folder, the mark first.
2. The note `incoming` lists the new files.
3. They are put in place, the mark last.
4. `old` is removed, and then `incoming`.

An error undoes steps 1 to 3 at once. After a kill, `recover` undoes them or finishes step 4, and
can itself be killed and run again. Only a single file is assumed to be renamed whole, and it may
be left under both names: an object store moves a folder by copying and deleting each file.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from typing_extensions import Self

WORK = ".replacing"
OLD, INCOMING = "old", "incoming"
_LITTER = re.compile(r"\..+\.crc|\.DS_Store")  # Hadoop's checksums, and a file browser's


class Place(Protocol):
    """A file or a folder. `filesystem.Location` is one."""

    @property
    def name(self) -> str: ...

    def __truediv__(self, name: str) -> Self: ...

    def exists(self) -> bool: ...

    def is_folder(self) -> bool: ...

    def children(self) -> Sequence[Self]: ...

    def read_bytes(self) -> bytes: ...

    def write_bytes(self, content: bytes) -> None: ...

    def rename(self, target: Any) -> None:
        """To a place of the same kind, which does not exist. Its parents are made as needed."""

    def delete(self) -> None: ...


class Swap:
    """The caller decides which entries are its own, and keeps other writers away."""

    def __init__(self, root: Place, work: Place, mark: str) -> None:
        self._root, self._mark = root, mark
        self._old, self._incoming = work / OLD, work / INCOMING

    def replace(
        self,
        outgoing: Iterable[str],
        incoming: Iterable[str],
        put: Callable[[str], None],
        undo: bool = True,
    ) -> None:
        """Exchange the `outgoing` entries for the `incoming` files, after any `recover`.

        `put` brings one new entry into the folder, by name. Without `undo`, an error leaves
        all as a kill would, for a caller who may have to complete the exchange.
        """
        files = sorted(incoming, key=self._mark_last)
        entries = sorted(entries_of(files), key=self._mark_last)
        try:
            for name in sorted({*outgoing, *entries}, key=self._mark_last, reverse=True):
                _move(self._root / name, self._old / name)
            self._incoming.write_bytes(json.dumps(files).encode())
            for name in entries:
                put(name)
        except BaseException:
            with suppress(Exception):  # `recover` can go on from here; report the first error
                if undo:
                    self._undo(self._noted())
            raise
        with suppress(Exception):  # The new entries are whole, and `recover` clears what is left.
            self._finish()

    def replace_from(self, stage: Place, outgoing: Iterable[str]) -> None:
        """Exchange the `outgoing` entries for those of another folder."""
        files = [file for each in stage.children() for file in files_in(stage, each.name)]
        self.replace(outgoing, files, lambda name: (stage / name).rename(self._root / name))

    def interrupted(self) -> bool:
        return self._old.exists() or self._incoming.exists()

    def recover(self) -> bool:
        """Leave the old entries or the new ones. True if old ones had to be restored."""
        noted = self._noted()
        if noted and (self._root / self._mark).exists():
            self._finish()
            return False
        return self._undo(noted)

    def _noted(self) -> list[str]:
        with suppress(ValueError):  # A note that was cut short: step 3 had not begun.
            if self._incoming.exists():
                return json.loads(self._incoming.read_bytes())
        return []

    def _finish(self) -> None:
        self._old.delete()
        self._incoming.delete()

    def _undo(self, noted: list[str]) -> bool:
        for file in reversed(noted):
            (self._root / file).delete()
        for name in entries_of(noted):
            if not files_in(self._root, name):
                (self._root / name).delete()
        self._incoming.delete()
        names = [each.name for each in self._old.children()] if self._old.exists() else []
        for name in sorted(names, key=self._mark_last):
            _move(self._old / name, self._root / name)
        self._old.delete()
        return bool(names)

    def _mark_last(self, name: str) -> tuple[bool, str]:
        return name == self._mark, name


def replace_file(folder: Place, name: str, content: bytes) -> None:
    """Write a file that a reader finds whole or not at all."""
    work = folder / f".{name}{WORK}"
    swap = Swap(folder, work, name)
    swap.recover()
    (work / "new" / name).write_bytes(content)
    swap.replace_from(work / "new", [])
    work.delete()


def files_in(root: Place, name: str) -> list[str]:
    """The paths from `root` of the files at or below one of its entries."""
    place = root / name
    if place.is_folder():
        return [file for each in place.children() for file in files_in(root, f"{name}/{each.name}")]
    return [name] if place.exists() and not _LITTER.fullmatch(place.name) else []


def entries_of(files: Iterable[str]) -> set[str]:
    return {file.partition("/")[0] for file in files} - {"", ".", ".."}


def _move(source: Place, target: Place) -> None:
    """Rename, or finish a rename that was left half done."""
    if not source.exists():
        return
    if not target.exists():
        source.rename(target)
    elif source.is_folder():
        for each in source.children():
            _move(each, target / each.name)
        source.delete()
    else:
        target.delete()
        source.rename(target)
