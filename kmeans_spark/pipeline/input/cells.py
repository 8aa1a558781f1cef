"""Text cells as numbers, in the ways that people and spreadsheets write them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_WORDS = ("na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "<na>", "(null)")
MISSING = (
    *(spelling for word in _WORDS for spelling in (word, word.upper(), word.title())),
    *("", "NaN", "-nan", "?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_MINUS = "\N{MINUS SIGN}"
_CURRENCY = "$€£¥₹"
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
_EXACT_DIGITS = 15  # a double holds no more for certain
_INTEGER = rf"^(?:0|-?[1-9]\d{{0,{_EXACT_DIGITS - 1}}})$"
# Spark prints a double without an exponent from 0.001 up to 10 million.
_FRACTION = r"^-?(?:0\.0|0\.0{0,2}[1-9](?:\d*[1-9])?|[1-9]\d{0,6}\.(?:0|\d*[1-9]))$"


def _grammar(decimal: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}{_APOSTROPHES}{_SPACES}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    scientific = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)[eE][-+]?\d+"
    digits = rf"(?:(?:{whole}|{lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+|{scientific})"
    sign, money = f"[-+{_MINUS}]", f"(?:[{_CURRENCY}][{_SPACES}]?)"
    amount = f"{digits}(?:[{_SPACES}]?[%{_CURRENCY}])?"
    forms = (
        f"(?:{sign}?{money}?|{money}{sign}){amount}",
        rf"{money}?\({money}?{amount}\)",
        f"{amount}-",
        "[-+]?(?i:inf|infinity)",
    )
    return f"^(?:{'|'.join(forms)})$"


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def is_number(cells: pa.Array, decimal: str) -> pa.Array:
    raw = characters(cells)
    if not any(mark in raw for mark in b"0123456789fF"):  # no digit and no inf: skip the pattern
        return pa.repeat(False, len(cells))
    return pc.match_substring_regex(cells, _NUMBER[decimal]).fill_null(False)


def characters(cells: pa.Array) -> bytes:
    """The bytes of all the cells at once, for quick questions such as "is there any comma?"."""
    data = cells.buffers()[2]
    return b"" if data is None else data.to_pybytes()


def has_codes(cells: pa.Array) -> bool:
    """Of whole numbers: whether any has leading zeros, or more digits than a double holds."""
    lengths = pc.binary_length(cells)
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    return pc.any(padded).as_py() or pc.max(lengths).as_py() > _EXACT_DIGITS


def exact_type(cells: pa.Array) -> str:
    """The type, int64 or double, whose values print as these very cells; else string."""
    raw = characters(cells)
    if raw.translate(None, b"0123456789-."):
        return "string"
    if raw.isdigit():
        return "string" if has_codes(cells) else "int64"
    kind, pattern = ("double", _FRACTION) if b"." in raw else ("int64", _INTEGER)
    if pc.match_substring_regex(cells, pattern).false_count:
        return "string"
    long = cells.filter(pc.greater(pc.binary_length(cells), _EXACT_DIGITS + 1))
    return "string" if pc.equal(long.cast(kind).cast(long.type), long).false_count else kind


def may_be_thousands(cells: pa.Array, mark: str) -> np.ndarray:
    """The positions of the bare numbers, such as 1.234, in which `mark` could group thousands."""
    tails = pc.binary_slice(cells.cast(pa.binary()), -4, -3)
    at = np.flatnonzero(pc.equal(tails, mark.encode()))
    if len(at):
        pattern = rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
        at = at[np.asarray(pc.match_substring_regex(cells.take(at), pattern))]
    return at


def count_true(mask: pa.Array) -> int:
    """Not the array's `true_count`, which crashes pyarrow 15 on a computed mask."""
    return pc.sum(mask, min_count=0).as_py()


def keep(cells: pa.Array, where: pa.Array) -> pa.Array:
    """The cells, with null wherever the mask is not true."""
    return pc.if_else(where, cells, pa.scalar(None, cells.type))


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells without surrounding white space; null where nothing else was there."""
    raw = characters(cells)
    if raw.isascii() and not any(space in raw for space in b" \t\n\v\f"):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    return keep(cells, pc.not_equal(cells, ""))


def narrowed(cells: pa.Array) -> pa.Array:
    """The cells, with the full-width numbers of East Asian keyboards in ASCII."""
    if characters(cells).isascii():
        return cells
    # Only these: normalising any cell would turn 5² into 52.
    wide = pc.match_substring_regex(cells, r"^[+-9\x{FF0B}-\x{FF19}]+$")
    return pc.coalesce(pc.utf8_normalize(keep(cells, wide), "NFKC"), cells)


def without(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    if not markers:
        return cells
    return keep(cells, pc.invert(pc.is_in(cells, pa.array(markers, cells.type))))


def plain_numbers(cells: pa.Array, decimal: str) -> pa.Array | None:
    """The quick way: the values if every cell is a bare number, else None."""
    if decimal == ",":
        if b"." in characters(cells):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:16].cast(pa.float64())  # Arrow is slow to fail on a whole column of text
        return cells.cast(pa.float64())
    return None


def numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """The cells' values, with null for each cell that is not a number."""
    if (values := plain_numbers(cells, decimal)) is not None:
        return values
    cells = keep(cells, is_number(cells, decimal))
    if (values := plain_numbers(cells, decimal)) is not None:
        return values
    negative = pc.match_substring_regex(cells, rf"^[^\d]*[-({_MINUS}]|-$")
    group = "," if decimal == "." else "."
    ornament = f"[{group}{_APOSTROPHES}{_SPACES}{_CURRENCY}{_MINUS}()%]"
    digits = pc.utf8_trim(pc.replace_substring_regex(cells, ornament, ""), "+-")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return pc.if_else(negative, pc.negate(values), values)


def numeric_markers(markers: Sequence[str]) -> list[float]:
    """The markers that are numbers, so that -200 also stands for -200.0."""
    return numbers(pa.array(markers, pa.string()), ".").drop_null().to_pylist()


def present(values: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Doubles, with null for NaN and for the markers."""
    gone = pc.is_nan(values)
    for marker in numeric_markers(markers) if markers else ():
        gone = pc.or_(gone, pc.equal(values, marker))
    return keep(values, pc.invert(gone)) if pc.any(gone).as_py() else values


def convert(cells: pa.Array, decimal: str, markers: Sequence[str]) -> tuple[pa.Array, pa.Array]:
    """The cells' values, and the text of the cells that are neither numbers nor missing."""
    unreadable = pa.nulls(len(cells), pa.string())
    cells = without(narrowed(cells), markers)
    values = plain_numbers(cells, decimal)
    if values is None:
        cells = without(cells, MISSING)
        values = numbers(cells, decimal)
        unreadable = keep(cells, values.is_null())
    return present(values, markers), unreadable
