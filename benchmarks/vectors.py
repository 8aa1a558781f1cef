"""Many centres on real vectors, beside the fastest single-machine libraries.

python -m benchmarks.vectors speed [--sets A,B] [--sides A,B] [--reuse] [--plot FILE]
python -m benchmarks.vectors recall|probes [--sets A,B]
python -m benchmarks.vectors huge [--rows N] [--k K] [--runtime local|cluster|connect]

Ours reads Parquet in a session with Spark's defaults, and each peer has the rows in memory. Every
time includes one exact labelling of all rows. With --reuse, a peer is measured only once.
"""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kmeans_spark import KMeans
from tests.cluster import servers

from .embeddings import SETS, load, unit
from .workloads import WORK, peak_memory, print_header, print_row, session, timed

spark = cache(partial(session, **{"spark.driver.memory": "1g"}))


def e_means(rows, k):
    from faiss.contrib.e_means import NumpyEmeans

    return NumpyEmeans(rows.shape[1], k).train(rows)[0]


def lloyd(rows, k):
    model = faiss.Kmeans(rows.shape[1], k, min_points_per_centroid=1)
    model.train(rows)
    return model.centroids


def graph(rows, k):
    from rabitqlib import QGKMeans

    model = QGKMeans(rows.shape[1], k, min_points_per_centroid=1)
    model.train(rows)
    return model.centroids


def super_k(rows, k, hierarchical):
    from superkmeans import SuperKMeans

    return SuperKMeans(k, rows.shape[1], hierarchical=hierarchical).train(rows)


PEERS = {
    "e-means": e_means,
    "faiss": lloyd,
    "qgkmeans": graph,
    "superkmeans": partial(super_k, hierarchical=False),
    "hierarchical": partial(super_k, hierarchical=True),
}
EFFORTS = ("low", "medium", "high")


def parquet(name, parts):
    """A folder with a file for each of the arrays that `parts()` gives, written on first use."""
    folder = WORK / f"vectors-{name}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for i, rows in enumerate(parts()):
            offsets = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
            table = pa.table({"features": pa.ListArray.from_arrays(offsets, rows.ravel())})
            pq.write_table(table, folder / f"{i:04}.parquet", use_dictionary=False)
        (folder / "_SUCCESS").touch()
    return str(folder)


def measured(function):
    """Seconds by the clock and of this process's CPU, and the result."""
    start = time.process_time()
    seconds, result = timed(function)
    return {"seconds": seconds, "cpu": time.process_time() - start}, result


def peer(side, name, rows, reuse):
    """Times and cost, and the centres."""
    path = WORK / f"vectors-{name}-{side}.npz"
    if not (reuse and path.exists()):

        def fit():
            centres = np.ascontiguousarray(PEERS[side](rows, SETS[name].k), np.float32)
            return centres, faiss.knn(rows, centres, 1)[1][:, 0]

        result, (centres, labels) = measured(fit)
        parts = zip(np.array_split(rows, 100), np.array_split(labels, 100), strict=True)
        result["cost"] = sum(np.square(x - centres[c], dtype=float).sum() for x, c in parts)
        np.savez(path, result=json.dumps(result), centres=centres)
    with np.load(path) as kept:
        return json.loads(kept["result"].item()), kept["centres"]


@cache
def warm_up():
    """A small fit loads the kernels, and starts the JVM."""
    path = parquet("warm", lambda: np.array_split(load("fashion")[0][:25_000], 2))
    KMeans(k=1000).fit(spark().read.parquet(path))


def ours(effort, name, rows):
    warm_up()
    path, estimator = (
        parquet(name, lambda: np.array_split(rows, 4)),
        KMeans(k=SETS[name].k, effort=effort),
    )
    result, model = measured(lambda: estimator.fit(spark().read.parquet(path)))
    return result | {"cost": model.summary.trainingCost}


def label(side):
    return side if side in PEERS else f"ours, {side}"


def speed(options):
    print_header("vectors", "k", "side", "seconds", "CPU seconds", "speed-up on e-means", "cost")
    results = {}
    for name in options.sets:
        rows, sides = load(name)[0], results.setdefault(name, {})
        for side in dict.fromkeys(["e-means", *options.sides]):
            if side in PEERS:
                sides[side] = own = peer(side, name, rows, options.reuse)[0]
            else:
                sides[side] = own = ours(side, name, rows)
            base = sides["e-means"]
            own["excess"] = 100 * (own["cost"] / base["cost"] - 1)
            times = (
                f"{own['seconds']:.1f}",
                f"{own['cpu']:.1f}",
                f"{base['seconds'] / own['seconds']:.1f}",
            )
            print_row(name, f"{SETS[name].k:,}", label(side), *times, f"{own['excess']:+.2f}%")
    if options.plot:
        plot(results, options.plot)


