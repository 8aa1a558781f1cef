"""The parent of a local command's Python workers, which does their imports once for all of them.

Spark's own daemon forks first, so each worker spends a second on its imports and on starting numba.
"""

import gc
import importlib
import os
import sys

from kmeans_spark.pipeline.session.tuning import DRIVER_PATH

_PRELOADED = (
    "pandas",
    "pyspark.worker",
    "kmeans_spark.ml.estimators.kmeans",
    "kmeans_spark.pipeline.input.opening",
)

if __name__ == "__main__":
    # Import what the driver does. Spark puts first a zip of PySpark, which has no bytecode.
    sys.path[:0] = os.environ[DRIVER_PATH].split(os.pathsep)
    gc.disable()
    for module in _PRELOADED:
        importlib.import_module(module)

    from pyspark.daemon import manager

    from kmeans_spark.pipeline.session.start import load_kernels

    load_kernels()
    gc.freeze()
    gc.enable()
    manager()
