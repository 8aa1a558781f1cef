"""`groupCol` against `applyInPandas` with scikit-learn. Arguments, if any, name the cases."""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from kmeans_spark import KMeans

from ..workloads import WORK, print_header, print_row, session, timed

WIDTH = 8
COLUMNS = [f"x{j}" for j in range(WIDTH)]


@dataclass(frozen=True)
class Case:
    groups: int
    rows: int
    k: int
    first_share: float = 0.0  # of the rows, that are in one group


CASES = {
    "200": Case(200, 2_000_000, 8),
    "200-skewed": Case(200, 2_000_000, 8, 0.5),
    "50000": Case(50_000, 2_000_000, 4),
    "50000-skewed": Case(50_000, 2_000_000, 4, 0.5),
}
WARM_UP = Case(40, 400_000, 4, 0.5)


def generate(case):
    """Each group is unit Gaussians around 2k centres of its own. Rows come in random order."""
    random = np.random.default_rng(0)
    group = random.integers(case.groups, size=case.rows)
    group[random.random(case.rows) < case.first_share] = 0
    centres = random.normal(0, 2, (case.groups, 2 * case.k, WIDTH))
    rows = centres[group, random.integers(2 * case.k, size=case.rows)]
    table = pd.DataFrame(rows + random.standard_normal(rows.shape), columns=COLUMNS)
    return table.assign(shop=np.char.add("shop ", np.arange(case.groups).astype(str))[group])


def stored(name, case, files=4):
    folder = WORK / f"groups-{name}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        table = generate(case)
        for i, part in enumerate(np.array_split(np.arange(case.rows), files)):
            table.iloc[part].to_parquet(folder / f"{i}.parquet", index=False)
        (folder / "_SUCCESS").touch()
    return str(folder)


def ours(df, k):
    return KMeans(k=k, featuresCols=COLUMNS, groupCol="shop").fit(df)


def peer(df, k):
    """Each group's centres and cost, on the driver."""

    def fit(rows):
        from sklearn.cluster import KMeans

        model = KMeans(min(k, len(rows)), random_state=0).fit(rows[COLUMNS].to_numpy())
        return pd.DataFrame([(rows.shop.iloc[0], model.cluster_centers_.ravel(), model.inertia_)])

    schema = "shop string, centres array<double>, cost double"
    return df.groupBy("shop").applyInPandas(fit, schema).collect()


def measured_cost(model, df):
    labelled = model.copy().setDistanceCol("distance").transform(df)
    return labelled.agg(F.sum(F.col("distance") ** 2)).first()[0]


def run(names):
    spark = session()
    df = spark.read.parquet(stored("warm-up", WARM_UP))
    for fit in (ours, peer, ours, peer):
        fit(df, WARM_UP.k)
    measured_cost(ours(df.where("x0 < 1e9"), WARM_UP.k), df)
    times = ["applyInPandas", "ours", "ours, after a filter", "transform"]
    print_header("groups", "largest", "k", *times, "speed-up", "cost")
    for name in names:
        case, df = CASES[name], spark.read.parquet(stored(name, CASES[name]))
        repeats = 2 if case.groups < 1000 else 1
        theirs, found = timed(lambda: peer(df, case.k), repeats)  # noqa: B023
        bare, model = timed(lambda: ours(df, case.k), repeats)  # noqa: B023
        # With a filter, the rows must come through Spark, as they do on a cluster.
        filtered, _ = timed(lambda: ours(df.where("x0 < 1e9"), case.k), repeats)  # noqa: B023
        labelling, cost = timed(lambda: measured_cost(model, df))  # noqa: B023
        print_row(
            f"{case.groups:,}",
            f"{model.groups().rows.max():,} rows",
            case.k,
            *(f"{seconds:.1f} s" for seconds in (theirs, bare, filtered, labelling)),
            f"{theirs / bare:.1f}x, {theirs / filtered:.1f}x",
            f"{cost / sum(row.cost for row in found) - 1:+.1%}",
        )
    spark.stop()


if __name__ == "__main__":
    run(sys.argv[1:] or list(CASES))
