"""`killed.py METHOD WORDS COMMAND...` runs a command that dies, JVM and all, at a chosen step.

The step is the first call of that method of `Location` that writes to a path with all the words.
"""

import os
import signal
import sys

from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.cli import main

method, words, *command = sys.argv[1:]
original = getattr(Location, method)


def step(self, argument):
    original(self, argument)
    written = str(argument if method == "rename" else self)
    if all(word in written for word in words.split()):
        os.killpg(0, signal.SIGKILL)


setattr(Location, method, step)
sys.exit(main(command))
