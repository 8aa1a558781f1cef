import os

import pandas as pd
import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.input.files.lakes import live_rows
from kmeans_spark.pipeline.input.files.listing import Listing

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "orc": lambda table, path: table.to_orc(path),
    "json": lambda table, path: table.to_json(path, orient="records", lines=True),
    "libsvm": lambda table, path: path.write_text(f"{table.x[0]} 1:1\n"),
}


@pytest.fixture
def tree(tmp_path):
    """Write one file for each name, with x counting from 0.5, and return their folder."""

    def write(*names, **columns):
        for number, name in enumerate(names):
            path = tmp_path / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            WRITERS[name.rpartition(".")[2]](pd.DataFrame({"x": [number + 0.5], **columns}), path)
        return tmp_path / "in"

    return write


def values(reading, *names):
    x = "label" if "label" in reading.names else "x"
    return sorted(zip(*map(reading.column, [x, *names]), strict=True))


@pytest.mark.parametrize("format", WRITERS)
def test_files_are_read_whatever_their_folders_keys(read, tree, format):
    folders = ["day=1/", "", "region=a+b%2Fc 5%/", "old/DAY=02/region=S%C3%A3o/more/"]
    reading = read(tree(*(f"{folder}a.{format}" for folder in folders)))
    day = next(name for name in reading.names if name.lower() == "day")
    assert values(reading, day, "region") == [
        (0.5, "1", None),
        (1.5, None, None),
        (2.5, None, "a+b/c 5%"),
        (3.5, "02", "São"),
    ]
    assert reading.source.rows == 4


@pytest.mark.parametrize("format", ["parquet", pytest.param("json", marks=pytest.mark.slow)])
def test_folder_values_are_typed_only_if_nothing_is_lost(read, tree, format):
    folder = tree(*(f"store={s}/n={n}/a.{format}" for s, n in [("007", 9), ("07", 10), ("7", 2)]))
    reading = read(folder, where="n > 5 and store = 7")
    assert values(reading, "store", "n") == [(0.5, "007", 9), (1.5, "07", 10)]
    assert (reading.source.rows, reading.features.numeric) == (2, ["x"])


def test_where_on_a_folder_column_leaves_the_other_folders_unread(spark, read, tree):
    folder = tree("day=2024-01-30/a.parquet", "day=2024-01-31/a.parquet")
    reading = read(folder, where="day >= date'2024-01-31'")
    assert [(x, str(day)) for x, day in values(reading, "day")] == [(1.5, "2024-01-31")]
    rows = reading.source.table((), ()).frame
    (folder / "day=2024-01-30/a.parquet").unlink()
    assert len(rows.select("x").collect()) == 1


def test_a_late_file_may_hold_the_folders_column_itself(read, tree):
    tree("day=1/a.parquet", _metadata=["as Spark names its own hidden column"])
    assert values(read(tree("late.parquet", day=[2])), "day") == [(0.5, 1), (0.5, 2)]


def test_ascending_ids_are_left_out_however_the_table_is_cut(read, tmp_path):
    for n in range(12):  # Spark reads the largest file first
        table = {"member": [977 * row + 9 for row in range(3 * n, 3 * n + 3)], "x": 0.5}
        pd.DataFrame(table).assign(padding="z" * 50 * n).to_parquet(tmp_path / f"{n:02}.parquet")
    assert read(tmp_path).features.numeric == ["x"]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_names_may_hold_colons_and_variables(read, tree, format):
    folder = tree(f"k${{x}}=12:30/export [1] 2024-01-31T12:30:00.{format}", **{"${env:HOME}": [3]})
    reading = read(folder / f"*/*.{format}")
    assert values(reading, "${env:HOME}", "k${x}") == [(0.5, 3, "12:30")]


def test_a_wildcard_matches_no_work_in_progress(spark, tree):
    folder = tree("a.csv", "b/b.csv", "_temporary/0/c.csv", ".spark-staging-1/d.csv", "_old/e.csv")

    def names(pattern):
        return [os.path.basename(file) for file in Listing(spark, f"{folder}/{pattern}").files]

    assert names("*") == names("") == ["a.csv", "b.csv"]
    assert names("*/*") == ["b.csv"]
    assert names("_o*") == ["e.csv"]
    arrived = [f"file:{folder}/a.csv", f"file:{folder}/_temporary/0/c.csv"]
    assert Listing(spark, f"{folder}/*", arrived).files == arrived[:1]


@pytest.mark.parametrize("pattern", ["", "*", "*/*.csv", "sub/{a,gone}.csv", "sub/gone.csv"])
def test_a_dangling_link_is_an_error(spark, tree, pattern):
    folder = tree("sub/a.csv")
    (folder / "sub/gone.csv").symlink_to(folder / "nowhere")
    with pytest.raises(InputError, match=r"gone\.csv is a link to .*nowhere"):
        Listing(spark, f"{folder}/{pattern}")
    assert len(Listing(spark, f"{folder}/sub/{{a,b}}.csv").files) == 1


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/0.json", "is a Delta table.*Give --input {root},"),
        (".hoodie/hoodie.properties", "is a Hudi table.*Give --input {root},"),
        ("metadata/v1.metadata.json", "is an Iceberg table.*--table"),
    ],
)
def test_the_files_of_a_lake_table_are_refused_by_any_path(spark, tree, save, marker, message):
    root = tree("t/data/day=d1/a.parquet") / "t"
    save("{}", f"in/t/{marker}")
    for path in (
        "..",
        "",
        "data/day=d1",
        "data/day=*",
        "data/*/*.parquet",
        "data/day=d1/a.parquet",
    ):
        with pytest.raises(InputError, match=message.format(root=root)):
            Listing(spark, f"{root}/{path}")


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/0.json", "spark.jars.packages .* io.delta:delta-spark, with .*DeltaCatalog"),
        (".hoodie/hoodie.properties", "spark.jars.packages .* org.apache.hudi"),
        ("metadata/version-hint.text", "spark.jars.packages .* org.apache.iceberg"),
        ("metadata/00001-a.metadata.json", "only its catalogue knows; read it with --table"),
    ],
)
def test_a_lake_table_without_its_jars_names_the_package(spark, save, tmp_path, marker, message):
    save("{}", "t/metadata/v1.metadata.json")
    save("{}", f"t/{marker}")
    with pytest.raises(InputError, match=message):
        live_rows(spark, Location(spark, str(tmp_path / "t")))


def test_a_file_that_arrives_after_the_listing_is_not_read(spark, tree):
    files = Listing(spark, str(tree("a.csv")))
    tree("a.csv", "b.csv")
    assert files.lines("utf-8").count() == 2


def test_a_listed_file_that_spark_would_pass_over_is_an_error(spark, tree):
    folder = tree("a.csv", "_b.csv")
    files = Listing(spark, str(folder))
    files.files.append(f"file:{folder}/_b.csv")
    with pytest.raises(InputError, match=r"would not read .*_b\.csv"):
        files.lines("utf-8")
