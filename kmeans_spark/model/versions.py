"""A model that is replaced while others read it: a folder of numbered, unchanging saves."""

from __future__ import annotations

import re

from ..filesystem import Location

_NAME = re.compile(r"version-\d{12}")


def version(folder: Location, number: int) -> Location:
    return folder / f"version-{number:012}"


def versions(folder: Location) -> list[Location]:
    """The complete ones, oldest first. A save writes its metadata last."""
    found = folder.children() if folder.is_folder() else []
    return [
        each
        for each in found
        if _NAME.fullmatch(each.name) and (each / "metadata/part-00000").exists()
    ]


def current(folder: Location) -> Location:
    """The newest version in the folder; the folder itself if it has none."""
    return folder if (folder / "metadata").is_folder() else (versions(folder) or [folder])[-1]
