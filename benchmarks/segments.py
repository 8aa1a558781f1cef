"""Segments of raw tables, in memory: `python -m benchmarks.segments raw|labelled|warm`."""

import argparse
import json

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from kmeans_spark import KMeans, choose_k

from .workloads import PUBLIC, ROOT, print_header, print_row

RFM = ["recency", "orders", "spend"]
WILD = {
    "credit cards": ("CC GENERAL.csv", ","),
    "marketing": ("marketing_campaign.csv", "\t"),
    "mall": ("Mall_Customers.csv", ","),
    "wholesale": ("Wholesale customers data.csv", ","),
}
SCALINGS = ("none", "standard", "auto")


def raw_table(name, folder=PUBLIC):
    """The complete rows of the columns that `train` takes."""
    if name not in WILD:
        return pd.read_csv(folder / f"{name}.csv")[RFM]
    file, separator = WILD[name]
    columns = json.loads((folder / "wild" / "expected.json").read_text())[file]["features"]
    table = pd.read_csv(folder / "wild" / file, sep=separator, encoding="latin-1")
    return table.rename(columns=str.strip)[columns].apply(pd.to_numeric, errors="coerce").dropna()


def labelled_table(name, folder=PUBLIC):
    """The features, and each row's class."""
    if load := getattr(datasets, f"load_{name}", None):
        return load(return_X_y=True, as_frame=True)
    if name == "penguins":
        table = pd.read_csv(ROOT / "examples" / "penguins.csv").dropna()
        return table.filter(regex="_mm|_g"), table.species
    if name == "seeds":
        table = pd.read_csv(folder / "wild" / "seeds_dataset.txt", sep=r"\s+", header=None)
        return table.iloc[:, :7].add_prefix("_c"), table[7]
    table = pd.read_parquet(folder / f"{name}.parquet")
    return table.drop(columns=["label", *["x57"] * (name == "spambase")]), table.label


def segments(table, **options):
    """The model that `train` keeps when it is given no k, and any practical split."""
    choice = choose_k(KMeans(scaling="auto", **options), table)
    return choice.models[(choice.split or choice).k], choice.split


def agreement_of_halves(table, k, seed):
    """Each half is prepared and clustered on its own."""
    order = np.random.default_rng(seed).permutation(len(table))
    models = [KMeans(k=k, scaling="auto").fit(table.iloc[order[half::2]]) for half in (0, 1)]
    return adjusted_rand_score(*(model.predict(table) for model in models))


def agreement_with_classes(table, classes, scaling):
    model = KMeans(k=classes.nunique(), scaling=scaling).fit(table)
    return adjusted_rand_score(classes, model.predict(table))


def ids_kept(earlier, table):
    """The share of the rows to which a warm start gives the id that the earlier model does."""
    later = KMeans(initialCenters=earlier).fit(table)
    return np.mean(later.predict(table) == earlier.predict(table))


def raw():
    print_header("table", "k", "smallest", "called stable", "ARI of halves: median", "least")
    for name in ("rfm_oct", *WILD):
        model, split = segments(table := raw_table(name))
        found = [agreement_of_halves(table, model.numClusters, seed) for seed in range(10)]
        smallest = f"{min(model.summary.clusterSizes) / len(table):.0%}"
        said = "yes" if not split or split.stable else "no"
        print_row(
            name, model.numClusters, smallest, said, f"{np.median(found):.2f}", f"{min(found):.2f}"
        )


def labelled():
    print_header("table", *SCALINGS)
    names = ("iris", "wine", "breast_cancer", "digits", "penguins", "seeds", "spambase", "letter")
    found = []
    for name in (*names, "mnist_5k"):
        table, classes = labelled_table(name)
        found.append([agreement_with_classes(table, classes, scaling) for scaling in SCALINGS])
        print_row(name, *(f"{value:.2f}" for value in found[-1]))
    print_row("mean", *(f"{value:.2f}" for value in np.mean(found, axis=0)))


def warm():
    october, november = raw_table("rfm_oct"), raw_table("rfm_nov")
    print_header("trim", "k chosen", "ids kept", *(f"at k={k}" for k in (4, 5, 6)))
    for trim in (0.0, 0.01, 0.05):
        models = [segments(october, trim=trim)[0]]
        models += [KMeans(k=k, scaling="auto", trim=trim).fit(october) for k in (4, 5, 6)]
        kept = [f"{ids_kept(model, november):.1%}" for model in models]
        print_row(trim, models[0].numClusters, *kept)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (raw, labelled, warm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