def plot(results, file):
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure, marks = Figure((3.5 * len(results), 4), layout="constrained"), {}
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    shapes = dict(zip([*PEERS, *EFFORTS], "osD^vvo^", strict=True))
    for axes, (name, sides) in zip(panels, results.items(), strict=True):
        for side, own in sides.items():
            colour = {"e-means": "tab:red"}.get(side, "tab:gray" if side in PEERS else "tab:blue")
            place = own["seconds"], own["excess"]
            marks[label(side)] = axes.scatter(*place, color=colour, marker=shapes[side])
        axes.set(title=name, xscale="log", xlabel="seconds")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    panels[0].set_ylabel("cost over e-means's, %")
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=4)
    figure.savefig(file, dpi=80)


def recall(options, shares=(0.005, 0.01, 0.02, 0.05)):
    """Of an IVF index's best 10 on held-out queries, by the share of the rows that it scans."""
    print_header("vectors", "centres", *(f"{share:.1%}" for share in shares))
    for name in options.sets:
        rows, queries = load(name)
        truth = faiss.knn(queries, rows, 10)[1]
        fitted = np.array(KMeans(k=SETS[name].k).fit(rows).clusterCenters(), np.float32)
        sides = {side: peer(side, name, rows, True)[1] for side in ("faiss", "e-means")}
        for side, centres in ({"ours": fitted} | sides).items():
            # A flat list is searched exactly, so a neighbour is found just when its list is probed.
            lists = faiss.knn(rows, centres, 1)[1][:, 0]
            probed = faiss.knn(queries, centres, len(centres) // 8)[1]
            scanned = np.bincount(lists, minlength=len(centres))[probed].mean(axis=0).cumsum()
            found = (lists[truth][:, :, None] == probed[:, None]).mean(axis=(0, 1)).cumsum()
            print_row(
                name, side, *(f"{x:.3f}" for x in np.interp(shares, scanned / len(rows), found))
            )


def probes(options, counts=(4, 8, 16)):
    """The share of labels that `numProbes` changes, and its speed-up in CPU time."""
    print_header("vectors", "k", *(f"numProbes={count}" for count in counts))
    for name in options.sets:
        rows = load(name)[0]
        model, rows, cells = KMeans(k=SETS[name].k).fit(rows), rows[:100_000], []
        model.setNumProbes(1).predict(rows[:1000])
        base, exact = measured(partial(model.setNumProbes(0).predict, rows))
        for count in counts:
            own, labels = measured(partial(model.setNumProbes(count).predict, rows))
            cells.append(f"{np.mean(labels != exact):.2%}, {base['cpu'] / own['cpu']:.1f}x")
        print_row(name, f"{SETS[name].k:,}", *cells)


def blends(count, size=25_000):
    """Unit rows of 768 values, each a token of xlm-roberta-base with half of another added."""
    table, random = load("xlmr")[0], np.random.default_rng(0)
    for first in range(0, count, size):
        left, right = random.integers(len(table), size=(2, min(size, count - first)))
        yield unit(table[left] + np.float32(0.5) * table[right])


def huge(options):
    """One fit under the default limits and memory settings, and some rows through `transform`."""
    path = parquet(f"blends-{options.rows}", partial(blends, options.rows))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.runtime == "connect":
            own = stack.enter_context(servers.connect(folder, {}))
        elif options.runtime == "cluster":
            url = stack.enter_context(servers.standalone(folder))
            settings = {"spark.executorEnv.PYTHONPATH": str(servers.ROOT)}
            own = stack.enter_context(servers.application(url, settings))
            servers.wait_until(lambda: servers.executors(own) == 2)
        else:
            own = spark()
        df, peaks = own.read.parquet(path), stack.enter_context(peak_memory())
        estimator = KMeans(k=options.k).watch(partial(print, flush=True))
        seconds, model = timed(lambda: estimator.fit(df))
        assert sum(model.summary.clusterSizes) == options.rows
        assert len(model.transform(df.limit(1000)).select("prediction").collect()) == 1000
        print_header("rows", "k", "runtime", "seconds", *(f"{kind}, MB" for kind in peaks))
        sizes = (f"{peak >> 20:,}" for peak in peaks.values())
        print_row(
            f"{options.rows:,}", f"{model.summary.k:,}", options.runtime, f"{seconds:.0f}", *sizes
        )


def names(allowed):
    def parse(text):
        if unknown := set(text.split(",")) - set(allowed):
            raise argparse.ArgumentTypeError(f"{min(unknown)} is none of {', '.join(allowed)}")
        return text.split(",")

    return parse


if __name__ == "__main__":
    sections = {section.__name__: section for section in (speed, recall, probes, huge)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("section", choices=sections)
    parser.add_argument("--sets", type=names(SETS), default="fashion,tokens,sentences")
    parser.add_argument("--sides", type=names([*PEERS, *EFFORTS]), default=[*PEERS, *EFFORTS])
    parser.add_argument("--reuse", action="store_true")
    parser.add_argument("--plot")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--k", type=int, default=100_000)
    parser.add_argument("--runtime", choices=("local", "cluster", "connect"), default="cluster")
    arguments = parser.parse_args()
    sections[arguments.section](arguments)
