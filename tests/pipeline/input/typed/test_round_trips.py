"""Seeded properties: a table comes back whole, whoever wrote it and however it was cut."""

import json
import random
import zipfile
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

TEXTS = ["007", "1.10", "12E3", "", " a ", "NA", 'q"\n}{', "São", "${x}", None]
NAMES = ["a.b", "a b", "`c`", "${env:HOME}", "é", "_1", "value", "path"]
SHOPS = ["007", "7", "a b", "x/y", "50%", "1+1", "São", "12:30"]


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


def some_names(rng, count, format):
    stems = [name for name in NAMES if format != "orc" or "`" not in name]  # which is refused
    return [f"{rng.choice(stems)}{number}" for number in range(count)]


def by_x(reading, names):
    rows = zip(*map(reading.column, ["x", *names]), strict=True)
    return [row[1:] for row in sorted(rows, key=lambda row: row[0])]


@pytest.mark.parametrize("seed", seeds(1, 4))
def test_any_cut_into_files_and_folders_gives_the_same_rows(read, tmp_path, seed):
    rng, format = random.Random(seed), ["parquet", "orc", "json", "csv"][seed % 4]
    table = pd.DataFrame({"x": np.arange(30) + 0.5, "shop": rng.choices(SHOPS, k=30)})
    table["n"] = rng.choices(range(5), k=30)
    table["piece"] = rng.choices(range(2), k=30)
    for (shop, piece), rows in table.groupby(["shop", "piece"]):
        folder = tmp_path / rng.choice(["", "old", "a/b"])
        rows = rows[rng.sample(["x", "shop", "n"], 3)].reset_index(drop=True)
        if format == "csv" or rng.random() < 0.7:
            folder, rows = folder / f"shop={quote(shop, safe='')}", rows.drop(columns="shop")
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{SHOPS.index(shop)}-{piece}.{format}"
        if format == "json":
            rows.to_json(path, orient="records", **rng.choice([{}, {"lines": True}, {"indent": 1}]))
        else:
            getattr(rows, f"to_{format}")(path, index=False)
    reading = read(tmp_path, {"features": ("x", "n")})
    assert by_x(reading, ["shop", "n"]) == list(zip(table["shop"], table["n"], strict=True))
    assert reading.source.rows == 30


POOLS = {
    "string": TEXTS,
    "bigint": [0, -1, 2**53 + 1, -(2**63), None],
    "double": [0.1, -0.0, 1e-300, 1 / 3, 1e22, None],
    "boolean": [True, False, None],
    "array<bigint>": [[], [1, 2**60], None],
    "struct<a:string>": [("1",), None],
}
NOT_IN_JSON = {
    "date": [date(2024, 2, 29), date(1900, 1, 1), None],
    "timestamp_ntz": [datetime(2024, 1, 31, 12, 30, 0, 1), datetime(1969, 12, 31), None],
    "decimal(30,2)": [Decimal("1234567890123456789012.10"), None],
    "binary": [b"\x00\xff", None],
}


@pytest.mark.parametrize("seed", seeds(1, 6))
def test_any_table_that_spark_writes_comes_back_whole(spark, read, tmp_path, seed):
    rng, format = random.Random(seed), ["parquet", "orc", "json"][seed % 3]
    pools = POOLS if format == "json" else POOLS | NOT_IN_JSON
    names = some_names(rng, len(pools), format)
    shops = SHOPS if seed % 2 else SHOPS[:-2]
    rows = [(*map(rng.choice, pools.values()), rng.choice(shops)) for _ in range(24)]
    schema = ", ".join(f"c{number} {kind}" for number, kind in enumerate([*pools, "string"]))
    frame = spark.createDataFrame(
        [(n + 0.5, *row) for n, row in enumerate(rows)], f"x double, {schema}"
    )
    frame.toDF("x", *names, "shop").write.partitionBy("shop").save(str(tmp_path / "in"), format)
    assert by_x(read(tmp_path / "in", {"features": ("x",)}), [*names, "shop"]) == rows


@pytest.mark.parametrize("seed", seeds(3, 6))
def test_any_table_that_pandas_writes_comes_back_whole(read, tmp_path, seed):
    rng, format = random.Random(seed), ["parquet", "orc", "json"][seed % 3]
    dtypes = {"string": object, "bigint": "Int64", "double": float, "boolean": "boolean"}
    pools = [(POOLS[kind], dtype) for kind, dtype in dtypes.items()]
    pools.append(([None], object if format != "orc" else float))
    if format == "json":  # pandas writes at most 15 digits
        pools[2] = ([0.1, 2.0, 1e22, None], float)
    else:
        pools.append((NOT_IN_JSON["timestamp_ntz"], "datetime64[ns]"))
    if format == "parquet":
        pools += [([2**64 - 1, 0], "uint64"), (["b", "a", None], "category")]
    names = some_names(rng, len(pools), format)
    rows = [tuple(rng.choice(pool) for pool, _ in pools) for _ in range(12)]
    table = pd.DataFrame(rows, columns=names, dtype=object)
    table = table.astype({name: dtype for name, (_, dtype) in zip(names, pools, strict=True)})
    table["x"] = np.arange(12) + 0.5
    options = {"orient": "records"} if format == "json" else {}
    getattr(table, f"to_{format}")(tmp_path / f"a.{format}", **options)
    assert by_x(read(tmp_path / f"a.{format}", {"features": ("x",)}), names) == rows


def save_zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", table.to_csv(index=False))


SAVERS = {
    "a.xlsx": lambda table, path: table.to_excel(path, index=False),
    "a.npy": lambda table, path: np.save(path, table.to_numpy()),
    "a.zip": save_zip,
    "a.json": lambda table, path: path.write_text(json.dumps({"rows": table.to_dict("records")})),
    "12:30.parquet": lambda table, path: table.assign(at=pd.Timestamp(2024, 1, 1)).to_parquet(path),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAVERS)
def test_each_format_serves_every_command(command, blobs, tmp_path, name):
    SAVERS[name](blobs[["x", "y.z"]], tmp_path / name)
    trained = command("train", "--no-report", input=tmp_path / name, k=3)
    assert sorted(trained.assignments["prediction"].value_counts()) == [10, 20, 30]
    given = {"input": tmp_path / name, "model": trained.folder}
    predicted = command("predict", output=tmp_path / "again", **given)
    assert list(predicted.assignments["prediction"]) == list(trained.assignments["prediction"])
    assert command("evaluate", output=tmp_path / "scores", **given).summary["rows"] == 60


@pytest.mark.slow
def test_an_array_of_vectors_passes_through(spark, command, tmp_path):
    rows = [(n + 0.5, [Vectors.dense([n, 1]), Vectors.sparse(2, {1: 3})]) for n in range(4)]
    spark.createDataFrame(rows, ["x", "many"]).write.parquet(str(tmp_path / "in"))
    outcome = command("train", input=tmp_path / "in", k=2)
    assert outcome.status == 0, outcome.err
    written = spark.read.parquet(str(outcome.folder / "assignments")).select("x", "many").collect()
    assert sorted(map(tuple, written)) == rows
    refused = command("train", input=tmp_path / "in", k=2, features="many", output=tmp_path / "o2")
    assert "array<vector>" in refused.refusal
    assert "explode it" in refused.err
