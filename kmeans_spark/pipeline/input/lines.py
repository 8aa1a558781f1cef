"""Text files through Spark as raw lines, so that decoding and parsing are strict and ours."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.text import excerpt


@dataclass
class Piece:
    """The part of one file that one task reads."""

    starts_file: bool
    folder_values: list[pa.Scalar]  # from folders such as day=2024-01-31
    texts: Iterator[str]  # runs of whole lines


def splits_into_lines(encoding: str) -> bool:
    """Whether line ends can be found in the bytes without decoding them, unlike in UTF-16."""
    return b"\r\n".decode(encoding, "replace") == "\r\n"


def decode(data: bytes, encoding: str, whole: bool = True) -> str:
    """Text with every line end as a line feed. A part of a file may stop inside a character."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data, whole)
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        near = data[max(0, start - 20) : start + 10].decode("ascii", "backslashreplace")
        raise InputError(
            f"the text is not valid {encoding} near {near!r}; name its encoding, such as"
            " --encoding windows-1252 or --encoding utf-16"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def require_all_lines(text: str, accounted: int) -> None:
    """Fail unless each line of the text is part of a row, or was counted as skipped."""
    if accounted != (lines := text.count("\n")):
        raise EngineError(
            f"the reader accounts for {accounted:,} of the {lines:,} lines from {excerpt(text)}"
        )


def pieces(batches: Iterator[pa.RecordBatch], encoding: str) -> Iterator[Piece]:
    """Regroup batches of (bytes, file, offset of the split, folder values...) by file."""
    for key, runs in groupby(_runs(batches), lambda run: [each[0] for each in run.columns[1:]]):
        yield Piece(key[1].as_py() == 0, key[2:], (_text(run[0], encoding) for run in runs))


def _runs(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches, cut wherever another file or split starts."""
    for batch in filter(len, batches):
        cuts = np.flatnonzero(np.diff(batch[1]) | np.diff(batch[2])) + 1
        yield from (batch[a:b] for a, b in pairwise([0, *cuts.tolist(), len(batch)]))


def _text(lines: pa.Array, encoding: str) -> str:
    if not splits_into_lines(encoding):  # each value is a whole file
        texts = (decode(content, encoding) for content in lines.to_pylist())
        return "".join(text.removesuffix("\n") + "\n" for text in texts)
    joined = pc.binary_join(
        pa.ListArray.from_arrays([0, len(lines)], lines), pa.scalar(b"\n", lines.type)
    )
    return decode(joined[0].as_py(), encoding) + "\n"
