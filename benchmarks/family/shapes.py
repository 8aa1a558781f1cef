"""Shapes, sequences and streams beside their peers.

python -m benchmarks.family.shapes [PART...]

Our times include reading Parquet. A shape is enlarged by drawing its rows again, with Gaussian
noise of half the median distance between neighbours. Kernel costs are in feature space, and include
what the landmarks do not span. Sequences come from three random hidden Markov models, and hmmlearn
uses its faster `scaling` method, scored through its compiled routine. A stream has one file a
batch, and its cost is that of the final centres on all the rows.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial import KDTree
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import adjusted_rand_score

from kmeans_spark import KernelKMeans, LinkedKMeans, SequenceKMeans, StreamingKMeans
from kmeans_spark.algorithms.variants.hmm import HiddenMarkov
from kmeans_spark.rows import Block
from tests.sequences import coded, peer, planted, random_models

from .. import workloads
from ..workloads import print_header, print_row, timed


def enlarged(rows, labels, count):
    """Rows drawn again, with Gaussian noise of half the median distance between neighbours."""
    random = np.random.default_rng(0)
    noise = np.median(KDTree(rows).query(rows, 2)[0][:, 1]) / 2
    drawn = random.integers(len(rows), size=count)
    return rows[drawn] + random.normal(0, noise, (count, rows.shape[1])), labels[drawn]


def stored(spark, name, table, files=2):
    """A DataFrame over the table as Parquet files."""
    folder, size = workloads.WORK / f"shapes-{name}", -(-len(table) // files)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for i in range(files):
        pq.write_table(table.slice(i * size, size), folder / f"{i:04}.parquet")
    return spark.read.parquet(str(folder))


def agreement(model, df):
    found = model.transform(df).select("label", "prediction").toPandas()
    return f"{adjusted_rand_score(found.label, found.prediction):.3f}"


def shapes(spark):
    print_header("data", "rows", "kernel ARI", "fit, s", "linked ARI", "fit, s")
    for name in ("chainlink", "atom", "jain", "spiral"):
        labels = pd.read_parquet(workloads.PUBLIC / f"{name}.parquet").label.to_numpy()
        small = workloads.public(name), labels
        for rows, truth in (small, enlarged(*small, 10**6)):
            columns = {f"x{j}": rows[:, j] for j in range(rows.shape[1])}
            df, cells = stored(spark, name, pa.table(columns | {"label": truth})), []
            for kind in (KernelKMeans, LinkedKMeans):
                estimator = kind(k=len(set(labels)), featuresCols=list(columns))
                if name == "chainlink" and len(rows) == len(labels):
                    estimator.fit(df)  # start the workers
                seconds, model = timed(lambda e=estimator, df=df: e.fit(df))
                cells += [agreement(model, df), f"{seconds:.1f}"]
            print_row(name, f"{len(rows):,}", *cells)


def nystrom(spark, count=500_000):
    """The plain form, beside scikit-learn's Nystroem and KMeans with the same kernel."""
    rows = workloads.generate("tall", count)
    df = spark.read.parquet(workloads.parquet("tall", rows=count))
    estimator = KernelKMeans(k=20, normalized=False)
    estimator.fit(df.limit(2000))
    ours, model = timed(lambda: estimator.fit(df))
    features = Nystroem(gamma=0.5 / model.getBandwidth() ** 2, n_components=500, random_state=0)

    def fit():
        points = features.fit_transform(rows)
        return KMeans(20, random_state=0).fit(points).inertia_, points

    theirs, (inertia, points) = timed(fit)
    cost = inertia + count - np.einsum("ij,ij->", points, points, dtype=np.float64)
    print_header("rows", "ours, s", "scikit-learn, s", "speed-up", "cost, ours / theirs")
    ratio = model.summary.trainingCost / cost
    print_row(f"{count:,}", f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}", f"{ratio:.4f}")


