import gzip
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.typed import json_records
from kmeans_spark.pipeline.input.typed.json_types import Seen


def joined(separator, values, **style):
    return separator.join(json.dumps(value, **style) for value in values)


SHAPES = {
    "lines": lambda rows: joined("\n", rows) + "\n",
    "array": json.dumps,
    "pretty_array": lambda rows: json.dumps(rows, indent=1),
    "pretty_objects": lambda rows: joined("\n", rows, indent=2),
    "array_of_lines": lambda rows: "[\n" + joined(",\n", rows) + "\n]",
    "array_a_line": lambda rows: joined("\n", [rows[:1], rows[1:]]),
    "no_newline": lambda rows: joined("", rows),
    "two_a_line": lambda rows: joined("\n", rows[:-2]) + "\n" + joined(" ", rows[-2:]),
    "lines_then_pretty": lambda rows: joined("\n", rows[1:]) + "\n" + json.dumps(rows[0], indent=1),
}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('}{[]",\\\n\u2028a'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)


def records(text):
    if json_records.is_by_lines(text):
        return [each for line in text.split("\n") for each in json_records.of_line(line)]
    return list(json_records.of_document(text))


@given(st.lists(st.dictionaries(st.text("xy"), VALUES, max_size=3), min_size=1, max_size=6))
def test_every_layout_gives_every_object(rows):
    for shape in SHAPES.values():
        found = [json.dumps(json.loads(each.text)) for each in records(shape(rows))]
        assert sorted(found) == sorted(map(json.dumps, rows))


@pytest.mark.parametrize("shape", ["array", "pretty_array", "array_of_lines"])
def test_an_array_cut_anywhere_is_refused(shape):
    text = SHAPES[shape]([{"x": n, "t": "a"} for n in range(4)])
    for end in range(1, len(text)):
        with pytest.raises(InputError, match="broken at line"):
            records(text[:end])


def test_a_value_that_spans_lines_far_below_the_head_is_refused():
    for line in ('[{"x": 1}, {"x"', "}", "["):
        with pytest.raises(InputError, match="part of a longer value"):
            json_records.of_line(line)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ("1 2.5 null 0.30000000000000004 0.10000000000000001 1.50", "double"),
        ("1 9007199254740993", "bigint"),
        ("0.5 9007199254740993", "string"),
        ("1 18446744073709551616", "decimal(38,0)"),
        ("0.5 0.12345678901234567890123", "string"),
        ("0.5 12345678901234.123456789", "string"),
        ("1e999", "string"),
        ("[0.5] [9007199254740993]", "array<string>"),
        ('{"a":1} {"b":[]}', "struct<a:bigint,b:array<string>>"),
        ("{} true", "string"),
    ],
)
def test_a_field_gets_a_type_that_holds_all_its_values(values, kind):
    whole = Seen()
    for text in (f'{{"v": {value}}}' for value in values.split()):
        part = Seen()
        part.add_record(json.loads(text), text)
        whole.merge(part)
    assert whole.struct("input")["v"].dataType.simpleString() == kind


def test_files_of_every_layout_are_read_together(read, save, tmp_path):
    shapes = {
        **SHAPES,
        "wrapped": lambda rows: json.dumps({"n": [4], "page": {"rows": rows}}, indent=1),
        "windows": lambda rows: "\ufeff" + SHAPES["pretty_array"](rows).replace("\n", "\r\n"),
    }
    for number, (name, shape) in enumerate(shapes.items()):
        text = shape([{"x": 4 * number + row + 0.5} for row in range(4)])
        save(text, f"in/{name}.json") if number % 2 else save(
            gzip.compress(text.encode()), f"in/{name}.json.gz"
        )
    reading = read(tmp_path / "in")
    assert reading.names == ["x"]
    assert sorted(reading.column("x")) == [row + 0.5 for row in range(4 * len(shapes))]
    assert reading.source.notes == ["Read the records under page.rows, and nothing else."]


def test_a_line_may_hold_no_object_or_several(read, save):
    last = '\n{"x": 3}{"x": 4}\n '
    reading = read(save('\ufeff{"x": 1}\r\n{"x": 2}\n' + last, "a.jsonl"))
    assert (reading.column("x"), reading.source.rows) == ([1, 2, 3, 4], 4)


def test_a_record_alone_in_its_file_is_not_taken_for_a_wrapper(read, save, tmp_path):
    rows = [{"x": n + 0.5, "items": [{"y": 1}, {"y": 2}]} for n in range(3)]
    save(json.dumps(rows[0]), "in/a.json")
    save(joined("\n", rows[1:]), "in/b.json")
    assert sorted(read(tmp_path / "in").column("x")) == [0.5, 1.5, 2.5]


def test_long_numbers_pass_through_exactly_and_can_be_features(read, save):
    rows = [{"v": 2**53 + 1, "w": 2**64 + 1, "x": 1.5}, {"v": 0.5, "w": 1, "x": 2.5}]
    reading = read(save(joined("\n", rows), "a.json"))
    assert reading.column("v") == ["9007199254740993", "0.5"]
    assert reading.column("w") == [Decimal(2**64 + 1), 1]
    assert "v" in reading.features.numeric


def test_where_compares_a_field_that_is_kept_as_text_as_numbers(read, save):
    rows = [{"v": v, "tag": t} for v, t in [(1, "a"), (2.5, "a"), ("n/a", "a"), (10, "a"), (3, 7)]]
    reading = read(save(joined("\n", rows), "a.json"), where="V > 2 and tag = 'a'")
    assert reading.column("v") == ["2.5", "10"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps([{"x": 1}] * 2000)[:-30], r"bad\.json: the JSON is broken at line 1"),
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', r"several tables \(a, b\)"),
        ('{"x": 1, "X": 2}', "the columns X and x.*rename"),
    ],
    ids=["truncated", "tables", "case"],
)
def test_a_bad_file_beside_a_whole_one_is_refused(read, save, tmp_path, text, message):
    save(json.dumps([{"x": 1.5}]), "in/a.json")
    save(text, "in/bad.json")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "in")


@pytest.mark.parametrize("text", ['{"x": {"0": 1, "1": 2}}', "[[1, 2], [3, 4]]"])
def test_a_table_that_is_not_saved_by_rows_names_the_remedy(read, save, text):
    with pytest.raises(InputError, match='orient="records"'):
        read(save(text, "a.json"))
