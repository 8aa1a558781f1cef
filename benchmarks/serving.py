"""Loading, labelling and fitting with no Java, against scikit-learn.

python -m benchmarks.serving [--cpu] [loading] [labelling] [fitting]
"""

import argparse
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans as TheirKMeans
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kmeans_spark
from kmeans_spark import KMeans

K, WIDTH, TRAINED = 20, 10, 20_000
NUMBERS = [f"x{i}" for i in range(WIDTH)]
clock = time.perf_counter


def processor_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def least(function, repeats=3, calls=1):
    """Seconds a call, at best."""
    times = []
    for _ in range(repeats):
        start = clock()
        for _ in range(calls):
            function()
        times.append((clock() - start) / calls)
    return min(times)


def show(name, ours, theirs, remark=""):
    print(f"| {name} | {ours * 1e3:,.3f} | {theirs * 1e3:,.3f} | {theirs / ours:.2f}x | {remark} |")


def mixture(n, d, k, spread=3.0):
    random = np.random.default_rng(0)
    return random.normal(0, spread, (k, d))[random.integers(k, size=n)] + random.normal(size=(n, d))


def equals(rows, **options):
    """Our loaded model, and a pipeline with the same preparation and centres."""
    fitted = KMeans(k=K, scaling="standard", refine=False, **options).fit(rows)
    with tempfile.TemporaryDirectory() as folder:
        fitted.save(f"{folder}/model")
        ours = kmeans_spark.load(f"{folder}/model")
    steps = [StandardScaler()]
    if options:
        parts = [("n", SimpleImputer(), NUMBERS), ("c", OneHotEncoder(), ["plan", "region"])]
        steps.insert(0, ColumnTransformer(parts, sparse_threshold=0))
    theirs = make_pipeline(*steps, TheirKMeans(K, n_init=1, max_iter=1)).fit(rows)
    scaling = ours.fitted.space.scaling
    theirs[-2].mean_, theirs[-2].scale_ = scaling.shift, scaling.scale
    theirs[-1].cluster_centers_ = ours.fitted.centres
    return fitted, ours, theirs


def loading():
    """A new process with no Java on its path imports the package and opens a model."""
    fitted, _, theirs = equals(mixture(TRAINED, WIDTH, K))
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"}

    def process(script):
        command = [sys.executable, "-c", script]
        return least(lambda: subprocess.run(command, env=environment | {"PATH": ""}, check=True))

    with tempfile.TemporaryDirectory() as folder:
        fitted.save(f"{folder}/model")
        Path(folder, "theirs").write_bytes(pickle.dumps(theirs))
        scripts = (
            f"import kmeans_spark; model = kmeans_spark.load('{folder}/model')",
            f"import pickle, sklearn; model = pickle.load(open('{folder}/theirs', 'rb'))",
        )
        show("import and load", *map(process, scripts))
        first = f"; model.predict([[0.0] * {WIDTH}])"
        show("and the first predict", *(process(script + first) for script in scripts))


def labelling():
    rows, random = mixture(1_000_000, WIDTH, K), np.random.default_rng(1)
    frame = pd.DataFrame(rows, columns=NUMBERS).copy()  # by column, as a file is read
    raw = frame.assign(
        x0=frame.x0.mask(random.random(len(rows)) < 0.05),
        plan=random.choice(["free", "plus", "pro"], len(rows)),
        region=random.choice(list("NESW"), len(rows)),
    )
    options = {"featuresCols": NUMBERS, "categoricalCols": ["plan", "region"]}
    cases = [
        ("array", rows, {}),
        ("frame", frame, {}),
        ("frame around an array", pd.DataFrame(rows, columns=NUMBERS), {}),
        ("frame with categories and gaps", raw, options | {"handleInvalid": "impute"}),
    ]
    for name, data, given in cases:
        _, *models = equals(data[:TRAINED], **given)
        same = np.mean(models[0].predict(data) == models[1].predict(data))
        for size, part, calls in (("one row", data[:1], 100), ("a million rows", data, 1)):
            times = (least(lambda m=m, part=part: m.predict(part), 3, calls) for m in models)
            show(f"{name}, {size}", *times, f"{same:.4%} of ids agree")


def fitting():
    KMeans(k=8).fit(mixture(100_000, 4, 8))  # loads the kernels
    shapes = [(100_000, 2, 3, 6), (100_000, 10, 8, 3), (100_000, 20, 30, 1), (100_000, 64, 10, 3)]
    overlapping = [
        (100_000, 2, 3, 1),
        (100_000, 4, 5, 1),
        (100_000, 10, 8, 0.7),
        (100_000, 5, 4, 0),
    ]
    for n, d, k, spread in [*shapes, *overlapping, (1_000_000, 10, 10, 2)]:
        rows, start = mixture(n, d, k, spread), clock()
        ours, middle = KMeans(k=k).fit(rows).summary.trainingCost, clock()
        theirs = TheirKMeans(k, n_init=10, random_state=0).fit(rows).inertia_
        remark = f"our cost is {ours / theirs - 1:+.5%}"
        show(f"fit {n:,} x {d}, k={k}, spread {spread}", middle - start, clock() - middle, remark)


SECTIONS = {"loading": loading, "labelling": labelling, "fitting": fitting}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    arguments = parser.parse_args()
    clock = processor_time if arguments.cpu else clock
    print("| milliseconds | ours | scikit-learn | speed | |\n| --- | --- | --- | --- | --- |")
    for section in arguments.sections or SECTIONS:
        SECTIONS[section]()
