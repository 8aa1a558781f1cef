"""From a table's columns to a row of numbers in SQL, as `decoding` and `categories` do in Arrow."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

from ...distances.haversine import LIMITS
from ..categories import _NUMBER, MISSING, UNSEEN, spelling_of, value_of
from ..dates import MICROS_A_DAY
from ..decoding import LARGEST, Census
from ..predictor import Predictor
from ..space import Space
from .script import Script, case

_WHOLE, _DATE = "-?(0|[1-9][0-9]*)", "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_RESPELT = re.compile(f"{_WHOLE}|{_DATE}|true|false")  # spellings that more than one text has
_INSIGNIFICANT = "^[-+0.]+|[.0]*[eE].*|[.0]+$|[.]"  # all of a number but its significant digits


class Row(NamedTuple):
    values: list[str]  # a double for each coordinate, never null
    checks: list[tuple[str, Census]]  # what holds for a valid row, and the fault if it does not


def read(
    script: Script, predictor: Predictor, columns: Sequence[str], dates: Collection[str] = ()
) -> Row:
    """`columns` has the SQL for each of the features' columns. A vector is an array.

    The columns named in `dates` are not yet numbers.
    """
    features, space, fill = predictor.features, predictor.fitted.space, predictor.fill
    width, checks = len(space.names), []
    if features.vector is not None:
        (array,) = columns
        cells = [
            script.call("double", script.call("element", array, j, j + 1)) for j in range(width)
        ]
        *numbers, null, size = script.let([*cells, f"{array} IS NULL", script.call("size", array)])
        if fill is None:
            checks.append((f"NOT {null}", Census(problems=Counter(null=1))))
        checks.append((f"{null} OR {size} = {width}", Census(problems=Counter(ragged=1))))
        texts = []
    else:
        count = len(features.numeric)
        cells = [
            _days(script, column) if space.names[j] in dates else _number(script, space, j, column)
            for j, column in enumerate(columns[:count])
        ]
        cells = script.let([*cells, *(script.call("text", column) for column in columns[count:])])
        numbers, texts = cells[:count], cells[count:]
    spare = [script.number(0 if fill is None else fill[j]) for j in range(width)]
    # NaN fails this test in every engine, whether it sorts last or compares as false.
    tests = {j: f"ABS({x}) < {script.number(LARGEST)}" for j, x in enumerate(numbers)}
    values = [f"COALESCE({case([(tests[j], x)])}, {spare[j]})" for j, x in enumerate(numbers)]
    for code, levels in zip(_codes(script, texts, features.levels), features.levels, strict=True):
        tests[len(values)] = f"{code} <> {MISSING}"
        for level in range(len(levels)):
            flag = case([(level, 1), (MISSING, spare[len(values)])], 0, of=code)
            values.append(script.call("double", flag))
    if fill is None:
        checks += [(test, Census(incomplete=1, cells=Counter([j]))) for j, test in tests.items()]
    if space.scaling.sphere:
        inside = " AND ".join(f"ABS({x}) <= {n}" for x, n in zip(numbers, LIMITS, strict=True))
        checks.append((inside, Census(problems=Counter(domain=1))))
    return Row(values, checks)


def _days(script: Script, column: str) -> str:
    micros = script.call("double", script.call("microseconds", column))
    return f"{micros} / {script.number(MICROS_A_DAY)}"


def _number(script: Script, space: Space, j: int, column: str) -> str:
    # The column's type is not saved, but a boolean's statistics are within these bounds.
    maybe = 0 <= space.mean[j] <= 1 and space.std[j] <= 0.75
    return script.call("double_or_boolean" if maybe else "double", column)


def _codes(script: Script, texts: Sequence[str], levels: Sequence[Sequence[str]]) -> list[str]:
    """As `categories.codes`: by the text, then by its spelling, then by the number that it is."""
    forms = script.let(form for text in texts for form in _forms(script, text))
    codes = []
    for at, (text, known) in enumerate(zip(texts, levels, strict=True)):
        spelling, number, digits = forms[3 * at : 3 * at + 3]
        exact = [(script.string(level), code) for code, level in enumerate(known)]
        branches = [
            (f"{spelling} = {script.string(spelling_of(level))}", code)
            for code, level in _distinct(known, spelling_of)
            if _RESPELT.fullmatch(spelling_of(level))
        ]
        for code, level in _distinct(known, value_of):
            if _NUMBER.fullmatch(level):
                # Equal doubles may be different numbers, but not if their digits agree too.
                own = script.string(re.sub(_INSIGNIFICANT, "", level))
                parsed = script.call("parse", script.string(level))
                branches.append((f"{number} = {parsed} AND {digits} = {own}", code))
        codes.append(case(exact, case([(f"{text} IS NULL", MISSING), *branches], UNSEEN), of=text))
    return script.let(codes)


def _forms(script: Script, text: str) -> list[str]:
    lower = f"LOWER({text})"
    spellings = [
        (
            script.matches(text, f"{_WHOLE}[.]0+"),
            script.call("remove", text, script.string("[.]0+$")),
        ),
        (script.matches(text, f"{_DATE}[ T]00:00:00([.]0+)?"), f"SUBSTR({text}, 1, 10)"),
        (f"{lower} IN ('true', 'false')", lower),
    ]
    number = case([(script.matches(text, _NUMBER.pattern), script.call("parse", text))])
    digits = script.call("remove", text, script.string(_INSIGNIFICANT))
    return [case(spellings, text), number, digits]


def _distinct(levels: Sequence[str], form: Callable[[str], Hashable]) -> list[tuple[int, str]]:
    """The levels, and their codes, whose form no other level has."""
    times = Counter(map(form, levels))
    return [(code, level) for code, level in enumerate(levels) if times[form(level)] == 1]
