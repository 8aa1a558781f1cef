"""Programs that the tests submit to YARN: `driver.py NAME ARGUMENTS...` calls that function."""

import json
import os
import signal
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

import kmeans_spark
from kmeans_spark.pipeline.cli import main
from kmeans_spark.pipeline.output.checkpoints import Checkpoints

FIT = {"k": 7, "maxIter": 9, "tol": 0, "initMode": "random", "refine": False}


def _kill(pid, kind):
    assert kind.encode() in Path(f"/proc/{pid}/cmdline").read_bytes()
    os.kill(pid, signal.SIGKILL)


def _worker(_):
    daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
    return int(daemon.rpartition(")")[2].split()[1]), os.environ["HOME"], kmeans_spark.__file__


def eventful(rows, nodes, commands):
    """A fit that starts on one executor, gains another and loses one; and then some commands."""
    spark = SparkSession.builder.getOrCreate()
    context, holders = spark.sparkContext, []
    staged = f"node-*/local/usercache/*/appcache/{context.applicationId}/blockmgr-*/kmeans-*"

    def progress(record):
        holders.append(len(list(Path(nodes).glob(staged))))
        if record["iteration"] == 1:
            context._jsc.sc().requestExecutors(2)  # in all: Spark does not count the first request
            deadline = time.monotonic() + 300
            while context._jsc.sc().getExecutorMemoryStatus().size() < 3:
                assert time.monotonic() < deadline
                time.sleep(0.1)
        if record["iteration"] == 7:
            _kill(context.parallelize([0], 1).map(_worker).first()[0], "ExecutorBackend")

    model = kmeans_spark.KMeans(**FIT).watch(progress).fit(spark.read.parquet(rows))
    found = {
        "centres": [centre.tolist() for centre in model.clusterCenters()],
        "holders": holders,
        "worker": context.parallelize([0], 1).map(_worker).first(),
        "site": spark.conf.get("spark.site.own"),
        "statuses": [main(words) for words in json.loads(commands)],
    }
    Path("found.json").write_text(json.dumps(found))


def killed_once(*command):
    """The application's first driver dies after its first checkpoint."""
    save = Checkpoints.save

    def dying(*arguments):
        save(*arguments)
        _kill(os.getppid(), "ApplicationMaster")
        os._exit(1)

    if os.environ["CONTAINER_ID"].split("_")[-2] == "01":
        Checkpoints.save = dying
    sys.exit(main(command))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
