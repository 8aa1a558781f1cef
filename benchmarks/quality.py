"""How far a default fit ends above the best known cost, beside four peers.

python -m benchmarks.quality [--only SECTION,...]

It needs the public data sets: set KMEANS_DATA to their folder.
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from bkmeans import BKMeans
from pyspark.ml.clustering import KMeans as MLlibKMeans
from sklearn.cluster import KMeans as SklearnKMeans
from sklearn.metrics import pairwise_distances_argmin

from kmeans_spark import KMeans
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.data.training import Training

from .workloads import PUBLIC, as_vectors, print_header, print_row, public, session, true_cost

SEEDS = range(5)
spark = cache(session)


def fit(rows, **options):
    """A model from the in-memory engine, which gives the same result as Spark."""
    estimator, names = KMeans(**options), [str(j) for j in range(rows.shape[1])]
    return estimator.train(Training.of(MemoryRows.of(rows), estimator, names, estimator.earlier()))


def mllib(rows, k, seed):
    df = as_vectors(spark().createDataFrame(pd.DataFrame(rows).add_prefix("x"))).coalesce(2)
    return MLlibKMeans(k=k, seed=seed).fit(df).clusterCenters()


SIDES = {
    "ours": lambda rows, k, seed: fit(rows, k=k, seed=seed).clusterCenters(),
    "MLlib": mllib,
    "scikit-learn": lambda rows, k, seed: (
        SklearnKMeans(k, random_state=seed).fit(rows).cluster_centers_
    ),
    "`n_init=10`": lambda rows, k, seed: (
        SklearnKMeans(k, n_init=10, random_state=seed).fit(rows).cluster_centers_
    ),
    "breathing": lambda rows, k, seed: (
        BKMeans(n_clusters=k, random_state=seed).fit(rows).cluster_centers_
    ),
}


def enlarged(rows, best_cost, total=2_000_000):
    """Copies of the rows, jittered by a hundredth of the clusters' spread."""
    copies, jitter = -(-total // len(rows)), 0.01 * (best_cost / rows.size) ** 0.5
    many = np.tile(rows.astype(np.float32), (copies, 1))
    return many + np.float32(jitter) * np.random.default_rng(0).standard_normal(
        many.shape, np.float32
    )


def excess():
    """Per cent above the best known cost, median of 5 seeds."""
    print_header("data", "k", "ours, enlarged", *SIDES)
    table = []
    for problem in pd.read_csv(PUBLIC / "reference_costs.csv").itertuples():
        rows, k, best = public(problem.dataset), problem.k, problem.best_cost
        cases = [(SIDES["ours"], enlarged(rows, best)), *((side, rows) for side in SIDES.values())]
        costs = [[true_cost(rows, side(data, k, seed)) for seed in SEEDS] for side, data in cases]
        table.append(100 * (np.median(costs, axis=1) / best - 1))
        print_row(problem.dataset, k, *(f"{value:.2f}" for value in table[-1]))
    print_row("**mean**", "", *(f"**{value:.2f}**" for value in np.mean(table, axis=0)))


def true_clusters():
    """Seeds, of 10, with exactly one centre for each true cluster."""
    print_header("data", "ours", "scikit-learn")
    for name in ("s1", "s3", "a3", "unbalance", "birch1"):
        rows, truth = public(name), pd.read_csv(PUBLIC / "true_centres" / f"{name}.csv").to_numpy()

        def complete(centres, truth=truth):
            pairs = [(np.array(centres), truth), (truth, np.array(centres))]
            return all(len(set(pairwise_distances_argmin(*pair))) == len(truth) for pair in pairs)

        sides = (SIDES["ours"], SIDES["scikit-learn"])
        print_row(
            name, *(sum(complete(side(rows, len(truth), s)) for s in range(10)) for side in sides)
        )


def seeding():
    """k-means|| without the search on Spambase: final cost / 1e5, median of 11 seeds."""
    print_header("k", "ours", "Bahmani et al. (2012)")
    rows = public("spambase")
    for k, published in [(20, 234), (50, 66), (100, 24)]:
        costs = [fit(rows, k=k, refine=False, seed=s).summary.trainingCost for s in range(11)]
        print_row(k, f"{np.median(costs) / 1e5:.1f}", published)


def warm_start():
    """Rows that keep their id when 1% are replaced and the fit starts from the earlier model."""
    print_header("data", "k", "kept")
    for name, k in [("letter", 26), ("birch1", 100), ("spambase", 20), ("s3", 15)]:
        rows, random = public(name), np.random.default_rng(0)
        changed, count = rows.copy(), len(rows) // 100
        changed[random.choice(len(rows), count, replace=False)] = random.choice(rows, count)
        old = fit(rows, k=k)
        before, after = (
            pairwise_distances_argmin(rows, np.array(model.clusterCenters()))
            for model in (old, fit(changed, initialCenters=old))
        )
        print_row(name, k, f"{np.mean(before == after):.2%}")


SECTIONS = {"excess": excess, "clusters": true_clusters, "seeding": seeding, "warm": warm_start}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SECTIONS))
    for section in parser.parse_args().only.split(","):
        print("\n" + SECTIONS[section].__doc__)
        SECTIONS[section]()
