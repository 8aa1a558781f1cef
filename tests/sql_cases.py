"""Small models with tables that are hard to label alike in two engines."""

import datetime as dt
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kmeans_spark import BisectingKMeans, KMeans, LinkedKMeans
from kmeans_spark.model.dates import days
from kmeans_spark.model.kinds.centres import Means
from kmeans_spark.model.local.labelling import one
from kmeans_spark.model.predictor import Predictor
from kmeans_spark.model.scaling import Scaling
from kmeans_spark.model.space import Space
from tests.support import blobs, fit_in_memory

NAMES = ["a", "a${x}", 'say "hi"', "it's", "b`c.d", "_k0", "_kks0", "select", "größe {0}", "x\\y"]
BAD = [None, float("nan"), float("inf"), -1e150, 1e200]
LEVELS = ["O'Brien", 'a "b"', "back\\slash", "${env:HOME}", "é;--", "", "007", "1.1", "1.10"]
LEVELS += ["2.0", "-1.5", "100", "12345678901234567", "True", "2024-01-31"]
RESPELT = ["2", "2.00", "+2", "2.", "20e-1", "-15E-1", "1.5", "1e2", "1.100", "7", "TRUE", "false"]
RESPELT += ["12345678901234568", "1.2345678901234567E16", "2024-01-31 00:00:00", "1e999", "2\n"]
RESPELT += ["2024-01-31T00:00:00.000", "2024-01-31 00:00:01", "o'brien", " 2", "2.0\n", None]


def made(centres, numeric=(), levels=(), scaling=None, dates=None, **options):
    """A model with these centres. With no columns, it reads the array "features"."""
    categorical = [f"kind's {i}" for i in range(len(levels))]
    if numeric or levels:
        options |= {"featuresCols": list(numeric), "categoricalCols": categorical}
    centres = np.asarray(centres, float)
    width = centres.shape[1]
    names = [*numeric, *(f"x{j}" for j in range(len(numeric), width))]
    space = Space(names, np.linspace(0.1, 2, width), np.full(width, 0.5), scaling or Scaling())
    space = replace(space, levels=levels, dates=dates or {})
    return Predictor(Means(space, centres), KMeans(**{"handleInvalid": "skip"} | options).values())


def under(predictor, **options):
    return Predictor(predictor.fitted, {**predictor.options, **options})


def columns(rows, names, spoilt=True):
    cells = rows.astype(object)
    for i, value in enumerate(BAD * 2 * spoilt):
        cells[i, i % rows.shape[1]] = value
    return {name: pa.array(cells[:, j].tolist(), pa.float64()) for j, name in enumerate(names)}


def arrays(rows):
    width = rows.shape[1]
    odd = [None, [], [1.0] * (width + 1), [0.0] * width, [1e-200] * width]
    odd += [[value] + [1.0] * (width - 1) for value in BAD]
    return {"features": pa.array(odd + rows.tolist(), pa.list_(pa.float64()))}


def ties(width, k=4):
    """Each centre has the same values in another order, so only rounding parts them for a row
    whose values are all equal. The last centre repeats the first."""
    random = np.random.default_rng(width)
    values = random.normal(size=width)
    centres = [random.permutation(values) for _ in range(k - 1)]
    return np.array([*centres, centres[0]]), np.repeat(random.normal(size=(150, 1)), width, axis=1)


def _fitted(estimator):
    rows, _ = blobs(200, 3, 5, spread=2)
    return under(fit_in_memory(estimator, rows).predictor(), handleInvalid="skip"), arrays(rows)


def _categories():
    # Each level, and the row of zeros that an unseen value gives, has a centre of its own.
    centres = np.vstack([np.eye(len(LEVELS)), np.zeros(len(LEVELS))])
    return made(centres, levels=[LEVELS]), {"kind's 0": pa.array(LEVELS + RESPELT)}


def _mixed():
    random = np.random.default_rng(1)
    levels = [["1", "2"], ["false", "true"], ["2024-01-31"]]
    table = {
        "flag": pa.array([True, False, None, True] * 25),
        "single": pa.array(random.random(100), pa.float32()),
        "count": pa.array(random.integers(-3, 3, 100)),
        "kind's 0": pa.array([1.0, 2.0, 2.5, None, 1.0] * 20),
        "kind's 1": pa.array([True, False] * 50),
        "kind's 2": pa.array([dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 5)] * 50),
    }
    scaling = Scaling(random.random(8), 0.5 + random.random(8))
    return made(random.normal(size=(6, 8)), list(table)[:3], levels, scaling), table


