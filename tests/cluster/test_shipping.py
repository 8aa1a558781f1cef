"""The job through spark-submit, on executors whose Python does not have the package."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli
import venv_pack
from packaging.requirements import Requirement

from kmeans_spark import KMeans
from kmeans_spark.errors import EngineError
from tests.cluster import servers
from tests.support import blobs

pytestmark = pytest.mark.cluster
SECRET = "wJalrXUtnFEMI-not-a-real-key"


def dependencies(requirements):
    """What pip would install for these. Spark gives its workers PySpark itself."""
    for requirement in map(Requirement, requirements or ()):
        wanted = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if wanted and requirement.name != "pyspark":
            yield requirement.name
            yield from dependencies(metadata.requires(requirement.name))


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", vars={"base": str(environment)}))


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """An environment with the dependencies alone, copied so that no registry is needed."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    project = tomli.loads((servers.ROOT / "pyproject.toml").read_text())["project"]
    for name in set(dependencies(project["dependencies"])):
        for file in metadata.files(name):
            if file.parts[0] != ".." and "tests" not in file.parts and file.locate().exists():
                target = site_packages(folder) / file
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), target)
    yield folder
    shutil.rmtree(folder)


def train(cluster, folder, *options):
    """Submit the job, check its result, and check that it shows a secret setting nowhere."""
    rows, groups = blobs(2000, 3, 4, spread=50.0)
    pd.DataFrame(rows, columns=list("abc")).to_parquet(folder / "rows.parquet")
    settings = servers.LOOPBACK | {
        "spark.pyspark.driver.python": sys.executable,
        "spark.hadoop.fs.s3a.secret.key": SECRET,
    }
    command = ["sh", servers.ROOT / "conf/submit.sh", servers.ROOT / "conf/standalone.conf"]
    command += ["--master", cluster.url, *servers.flags(settings), *options]
    command += [servers.ROOT / "jobs/train.py", "--input", "rows.parquet", "--k", "4"]
    job = subprocess.run(
        [*command, "--output", "out"],
        cwd=folder,
        env=servers.environment(PATH=f"{servers.BIN}:{os.environ['PATH']}"),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert job.returncode == 0, job.stdout[-3000:] + job.stderr[-3000:]
    summary = json.loads((folder / "out/summary.json").read_text())
    means = sorted(rows[groups == group].mean(axis=0).tolist() for group in range(4))
    np.testing.assert_allclose(sorted(summary["centers"]), means, atol=1e-9)
    labels = pd.read_parquet(folder / "out/assignments")["prediction"]
    assert labels.value_counts().tolist() == sorted(np.bincount(groups), reverse=True)
    written = [path.read_bytes() for path in (folder / "out").rglob("*") if path.is_file()]
    assert SECRET.encode() not in b"".join(written) + (job.stdout + job.stderr).encode()


def test_a_missing_package_is_named_with_the_remedy(cluster, problem, bare):
    message = r"executors' Python has no package 'kmeans_spark'.*--archives.*--py-files"
    with servers.application(cluster.url, {"spark.task.maxFailures": 1}) as spark:
        spark.sparkContext.pythonExec = str(bare / "bin/python")
        with pytest.raises(EngineError, match=message):
            KMeans().fit(problem.frame(spark))
        with pytest.raises(Exception, match=message):
            problem.expected.transform(problem.frame(spark)).collect()


def test_a_zip_in_py_files_serves_where_the_dependencies_are_installed(cluster, bare, tmp_path):
    archive = tmp_path / "kmeans_spark.zip"
    zipping = [sys.executable, "-m", "zipfile", "-c", archive, "kmeans_spark"]
    subprocess.run(zipping, cwd=servers.ROOT, check=True)
    python = f"spark.pyspark.python={bare}/bin/python"
    train(cluster, tmp_path, "--py-files", archive, "--conf", python)


def test_a_packed_environment_in_archives_serves_alone(cluster, bare, tmp_path):
    package = shutil.copytree(servers.ROOT / "kmeans_spark", site_packages(bare) / "kmeans_spark")
    archive = Path(
        venv_pack.pack(str(bare), str(tmp_path / "environment.tar.gz"), compress_level=0)
    )
    shutil.rmtree(package)
    python = "spark.pyspark.python=./environment/bin/python"
    train(cluster, tmp_path, "--archives", f"{archive}#environment", "--conf", python)
    archive.unlink()
