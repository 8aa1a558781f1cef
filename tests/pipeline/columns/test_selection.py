import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.columns.selection import cautions, choose
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings
from kmeans_spark.pipeline.input.source import Field, Source
from kmeans_spark.pipeline.input.survey import Tally

RANDOM = np.random.default_rng(0)
ROWS = 400
MEASURED = RANDOM.normal(size=ROWS).round(3)


class Columns(Source):
    """Columns of text cells, surveyed without Spark."""

    def __init__(self, columns):
        super().__init__(InputSettings(), None, False)
        self.rows, self.description = ROWS, {"header": True}
        for name, values in pd.DataFrame(columns).items():
            tally = Tally()
            tally.add_text(pa.array([str(value) for value in values]), ())
            self.fields.append(Field.of_text(name, tally, tally.numbers["."]))

    def _table(self, numbers, labels):
        raise NotImplementedError


def chosen(columns, **settings):
    return choose(Columns(columns), FeatureSettings(**settings), None)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("CustomerID", RANDOM.integers(50, size=ROWS), "by its name"),
        ("userid", RANDOM.integers(50, size=ROWS), "by its name"),
        ("Order No.", RANDOM.integers(50, size=ROWS), "by its name"),
        ("Unnamed: 0", RANDOM.integers(50, size=ROWS), "by its name"),
        ("n", np.arange(ROWS) + 1, "a row counter"),
        ("member", RANDOM.permutation(3 * ROWS)[:ROWS], "distinct integers"),
        ("account", RANDOM.integers(10**7, 10**8, size=ROWS), "distinct integers"),
        ("branch", [f"{n % 30:03d}" for n in range(ROWS)], "leading zeros"),
        ("notes", ["5"] * 100 + ["NA"] * 300, "mostly empty"),
        ("ticket", ["5"] * 300 + ["A/5"] * 100, "25% of it is not numbers, such as 'A/5'"),
        ("cod_town", RANDOM.integers(110, 130, size=ROWS) * 10**4, "by its name"),
        ("region_code", RANDOM.integers(50, size=ROWS), "by its name"),
        ("key", RANDOM.permutation(ROWS), "by its name"),
        ("Cluster", RANDOM.integers(5, size=ROWS), "earlier clustering"),
        ("order_date", RANDOM.integers(45_000, 45_300, size=ROWS), "a date"),
    ],
)
def test_a_column_that_is_no_measurement_is_left_out_with_its_reason(name, values, reason):
    features = chosen({name: values, "x": MEASURED})
    assert features.numeric == ["x"]
    assert reason in features.left_out[name]
    assert chosen({name: values, "x": MEASURED}, features=(name, "x")).numeric == [name, "x"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Fresh", RANDOM.exponential(12_000, ROWS).astype(int)),
        ("paid", RANDOM.integers(50, size=ROWS)),
        ("acid", RANDOM.integers(50, size=ROWS)),
        ("NO", RANDOM.integers(50, size=ROWS)),
        ("index", MEASURED),
        ("key", RANDOM.integers(12, size=ROWS)),
        ("COD", RANDOM.integers(100, 900, size=ROWS)),
        ("lines_of_code", RANDOM.integers(900, size=ROWS)),
        ("has_phone", RANDOM.integers(2, size=ROWS)),
        ("distance", MEASURED),
        ("income", ["about 5", *MEASURED[1:]]),
    ],
)
def test_a_measurement_is_kept_however_distinct_and_whatever_its_name(name, values):
    assert chosen({name: values, "x": MEASURED}).numeric == [name, "x"]


def test_an_earlier_result_is_left_out_but_a_measured_distance_is_not():
    added = {"prediction": RANDOM.integers(3, size=ROWS) * 1.0, "distance": abs(MEASURED)}
    assert chosen({"input_distance": MEASURED, **added}).numeric == ["input_distance"]


def test_long_ids_with_a_few_repeats_are_left_out_of_a_file_with_no_header():
    ids = RANDOM.integers(10**6, 1_400_000, size=ROWS)
    ids[:30], ids[-3:] = ids[30:60], [61_634, 760_239, 13_454_352]
    source = Columns({"_c0": ids, "_c1": MEASURED})
    source.description["header"] = False
    assert choose(source, FeatureSettings(), None).numeric == ["_c1"]
    source = Columns({"_c0": ids, "_c1": ids[::-1]})  # a map's coordinates
    source.description["header"] = False
    assert choose(source, FeatureSettings(), None).numeric == ["_c0", "_c1"]


def test_vectors_beside_numbers_need_a_choice_and_an_index_is_no_feature():
    source = Columns({"stars": RANDOM.integers(5, size=ROWS)})
    source.fields += [Field("embedding", "vector"), Field("customer", "number", is_index=True)]
    with pytest.raises(InputError, match="--features embedding or --exclude embedding"):
        choose(source, FeatureSettings(), None)
    assert choose(source, FeatureSettings(exclude=("embedding",)), None).columns == ["stars"]
    assert choose(source, FeatureSettings(exclude=("stars",)), None).vector == "embedding"


def test_roles_are_given_by_name_in_any_case():
    columns = {"A": MEASURED, "B": MEASURED, "C": MEASURED, "D": "red"}
    features = chosen(columns, exclude=("a",), id="b ", categorical=("d",))
    assert (features.numeric, features.categorical, features.id) == (["C"], ["D"], "B")


def test_numbers_that_look_like_a_spreadsheets_dates_get_a_caution():
    source = Columns({"x": MEASURED, "joined": RANDOM.integers(45_000, 45_300, size=ROWS)})
    (caution,) = cautions(source, choose(source, FeatureSettings(), None))
    assert caution.startswith("joined may hold dates")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ("incom",)}, "did you mean income"),
        ({"features": ("income", "city")}, "'Oslo'; use it with --categorical"),
        ({"features": ("income",), "id": "income"}, "both a feature and the identifier"),
        ({"exclude": ("income",)}, r"no numeric column .*city \(text\)"),
    ],
)
def test_a_bad_choice_of_columns_names_the_remedy(settings, message):
    with pytest.raises(InputError, match=message):
        chosen({"income": MEASURED, "city": "Oslo"}, **settings)
