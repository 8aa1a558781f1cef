"""One table gives one result, however it is cut and whoever wrote it. Spark is not needed."""

import csv
import io
import random
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.columns.selection import choose
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings
from kmeans_spark.pipeline.input.csv.columns import Columns
from kmeans_spark.pipeline.input.csv.layout import sniff
from kmeans_spark.pipeline.input.csv.part import Part
from kmeans_spark.pipeline.input.integers import Integers
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.input.survey import Survey


class Text(Source):
    """Files of one layout, as Spark would hand them over: a task each, `batch` lines at a time."""

    def __init__(self, files, batch=10_000, **options):
        super().__init__(InputSettings(**options), None, False)
        layout = sniff(max(files, key=len).replace("\r\n", "\n"), self.settings)
        self.part = Part(layout, self.settings, list(layout.names), [])
        self.tasks = [list(self.batches(file, batch)) for file in files]
        survey = Survey.total([self.part.survey(iter(task)) for task in self.tasks])
        self.columns = Columns([self.part], [survey], None)
        self.fields, whole = self.columns.fields, self.columns.whole
        self.rows, self.flawed = whole.rows, whole.flawed
        self.description = {"header": bool(layout.header)}

    @staticmethod
    def batches(file, size):
        lines = file.encode().splitlines()
        for at in range(0, len(lines), size):
            some = lines[at : at + size]
            yield pa.record_batch([some, [0] * len(some), [0] * len(some)], ["a", "b", "c"])

    def _table(self, numbers, labels=()):
        (conversion,) = self.columns.conversions(numbers, labels)
        batches = [
            each for task in self.tasks for each in self.part.convert(conversion, iter(task))
        ]
        rows = [tuple(row.values()) for each in batches for row in each.to_pylist()]
        assert (len(rows), sum(bool(row[-2]) for row in rows)) == (self.rows, self.flawed)
        return rows

    table = _table  # Dates, which `table` adds, need Spark.


def outcome(files, batch=10_000):
    source = Text(files, batch)
    features = choose(source, FeatureSettings(), None)
    return features, source.table(features.numeric, features.identifiers)


def untidy_table(random):
    """A header, and rows with most of what exports hold."""
    members = sorted(random.sample(range(1000, 90_000), 60))
    rows = [
        f"{member},{random.choice(['Shell', 'BP', 'Eni'])},{random.randint(1, 99)},"
        f"{random.randint(1, 999) / 10},{random.choice(['1.5', '2.25'])},{random.randint(1, 9)}\n"
        for member in members
    ]
    oddities = ["Total,5,1.5,1.5,1", '"a,\nb",5,1.5,1.10,1', "BP,oops,NA,2,007", "BP,1,2,3,4,5"]
    for oddity in random.sample(oddities, 3):
        at = random.randrange(60)
        rows[at] = f"{members[at]},{oddity}\n"
    for line in random.sample(["\n", "# checked\n", ",Sum,,90000,,\n"], 2):
        rows.insert(random.randint(0, len(rows)), line)
    return "member,firm,n,x,serial no,branch\n", rows


@pytest.mark.parametrize("seed", range(25))
def test_any_cut_into_files_and_batches_gives_the_same_features_rows_and_reasons(seed):
    draw = random.Random(seed)
    header, rows = untidy_table(draw)
    whole = outcome([header + "".join(rows)])
    assert whole[0].numeric[:2] == ["n", "x"]
    assert len(whole[1]) == 60 + (",Sum,,90000,,\n" in rows)
    cuts = [0, *sorted(draw.sample(range(1, len(rows)), draw.randint(0, 8))), len(rows)]
    files = [header + "".join(rows[start:stop]) for start, stop in pairwise(cuts)]
    assert outcome(files, draw.choice([1, 2, 7, 30])) == whole


