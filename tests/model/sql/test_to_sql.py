import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from psycopg import sql

from kmeans_spark import KernelKMeans, KMeans
from kmeans_spark.errors import InputError
from kmeans_spark.model.sql import dialects, to_sql
from kmeans_spark.model.sql.formula import MAX_WIDTH
from tests import postgres
from tests.sql_cases import CASES, IMPUTED, LEVELS, RESPELT, case, expected, in_spark, made, ties
from tests.support import blobs, configured, fit_in_memory, squared_distances

ALL = [*CASES, *IMPUTED]
QUICK = ["far from zero", "categories", "dates", "narrow ties imputed"]
ZONE = "America/St_Johns"
POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "bigint",
    "bool": "boolean",
    "string": "text",
    "list<item: double>": "float8[]",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
}


def some_slow(quick):
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.slow) for name in ALL]


def query(expression):
    return f"SELECT {expression} FROM points ORDER BY points.row"


def in_duckdb(expression, table):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute(f"SET TimeZone = '{ZONE}'").register("points", table)
        return [row[0] for row in connection.execute(query(expression)).fetchall()]


@pytest.fixture(scope="module")
def in_postgres():
    def run(expression, table):
        columns = sql.SQL(", ").join(
            sql.Identifier(each.name) + sql.SQL(" " + POSTGRES_TYPES[str(each.type)])
            for each in table.schema
        )
        connection.execute(
            sql.SQL("DROP TABLE IF EXISTS points; CREATE TABLE points ({})").format(columns)
        )
        with connection.cursor().copy("COPY points FROM STDIN") as copy:
            for row in table.to_pylist():
                copy.write_row(list(row.values()))
        return [row[0] for row in connection.execute(query(expression))]

    with postgres.server() as connection:
        connection.execute(f"SET TIME ZONE '{ZONE}'")
        yield run


@pytest.mark.parametrize("name", ALL)
def test_duckdb_agrees_on_every_row(name):
    predictor, table = case(name)
    assert in_duckdb(to_sql(predictor, "duckdb"), table) == expected(predictor, table)


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
def test_postgresql_agrees_on_every_row(in_postgres, name):
    predictor, table = case(name)
    assert in_postgres(to_sql(predictor, "postgresql"), table) == expected(predictor, table)


@pytest.mark.parametrize("name", some_slow(QUICK))
def test_spark_agrees_on_every_row(spark, tmp_path, name):
    predictor, table = case(name)
    in_spark(spark, table, tmp_path).createOrReplaceTempView("points")
    with configured(spark, {"spark.sql.session.timeZone": ZONE, "spark.sql.ansi.enabled": "true"}):
        found = [row[0] for row in spark.sql(query(to_sql(predictor, "spark"))).collect()]
    assert found == expected(predictor, table)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
@pytest.mark.parametrize("name", some_slow(["far from zero", "dates", "right angles"]))
def test_the_other_dialects_parse_and_name_the_columns(name, dialect):
    predictor, _ = case(name)
    if dialect == "snowflake" and name in ("categories", "cosine ties"):  # Written out, they grow.
        with pytest.raises(InputError, match="too large"):
            to_sql(predictor, dialect)
        return
    tree = sqlglot.parse_one(to_sql(predictor, dialect), dialect)
    named = {each.name for each in tree.find_all(sqlglot.exp.Identifier) if each.quoted}
    names = predictor.features.columns  # No column of BigQuery's has a dot in its name.
    assert named == {
        part for n in names for part in (n.split(".") if dialect == "bigquery" else [n])
    }


def test_values_written_out_in_full_give_the_same_labels(monkeypatch):
    """Snowflake's form, in an engine that can be run."""
    for method in "let", "_nested":
        monkeypatch.setattr(dialects.DuckDB, method, getattr(dialects.Snowflake, method))
    for name in "narrow ties", "long tails", "right angles":
        predictor, table = case(name)
        assert "SELECT" not in (expression := to_sql(predictor, "duckdb"))
        assert in_duckdb(expression, table) == expected(predictor, table)


def test_the_cases_are_hard():
    centres, rows = ties(19)
    exact = expected(*case("ties"))[-len(rows) :]
    assert set(exact) == {0, 1, 2}
    assert exact != squared_distances(rows, centres).argmin(axis=1).tolist()
    found = dict(zip(LEVELS + RESPELT, expected(*case("categories")), strict=True))
    assert found["20e-1"] == found["2.0"] == LEVELS.index("2.0") and found[None] is None
    assert found["12345678901234568"] == found["1.100"] == found["7"] == len(LEVELS)


@pytest.mark.slow
@pytest.mark.parametrize(("measure", "power"), [("manhattan", 1), ("euclidean", 2)])
def test_the_widest_model_runs(spark, in_postgres, tmp_path, measure, power):
    rows, _ = blobs(20, MAX_WIDTH)
    predictor = made(rows[:3], distanceMeasure=measure)
    table = pa.table({"row": range(20), "features": rows.tolist()})
    labels = (np.abs(rows[:, None] - rows[:3]) ** power).sum(axis=2).argmin(axis=1).tolist()
    assert in_duckdb(to_sql(predictor, "duckdb"), table) == labels
    assert in_postgres(to_sql(predictor, "postgres"), table) == labels
    found = in_spark(spark, table, tmp_path).selectExpr(to_sql(predictor, "spark"))
    assert [row[0] for row in found.collect()] == labels


def test_refusals_give_the_reason(monkeypatch):
    kernel = fit_in_memory(KernelKMeans(k=2), blobs(30)[0]).predictor()
    small, many = made(np.ones((2, 2))), [str(i) for i in range(300)]
    for predictor, dialect, reason in [
        (kernel, "duckdb", "does not label a row by its distances"),
        (made(np.ones((2, 2)), distanceMeasure="kl"), "duckdb", "its distance is kl"),
        (made(np.ones((2, 401))), "duckdb", "too large, with 401 features"),
        (made(np.ones((101, 100))), "spark", "101 centres of 100 values"),
        (made(np.ones((2000, 2))), "postgres", "too large for SQL: .* intermediate values"),
        (made(np.ones((30, 300)), levels=[many]), "snowflake", "too large for SQL: .* characters"),
        (small, "duckbd", "not 'duckbd'.*duckdb"),
    ]:
        with pytest.raises(InputError, match=reason):
            to_sql(predictor, dialect)
    monkeypatch.setattr(dialects, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs sqlglot"):
        to_sql(small, "spark")


def test_a_fitted_model_labels_as_brute_force_does():
    rows, _ = blobs(300, 5, 6, spread=1)
    model = fit_in_memory(KMeans(k=6, scaling="standard", refine=False), rows)
    nearest = squared_distances(rows / rows.std(0), model.clusterCenters() / rows.std(0)).argmin(1)
    table = pa.table({"row": range(300), "features": rows.tolist()})
    assert in_duckdb(to_sql(model.predictor(), "duckdb"), table) == nearest.tolist()