def _dates():
    random = np.random.default_rng(2)
    micros = pa.array([None, *random.integers(-(10**14), 2 * 10**15, 99).tolist()])
    table = {
        "day": pa.array(random.integers(-1000, 20_000, 100), pa.int32()).cast(pa.date32()),
        "instant": micros.cast(pa.timestamp("us", "UTC")),
        "wall": micros[::-1].cast(pa.timestamp("us")),
    }
    kinds = dict(zip(table, ["date", "timestamp", "timestamp_ntz"], strict=True))
    # A row lies halfway between each pair of centres, where an hour would change its cluster.
    rows = np.column_stack([days(column)[1:6].to_numpy() for column in table.values()])
    centres = np.vstack([rows + 1e-3, rows - 1e-3])
    return made(centres, list(table), dates=kinds), table


def _tails():
    random = np.random.default_rng(3)
    knee, pivot = np.array([2.0, 0, 1e-7]), np.array([1.0, 0, 0])
    scaling = Scaling(np.ones(3), np.array([2.0, 9, 0.1]), knee=knee, pivot=pivot)
    rows = random.standard_cauchy((150, 3)) * 10
    return made(scaling.apply(rows[-9:]), NAMES[:3], scaling=scaling), columns(rows, NAMES[:3])


def _far():
    random = np.random.default_rng(4)
    rows = 1e15 + random.integers(-8, 8, (150, len(NAMES))) / 8
    return made(rows[-3:], NAMES), columns(rows, NAMES)


def _tied(width, **options):
    centres, rows = ties(width)
    if options.get("distanceMeasure") == "cosine":
        centres /= np.linalg.norm(centres[0])
    return made(centres, **options), arrays(rows)


def _right_angles():
    centres = np.array([[0.6, 0.8 + 1e-9, 0], [0.8, 0.6, 0], [0, 0, -1]])
    rows = np.array([[0, 0, 1.0], [0, 0, -2], [3, 1, 0], [-1, -1, 0]])
    return made(centres, distanceMeasure="cosine"), arrays(rows)


CASES = {
    "far from zero": _far,
    "categories": _categories,
    "mixed": _mixed,
    "dates": _dates,
    "long tails": _tails,
    "ties": lambda: _tied(19),
    "narrow ties": lambda: _tied(5),
    "manhattan ties": lambda: _tied(11, distanceMeasure="manhattan"),
    "cosine ties": lambda: _tied(11, distanceMeasure="cosine"),
    "right angles": _right_angles,
    "one centre": lambda: (made([[0.0]]), arrays(np.ones((1, 1)))),
    "chebyshev": lambda: _fitted(KMeans(k=4, distanceMeasure="chebyshev", refine=False)),
    "whitened": lambda: _fitted(KMeans(k=4, scaling="whiten", refine=False)),
    "bisecting": lambda: _fitted(BisectingKMeans(k=6, scaling="standard")),
    "linked": lambda: _fitted(LinkedKMeans(k=3, numCells=20)),
}
IMPUTED = ["mixed imputed", "narrow ties imputed"]


@cache
def case(name):
    """A model, and an Arrow table whose first column, "row", counts from 0."""
    if name in IMPUTED:
        predictor, table = case(name.removesuffix(" imputed"))
        return under(predictor, handleInvalid="impute"), table
    predictor, table = CASES[name]()
    return predictor, pa.table({"row": range(len(next(iter(table.values())))), **table})


def expected(predictor, table, key="prediction"):
    """From the kernels: as the UDF runs them for arrays, and as `predict` does for columns."""
    if vector := predictor.features.vector:
        return predictor.label(table[vector].combine_chunks(), [key]).field(key).to_pylist()
    return [one(predictor, row, key) for row in table.to_pylist()]


def in_spark(spark, table, folder):
    """Through Parquet, which keeps NaN apart from null in every release, and is really scanned."""
    folder.mkdir(exist_ok=True)
    pq.write_table(table, folder / "rows.parquet")
    return spark.read.parquet(str(folder))
