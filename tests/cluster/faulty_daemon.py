"""PySpark's daemon, with trip wires in the engine (`spark.python.daemon.module`).

A test arms one by writing a fault's name to a file named after a function of `blockfiles`. The
first task to call that function takes the file, so each fault happens exactly once.
"""

import os
import signal
import time
from pathlib import Path

from pyspark import daemon

from kmeans_spark.engine.mapped import blockfiles

FOLDER = Path(os.environ["KMEANS_TEST_FAULTS"])
EXECUTOR = os.getppid()


def kill_executor(*_):
    assert b"ExecutorBackend" in Path(f"/proc/{EXECUTOR}/cmdline").read_bytes()
    os.kill(EXECUTOR, signal.SIGKILL)
    kill_worker()


def kill_worker(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def fail(*_):
    raise RuntimeError("this task fails once")


def delete(path):
    path.unlink()


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def hang(*_):
    """Until Spark kills the task. It marks a wait that nobody ended."""
    time.sleep(180)
    (FOLDER / "hung").touch()


def wire(name):
    function = getattr(blockfiles, name)

    def wired(*arguments):
        try:
            taken = (FOLDER / name).rename(FOLDER / "fired")
        except FileNotFoundError:
            return function(*arguments)
        globals()[taken.read_text()](*arguments)
        return function(*arguments)

    setattr(blockfiles, name, wired)


def create(path, create=blockfiles._create):
    return open("/dev/full", "wb") if (FOLDER / "full").exists() else create(path)


if __name__ == "__main__":
    for name in ("write", "read_block", "from_parts"):
        wire(name)
    blockfiles._create = create
    daemon.manager()
