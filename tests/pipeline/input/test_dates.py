from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from kmeans_spark.pipeline.input.dates import count_dates, order_doubt, parsed


@pytest.mark.parametrize(
    ("text", "day_first", "expected"),
    [
        ("2024-01-31", False, datetime(2024, 1, 31)),
        (" 2024/1/5 ", True, datetime(2024, 1, 5)),
        ("1969-12-31T23:59:59.5", False, datetime(1969, 12, 31, 23, 59, 59, 500_000)),
        ("2024-01-31 12:00:00+02:00", False, datetime(2024, 1, 31, 10)),
        ("2024-01-31 12:00:00 UTC", False, datetime(2024, 1, 31, 12)),
        ("04-09-2012", True, datetime(2012, 9, 4)),
        ("4/9/2012 8:26", False, datetime(2012, 4, 9, 8, 26)),
        ("4/9/2012 12:26 AM", False, datetime(2012, 4, 9, 0, 26)),
        ("4/9/2012 12:26:01 PM", False, datetime(2012, 4, 9, 12, 26, 1)),
        ("4/9/2012 1:26pm", False, datetime(2012, 4, 9, 13, 26)),
        ("9999-12-31", False, datetime(9999, 12, 31)),
        ("30.02.2024", True, None),
        ("soon", True, None),
        (None, True, None),
    ],
)
def test_dates_are_read_as_people_write_them(text, day_first, expected):
    micros = expected and (expected - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    assert parsed(pa.array([text, "1970-01-01"]), day_first).to_pylist() == [micros, 0]


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["2024-01-02"], None),
        (["01.02.2024"], None),
        (["01/02/2024", "13/02/2024"], None),
        (["01/02/2024"], "either the day or the month"),
        (["02/13/2024", "13/02/2024"], "some put the day first"),
    ],
)
def test_the_order_of_day_and_month_is_never_guessed(cells, doubt):
    found = order_doubt("day", count_dates(pa.array(cells)))
    assert doubt in found if doubt else found is None
