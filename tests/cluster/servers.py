"""A standalone cluster and a Spark Connect server from the installed PySpark, on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

ROOT = Path(__file__).parents[2]
BIN = Path(_find_spark_home()) / "bin"
LOOPBACK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def properties(name):
    """A file of conf/, as a dict."""
    lines = (ROOT / "conf" / f"{name}.conf").read_text().splitlines()
    return dict(line.split(None, 1) for line in lines if line.strip() and line[0] != "#")


def flags(settings):
    return [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]


def environment(**more):
    ours = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(BIN.parent)}
    return os.environ | ours | {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": ""} | more


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not come true")
        time.sleep(0.05)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def _running(command, log, **env):
    """Start a process, and give a function that waits for a text in its log."""

    def wait_for(text):
        wait_until(lambda: text in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=log.parent, env=environment(**env), stdout=output, stderr=output
        )
    try:
        yield wait_for
    finally:
        process.terminate()
        process.wait(120)


@contextmanager
def standalone(folder):
    """A master and two workers of one core each, whose files are in `folder`. Gives the URL."""
    port = _free_port()
    url = f"spark://127.0.0.1:{port}"
    options = (
        "-Dspark.master.rest.enabled=false -Dspark.deploy.maxExecutorRetries=-1 "
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    )

    def start(kind, name, host, *arguments):
        main = f"org.apache.spark.deploy.{kind.lower()}.{kind}"
        command = [BIN / "spark-class", main, "--host", host, "--webui-port", "0", *arguments]
        env = {"SPARK_LOCAL_HOSTNAME": host, "SPARK_LOCAL_DIRS": str(folder / f"scratch-{name}")}
        log = folder / f"{name}.log"
        return stack.enter_context(_running(command, log, SPARK_DAEMON_JAVA_OPTS=options, **env))

    with ExitStack() as stack:
        start("Master", "master", "127.0.0.1", "--port", str(port))("New state: ALIVE")
        # Two names for this machine, since Spark speculates only on another host.
        workers = [
            start("Worker", host, host, "-c", "1", "-m", "8g", "-d", folder / f"work-{host}", url)
            for host in ("127.0.0.1", "localhost")
        ]
        for wait_for in workers:
            wait_for("Successfully registered with master")
        yield url


def executors(spark):
    return spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1


@contextmanager
def application(master, settings, launch=None):
    """A session whose driver is this process. `launch` is for its JVM, if that is yet to start."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    # The settings that a JVM starts with would stay for every later session.
    SparkContext._ensure_initialized(
        conf=SparkConf().setAll(list((LOOPBACK | (launch or {})).items()))
    )
    spark = SparkSession.builder.config(map=settings | LOOPBACK).master(master).getOrCreate()
    try:
        spark.sparkContext.setLogLevel("OFF")
        yield spark
    finally:
        spark.stop()


@contextmanager
def connect(folder, settings):
    """A session on a Connect server in another process, so that this one has no JVM."""
    port = _free_port()
    binding = {"spark.connect.grpc.binding.address": "127.0.0.1"}
    binding["spark.connect.grpc.binding.port"] = port
    command = [BIN / "spark-submit", "--master", "local[2]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += flags(settings | LOOPBACK | binding | {"spark.local.dir": folder})
    log = folder / "server.log"
    with _running([*command, "spark-internal"], log, PYTHONPATH=str(ROOT)) as wait_for:
        wait_for("Spark Connect server started")
        spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
        try:
            yield spark
        finally:
            spark.stop()
            os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)  # or no classic session could start