@pytest.mark.parametrize(
    ("text", "totals"),
    [
        ("firm,x,y\nShell,1,7\nBP,3,8\nEni,4,2\nTotal,8,17\n", [3]),
        ("firm,x,y\nTotal,8,17\nShell,1,7\nBP,3,8\nEni,4,2\n", [0]),
        ("firm,x,rate\nShell,1,0.5\nBP,3,0.7\nEni,4,0.6\nTOTAL:,8,0.6\n", [3]),
        ("firm,x,y\nShell,1,7\nBP,3,8\nEni,4,2\nTotal,900,900\n", [3]),
        ("id,x\n1,1\n2,3\n3,4\nTotal,2\n", [3]),
        ("firm;x;y\nShell;500;0,5\nBP;734;1\nEni;1;2\nSumme;1.235;\n", [3]),
        ("t,x\na,1\nb,2\nc,2\nSubtotal,5\nd,3\ne,4\nSubtotal,7\nGrand total,12\n", [3, 6, 7]),
        ("firm,x,y\nShell,1,7\nBP,3,8\nEni,4,2\nTotal,2,9\n", []),
        ("firm,x,y\nShell,1,7\nTotal,5,9\nBP,3,8\nEni,4,2\n", []),
        ("sex,x\nMale,1\nFemale,2\nTotal,3\nMale,4\nFemale,5\nTotal,9\n", []),
    ],
)
def test_a_total_is_known_by_its_numbers_wherever_a_batch_ends(text, totals):
    for batch in (1, 2, 3, 4, 100):
        flaws = [row[-2] for row in outcome([text], batch)[1]]
        assert [at for at, flaw in enumerate(flaws) if flaw] == totals
        assert all(flaws[at].startswith("the row is a total") for at in totals)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["003.1", "1.10", "12E3"], None),
        (["1.5", "2", "3.5"], None),
        (["1", "NA", "3"], None),
        (["1", "-0", "3"], None),
        (["0.0001", "1.5", "2.5"], None),
        (["0.10000000000000001", "1.5", "2.5"], None),
        (["1", "-200", ""], [1, -200, None]),
        (["0.30000000000000004", "-1.5", "2.0"], [0.1 + 0.2, -1.5, 2.0]),
    ],
)
def test_a_column_that_is_no_feature_is_typed_only_if_it_prints_as_it_was(cells, values):
    text = "x,other\n" + "".join(f"1.5,{cell}\n" for cell in cells)
    for batch in (1, 100):
        found = [row[1] for row in Text([text], batch, missing_values=("-200",)).table(["x"])]
        assert repr(found) == repr(values or cells)


def test_the_sample_of_integers_does_not_depend_on_their_order_or_cut():
    values = np.random.default_rng(0).integers(-5000, 5000, size=20_000) * 1.0
    whole, joined = Integers(), Integers()
    whole.add(values)
    for part in np.array_split(np.sort(values), 7):
        piece = Integers()
        for batch in np.array_split(part, 3):
            piece.add(batch)
        joined.merge(piece)
    assert (joined.values.tolist(), joined.times.tolist()) == (
        whole.values.tolist(),
        whole.times.tolist(),
    )
    assert whole.distinct_share == pytest.approx(len(set(values)) / len(values), rel=0.05)


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('x,t\n1, a \n2," b "\n3, "c" \n4\n5,  \n', [" a ", " b ", "c", None, "  "]),
        ('x, t\n1, a \n2, "b"\n3\n', ["a", "b", None]),
        ("1, a\n2, b\n", ["a", "b"]),
    ],
)
def test_text_keeps_its_spaces_unless_the_first_row_pads_its_separators(text, cells):
    for batch in (1, 2, 100):
        assert [row[1] for row in Text([text], batch).table([])] == cells


word = st.text("ab1,;|\t\"'#\\\n .é", min_size=1, max_size=7).filter(str.strip)
number = st.integers(-3, 3000) | st.floats(-1e6, 1e6).map(lambda value: round(value, 2))
table = st.lists(st.sampled_from([word, number]), min_size=1, max_size=3).flatmap(
    lambda kinds: st.permutations([number, *kinds]).flatmap(
        lambda order: st.lists(st.tuples(*order), min_size=1, max_size=8)
    )
)


@settings(max_examples=150)
@given(table, st.sampled_from(",;\t|"), st.sampled_from(["csv", "quoted", "pandas", "index"]))
def test_a_table_from_pandas_or_the_csv_module_comes_back_whole_or_is_refused(rows, sep, writer):
    names = list("wxyz")[: len(rows[0])]
    file = io.StringIO()
    if writer in ("csv", "quoted"):
        quoting = csv.QUOTE_MINIMAL if writer == "csv" else csv.QUOTE_NONNUMERIC
        csv.writer(file, delimiter=sep, quoting=quoting).writerows([names, *rows])
    else:
        frame = pd.DataFrame(rows, columns=names, dtype=object)
        frame.to_csv(file, sep=sep, index=writer == "index")
    try:
        found = Text([file.getvalue()], 3).table([])
    except InputError:
        return
    for at in range(len(names)):  # a column of nothing but numbers loses its padding
        if isinstance(rows[0][at], str) and not isinstance(found[0][at + (writer == "index")], str):
            rows = [(*row[:at], row[at].strip(), *row[at + 1 :]) for row in rows]
    expected = [[*map(str, row), "None"] for row in rows]
    assert [list(map(str, row[writer == "index" : -1])) for row in found] == expected