def sequences(spark):
    print_header(
        *(
            "sequences",
            "length",
            "states",
            "symbols",
            "ARI",
            "fit, s",
            "largest log-likelihood gap",
        ),
        *("iteration, ms", "on one core", "hmmlearn's", "speed-up", "one core against one model"),
    )
    for count, length, states, symbols in (
        (20_000, 200, 4, 8),
        (60, 50_000, 4, 8),
        (10_000, 200, 16, 100),
    ):
        drawn, truth = planted(
            random_models(3, states, symbols, 0), count, length // 2, length * 3 // 2
        )
        offsets = np.cumsum([0, *map(len, drawn)], dtype=np.int32)
        column = pa.ListArray.from_arrays(offsets, np.concatenate(drawn).astype(np.int32))
        df = stored(spark, "sequences", pa.table({"features": column, "label": truth}))
        estimator, stamps = SequenceKMeans(k=3, numStates=states), []
        estimator.fit(df.limit(6))
        seconds, model = timed(lambda e=estimator, df=df: e.fit(df))
        # Iterations on the executors, timed between the reports of a fit that does not stop.
        spark.conf.set("spark.kmeans.driverBytes", 0)
        steady = estimator.copy().setParams(tol=0, maxIter=6, nInit=1)
        steady.watch(lambda _, s=stamps: s.append(time.perf_counter())).fit(df)
        spark.conf.unset("spark.kmeans.driverBytes")
        ours = np.median(np.diff(stamps))
        family, block = HiddenMarkov(states, symbols), Block.of(coded(drawn))
        alone = timed(lambda f=family, b=block, m=model: f.gather(b, m.fitted.centres, {}), 2)[0]
        scoring, refitting, table = _hmmlearn_iteration(family.parts(model.fitted.centres), drawn)
        gap = np.abs(
            np.concatenate(list(family.tables(block.rows, model.fitted.centres))) / table - 1
        )
        theirs = scoring + refitting
        print_row(
            *(f"{count:,}", f"{length:,}", states, symbols, agreement(model, df), f"{seconds:.1f}"),
            *(f"{gap.max():.0e}", *(f"{1000 * each:,.0f}" for each in (ours, alone, theirs))),
            *(f"{theirs / ours:.1f}", f"{refitting / alone:.1f}"),
        )


def _hmmlearn_iteration(parts, drawn):
    """Seconds to score and to refit, and the scores. Scoring skips hmmlearn's slow input checks."""
    from hmmlearn._hmmc import forward_scaling

    def score(start, transitions, emissions):
        return [forward_scaling(start, transitions, emissions.T[each])[0] for each in drawn]

    models = [[part.copy() for part in each] for each in zip(*parts, strict=True)]
    scoring, table = timed(lambda: np.array([score(*each) for each in models]).T)
    refitting = 0.0
    for c, each in enumerate(models):
        mine = [drawn[i] for i in np.flatnonzero(table.argmax(axis=1) == c)]
        joined, lengths = np.concatenate(mine)[:, None], [len(one) for one in mine]
        model = peer(*each, n_iter=1, implementation="scaling")
        refitting += timed(lambda m=model, x=joined, n=lengths: m.fit(x, n))[0]
    return scoring, refitting, table


def stream(spark):
    rows, k = workloads.generate("mid"), workloads.WORKLOADS["mid"].k
    print_header("rows a batch", "cost, ours / scikit-learn's", "ours, s", "scikit-learn, s")
    for count in (10, 100):
        files = sorted(Path(workloads.parquet("mid", files=count)).glob("*.parquet"))
        reader = spark.read.schema("features array<float>")
        StreamingKMeans(k=k).fit(reader.parquet(str(files[0])))
        ours, theirs = StreamingKMeans(k=k), MiniBatchKMeans(k, random_state=0)
        mine = sum(
            timed(lambda f=f, e=ours, r=reader: e.update(r.parquet(str(f))))[0] for f in files
        )
        other = sum(
            timed(lambda f=f, e=theirs: e.partial_fit(workloads.read_matrix(f)))[0] for f in files
        )
        cost = workloads.true_cost(rows, ours.latestModel().clusterCenters())
        ratio = cost / workloads.true_cost(rows, theirs.cluster_centers_)
        print_row(f"{len(rows) // count:,}", f"{ratio:.4f}", f"{mine:.1f}", f"{other:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shapes, nystrom, sequences, stream)}
    session = workloads.session()
    for name in sys.argv[1:] or parts:
        parts[name](session)
    session.stop()
