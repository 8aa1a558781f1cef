"""The commands on YARN, submitted as the manual says, with their input and output on HDFS.

Each application takes a minute or two of a core, so those marked `matrix` are left out of CI.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import uuid
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import venv_pack

from kmeans_spark import KMeans
from kmeans_spark.filesystem import Location
from kmeans_spark.kernels import code_cache
from tests.cluster.servers import BIN, ROOT, environment
from tests.hadoop import driver
from tests.support import blobs, fit_in_memory
from tests.test_docs import texts

pytestmark = pytest.mark.hadoop
SUBMIT = "sh conf/submit.sh conf/yarn.conf"
SMALL = f"{SUBMIT} --num-executors 2 --executor-cores 1"
TRAIN = "--config conf/nightly.toml --input hdfs:///exports/today"
# The manual's flags for each mode and each way of shipping. `python` has only the dependencies.
CLIENT = f"--deploy-mode client --conf spark.pyspark.driver.python={sys.executable}"
UNPACKED = "--conf spark.yarn.dist.archives= --conf spark.pyspark.python={python}"
ZIP = f"--py-files kmeans_spark.zip {UNPACKED}"


def borrowing(folder):
    """An environment that has this one's dependencies, and not the package."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    ours = sysconfig.get_path("purelib")
    (packages / "dependencies.pth").write_text(f"import sys; sys.path.append({ours!r})")
    return packages


class Edge:
    """A node to submit from, whose working directory is like a clone."""

    def __init__(self, site, spark, folder):
        self.site, self.spark, self.folder = site, spark, folder
        self.root = Location(spark, f"{site.hdfs}/")
        for name in ("conf", "jobs"):
            shutil.copytree(ROOT / name, folder / name)
        shutil.copy(driver.__file__, folder)
        self.python = folder / "bare/bin/python"
        borrowing(folder / "bare")

    def package(self, place, compiled):
        """With the kernels that this process has compiled, which spares each container that."""
        target = place / "kmeans_spark"
        shutil.copytree(ROOT / target.name, target, ignore=shutil.ignore_patterns("__pycache__"))
        cache = Path("kernels/__pycache__", code_cache._FOLDER)
        if compiled:
            shutil.copytree(ROOT / target.name / cache, target / cache)

    def pack(self):
        self.package(borrowing(self.folder / "environment"), True)
        venv_pack.pack(str(self.folder / "environment"), str(self.folder / "environment.tar.gz"))

    def zip(self, compiled):
        self.package(self.folder / "source", compiled)
        shutil.make_archive(self.folder / "kmeans_spark", "zip", self.folder / "source")

    def shell(self, script):
        variables = self.site.variables | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        done = subprocess.run(
            ["sh", "-ec", script.replace("{python}", str(self.python))],
            cwd=self.folder,
            env=environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        self.application = [*re.findall(r"application_\d+_\d+", done.stdout), "none"][0]
        self.said = done.stdout
        assert "running beyond" not in self.site.log()  # a limit on memory
        return done.returncode

    def succeeds(self, script):
        status = self.shell(script)
        assert status == 0, self.said[-4000:] + self.site.output_of(self.application)[-8000:]

    def json(self, path):
        return json.loads((self.root / path).read_bytes())

    def attempts(self):
        number = self.application.removeprefix("application")
        return len(set(re.findall(rf"appattempt{number}_\d+", self.site.log())))


@pytest.fixture
def edge(site, spark, tmp_path):
    return Edge(site, spark, tmp_path)


class Local:
    """What the commands give in local mode, on the input that the manual names."""

    def __init__(self, spark, site):
        from kmeans_spark.pipeline.cli import main

        self.spark, self.root = spark, Location(spark, f"{site.hdfs}/")
        table = pd.DataFrame(blobs(2000, 3, 8, spread=4.0)[0])
        table.columns = ["recency", "frequency", "spend"]
        for name, rows in (("a", table[:900]), ("b", table[900:])):
            text = rows.rename_axis("customer_id").to_csv()
            (self.root / f"exports/today/{name}.csv").write_bytes(text.encode())
        self.input, self.trained = f"--input={self.root}exports/today", self.root / "local/trained"
        config = f"--config={ROOT}/conf/nightly.toml"
        places = [f"--output={self.trained}", f"--warm-start={self.trained}"]
        assert main(["train", config, self.input, *places]) == 0
        assert main(self.stream("local/stream")) == 0

    def predict(self, output):
        return ["predict", f"--model={self.trained}", self.input, f"--output={self.root}{output}"]

    def stream(self, output):
        return ["stream", "--once", "--k=8", self.input, f"--output={self.root}{output}"]

    def _labels(self, folder):
        rows = self.spark.read.parquet(str(self.root / folder / "assignments"))
        return sorted(rows.select("customer_id", "prediction").collect())

    def check_labels(self, output):
        assert self._labels(output) == self._labels("local/trained")

    def check_centres(self, output, ours="local/trained"):
        found, expected = (
            json.loads((self.root / each / "summary.json").read_bytes()) for each in (output, ours)
        )
        np.testing.assert_allclose(found["centers"], expected["centers"], rtol=0, atol=1e-9)
        assert found["rows_used"] == 2000
        return found


@pytest.fixture(scope="module")
def local(spark, site):
    return Local(spark, site)


@pytest.fixture
def nightly(edge):
    """Where conf/nightly.toml writes, which is in the user's home on HDFS."""
    path = f"user/{edge.spark.sparkContext.sparkUser()}/out/segments"
    (edge.root / path).delete()
    return path


def test_the_manuals_command_in_cluster_mode_and_then_with_bad_input(edge, local, nightly):
    (command,) = texts("yarn")
    edge.pack()
    edge.succeeds(command.replace(SUBMIT, SMALL))
    assert edge.json("runs/today.json") == {"status": 0, "message": "done"}
    assert not local.check_centres(nightly)["warnings"]
    local.check_labels(nightly)
    assert (edge.root / nightly / "report.html").exists()
    containers = edge.site.folder.glob(f"node-*/logs/{edge.application}/container_*")
    assert len({each.parents[2] for each in containers}) == 2

    forgetful = command.replace("--files conf/nightly.toml", "--num-executors 1")
    assert edge.shell(forgetful) == 1
    assert edge.json("runs/today.json")["status"] == 2
    assert "kmeans-spark ended with status 2: --config conf/nightly.toml is not" in edge.said
    assert edge.attempts() == 1


def test_a_zip_in_client_mode_with_a_late_executor_and_a_killed_one(edge, local, servers):
    rows = blobs(25_000, 200, 30, spread=0.2)[0]  # large enough to be worth spreading
    pd.DataFrame({"features": list(rows)}).to_parquet(edge.folder / "rows.parquet")
    place = edge.root / "rows.parquet"
    place._fs.copyFromLocalFile(place._make_path(f"file:{edge.folder}/rows.parquet"), place._path)
    expected = fit_in_memory(KMeans(**driver.FIT), rows).clusterCenters()
    edge.zip(compiled=True)
    commands = json.dumps([local.predict("client/labels"), local.stream("client/stream")])
    edge.succeeds(
        f"{SUBMIT} --num-executors 1 --executor-cores 1 {CLIENT} {ZIP}"
        f" driver.py eventful {place} {edge.site.folder} '{commands}'"
    )
    found = json.loads((edge.folder / "found.json").read_text())
    np.testing.assert_allclose(found["centres"], expected, rtol=0, atol=1e-9)
    assert (len(found["holders"]), found["holders"][0], found["holders"][6]) == (9, 1, 2)
    assert re.search(rf"container{edge.application[11:]}\S+ is : 137", edge.site.log())
    _, home, package = found["worker"]
    assert (home, found["site"], found["statuses"]) == (servers.HOME, "kept", [0, 0])
    assert "kmeans_spark.zip" in package
    local.check_labels("client/labels")
    local.check_centres("client/stream", "local/stream")


@pytest.mark.matrix
def test_the_manuals_commands_as_they_stand(edge, local, nightly):
    """An environment built by pip, with no kernel compiled, on four executors of four cores."""
    edge.package(edge.folder, compiled=False)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, edge.folder)
    (packing,) = (text for text in texts("install") if "venv-pack" in text)
    edge.succeeds(packing.partition("sh conf/submit.sh")[0] + texts("yarn")[0])
    local.check_centres(nightly)
    local.check_labels(nightly)


