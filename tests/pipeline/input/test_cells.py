import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmeans_spark.pipeline.input.cells import convert, numbers


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("\u22120.3", ".", -0.3),
        ("(0.30)", ".", -0.3),
        ("0.30-", ".", -0.3),
        ("-$1,200", ".", -1200),
        ("12,5 €", ",", 12.5),
        ("12%", ".", 12),
        ("+1e-3", ".", 0.001),
        ("$1e-3", ".", 0.001),
        ("-Infinity", ".", -math.inf),
        ("1,5", ".", None),
        ("0,123", ".", None),
        ("1.5", ",", None),
        ("18.00.00", ",", None),
        ("2024-01-31", ".", None),
        ("0x1F", ".", None),
        ("(5", ".", None),
        ("about 5", ".", None),
    ],
)
def test_a_cell_has_the_same_value_alone_and_among_odd_neighbours(cell, decimal, value):
    assert numbers(pa.array([cell]), decimal).to_pylist() == [value]
    assert numbers(pa.array([cell, "word", "$7"]), decimal).to_pylist() == [value, None, 7]


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5), st.booleans())
def test_numbers_survive_thousands_marks_in_either_convention(values, continental):
    cells = [f"{value:,.4f}" for value in values]
    if continental:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    expected = [float(f"{value:.4f}") for value in values]
    assert numbers(pa.array(cells), "," if continental else ".").to_pylist() == expected


def test_markers_are_missing_and_other_words_are_kept_as_unreadable():
    cells = pa.array(["1,5", "NA", "?", "#DIV/0!", "-200,0", "gone", "two", None])
    values, unreadable = convert(cells, ",", ["-200", "gone"])
    assert values.to_pylist() == [1.5] + [None] * 7
    assert unreadable.to_pylist() == [None] * 6 + ["two", None]


def test_full_width_digits_are_numbers_and_a_power_is_not():
    cells = pa.array(["\uff13\uff14", "\uff0d\uff11\uff0e\uff15", "5\u00b2", "7", None])
    values, unreadable = convert(cells, ".", [])
    assert values.to_pylist() == [34, -1.5, None, 7, None]
    assert unreadable.drop_null().to_pylist() == ["5\u00b2"]
