"""Zip archives of one file each, which tasks unpack as they read."""

from __future__ import annotations

import codecs
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from posixpath import basename
from typing import IO
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa
from pyspark.sql import DataFrame

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.files.formats import RESAVE
from kmeans_spark.pipeline.input.files.listing import MAX_UNSPLIT_BYTES, Listing
from kmeans_spark.pipeline.input.passes import Batches, batch_of
from kmeans_spark.text import listing

_BATCH_BYTES = 2**22
_WORKBOOK = "xl/workbook.xml"
_FOREIGN = {
    "xl/workbook.bin": f"a binary workbook (.xlsb), which is not read; {RESAVE}",
    "META-INF/manifest.xml": f"an OpenDocument file, which is not read; {RESAVE}",
    "Index/Document.iwa": f"an Apple Numbers file, which is not read; {RESAVE}",
    "word/document.xml": "a Word document, which is not read; save the table as CSV",
}


class Derived(Listing):
    """The files of another listing, converted as they are read. The two share notes and caches."""

    def __init__(self, stored: Listing) -> None:
        vars(self).update(vars(stored))
        self.stored = stored


class Unzipped(Derived):
    def __init__(self, stored: Listing) -> None:
        super().__init__(stored)
        stored.require_at_most(MAX_UNSPLIT_BYTES, self.files, "a zip archive", "unzip it first")
        self._members: dict[str, ZipInfo] = {}
        for file in self.files:
            with stored.open(file) as stream, _archive(stream, file) as archive:
                self._members[file] = _only_member(archive, file)

    def name_of(self, file: str) -> str:
        return basename(self._members[file].filename)

    def size_of(self, file: str) -> int:
        return self._members[file].file_size

    def open(self, file: str) -> IO[bytes]:
        return ZipFile(self.stored.open(file)).open(self._members[file].filename)

    def first_bytes(self, file: str, size: int) -> bytes:
        with self.stored.open(file) as stream, _archive(stream, file) as archive:
            return archive.open(self._members[file].filename).read(size)

    def contents(self, files: Sequence[str]) -> DataFrame:
        return self.text(files, whole=True)

    def text(self, files: Sequence[str], whole: bool) -> DataFrame:
        frame = self.stored.contents(files)
        return frame.mapInArrow(partial(expanded, partial(_unzip, whole)), frame.schema)


def holds_workbooks(files: Listing) -> bool:
    """Whether the archives are workbooks. A mixture is found out when its files are read."""
    with files.open(files.files[0]) as stream, _archive(stream, files.files[0]) as archive:
        return _WORKBOOK in archive.namelist()


def expanded(
    expand: Callable[[IO[bytes], str], Iterator[list[pa.Array]]], batches: Batches
) -> Batches:
    """Batches of `Listing.contents`, with each file's content replaced by what `expand` makes."""
    for batch in batches:
        for row in range(batch.num_rows):
            content, *rest = (values[row] for values in batch.columns)
            for columns in expand(io.BytesIO(content.as_py()), unquote(rest[0].as_py())):
                yield batch_of(columns, rest)


def _unzip(whole: bool, stream: IO[bytes], file: str) -> Iterator[list[pa.Array]]:
    with _archive(stream, file) as archive:
        member = io.BufferedReader(archive.open(_only_member(archive, file)))  # type: ignore[type-var]
        if whole:
            yield [pa.array([member.read()], pa.binary())]
        elif not member.peek(1):
            yield [pa.array([b""], pa.binary())]  # so that the file is seen to have been read
        if member.peek(3).startswith(codecs.BOM_UTF8):
            member.read(3)
        while data := member.read(_BATCH_BYTES) + member.readline():
            yield [pa.array(data.splitlines(), pa.binary())]


@contextmanager
def _archive(stream: IO[bytes], file: str) -> Iterator[ZipFile]:
    try:
        with ZipFile(stream) as archive:
            yield archive
    except (BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{basename(file)} is a damaged or truncated archive ({error}); copy it again"
        ) from None
    except NotImplementedError as error:
        raise InputError(f"{basename(file)}: {error}; unzip it first") from None


def _only_member(archive: ZipFile, file: str) -> ZipInfo:
    name, names = basename(file), archive.namelist()
    if kind := next((kind for mark, kind in _FOREIGN.items() if mark in names), None):
        raise InputError(f"{name} is {kind}")
    if _WORKBOOK in names:
        raise InputError(f"{name} is a workbook among zip archives; choose some with a glob")
    members = [
        each
        for each in archive.infolist()
        if not (each.is_dir() or basename(each.filename).startswith("."))  # as macOS adds them
    ]
    if len(members) != 1:
        held = listing([each.filename for each in members], 6) or "nothing"
        raise InputError(
            f"{name} must hold one file, but holds {held}; unzip it and name the table"
        )
    if members[0].flag_bits & 1:
        raise InputError(f"{name} needs a password; unzip it first")
    return members[0]