@pytest.mark.matrix
@pytest.mark.parametrize("way", ["packed", "installed"])
def test_train_in_client_mode(edge, local, nightly, way):
    edge.pack()
    edge.python = edge.folder / "environment/bin/python"
    flags = CLIENT.replace(sys.executable, "environment/bin/python")
    edge.succeeds(f"{SMALL} {flags} {UNPACKED * (way == 'installed')} jobs/train.py {TRAIN}")
    local.check_centres(nightly)
    local.check_labels(nightly)


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["predict", "stream"])
def test_the_other_commands_in_cluster_mode_where_the_package_is_installed(edge, local, name):
    edge.pack()
    edge.python, output = edge.folder / "environment/bin/python", uuid.uuid4().hex
    options = " ".join(getattr(local, name)(output)[1:])
    edge.succeeds(f"{SMALL} {UNPACKED} jobs/{name}.py {options}")
    local.check_labels(output) if name == "predict" else local.check_centres(output, "local/stream")


@pytest.mark.matrix
def test_a_killed_driver_of_a_zip_is_started_again_and_resumes(edge, local, nightly):
    edge.zip(compiled=True)
    config = edge.root / "jobs/nightly.toml"
    config.write_bytes((ROOT / "conf/nightly.toml").read_bytes())
    options = TRAIN.replace("conf/nightly.toml", str(config))
    edge.succeeds(f"{SMALL} {ZIP} driver.py killed_once train {options} --checkpoint-seconds 0")
    assert "Resumed from the checkpoint" in str(local.check_centres(nightly)["messages"])
    assert edge.attempts() == 2
    local.check_labels(nightly)
