"""Every example in the README and the manual runs, and every link leads somewhere."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kmeans_spark.pipeline.cli import main
from tests.cluster.servers import wait_until
from tests.support import fit_in_memory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *(```+|~~~+)(.*)\n((?s:.*?))^ *\1", re.MULTILINE)

# The kinds of example, each with its test below: the language, and what the whole text matches.
KINDS = {
    "airflow": ("python", r"(?s).*^from airflow .*"),
    "mlflow": ("python", r"(?s).*^import mlflow$.*"),
    "serve": ("sh", r"export .*\nmlflow models serve .*\n"),
    "faiss": ("python", r"(?s).*^import faiss$.*"),
    "scala": ("scala", r"(?s).*"),
    "python": ("python", r"(?s).*"),
    "command": ("sh", r"(kmeans-spark .*\n)+"),
    "yarn": ("sh", r"sh conf/submit.sh conf/yarn.conf .*\n"),  # in tests/hadoop/test_yarn.py
    "submit": ("sh", r"(spark-submit|sh conf/submit.sh) .*\n"),
    "install": (
        "sh",
        r"((pip|python -m (venv|zipfile)|\S*venv-pack|spark-submit|sh conf/\S+) .*\n)+",
    ),
    "cron": ("crontab", r"([\d*]+ ){5}.*\n"),
    "make": ("sh", r"(make .*\n)+"),
    "benchmark": ("sh", r"(python (-m )?benchmarks[./].*\n)+"),
}
SPARK_DEFAULTS = """
spark.master local[1]
spark.driver.host 127.0.0.1
spark.driver.bindAddress 127.0.0.1
spark.ui.enabled false
spark.sql.shuffle.partitions 1
spark.driver.extraJavaOptions -XX:+UseSerialGC -XX:TieredStopAtLevel=1
"""


@dataclass
class Example:
    page: Path
    language: str
    text: str

    @property
    def kind(self):
        for kind, (language, pattern) in KINDS.items():
            if language == self.language and re.fullmatch(pattern, self.text, re.MULTILINE):
                return kind
        return None


EXAMPLES = [
    Example(page, language, text.replace("\\\n", " "))
    for page in PAGES
    for _, language, text in FENCED.findall(page.read_text(encoding="utf-8"))
]


def texts(kind, page=None):
    return [each.text for each in EXAMPLES if each.kind == kind and page in (None, each.page)]


def each_page(kind, but="none"):
    """For examples that build on the ones above them."""
    pages = [page for page in PAGES if texts(kind, page) and not texts(but, page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def each_example(kind):
    chosen = [each for each in EXAMPLES if each.kind == kind]
    names = [each.page.name for each in chosen]
    return pytest.mark.parametrize("text", [each.text for each in chosen], ids=names)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working directory with the files that the examples name."""
    for name in ("conf", "examples", "jobs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "conf/spark-defaults.conf").write_text(SPARK_DEFAULTS)
    table = pd.read_csv(ROOT / "examples/penguins.csv")
    customers = pd.DataFrame(
        np.random.default_rng(0).random((len(table), 3)), columns=["recency", "frequency", "spend"]
    ).rename_axis("customer_id")
    files = {
        **dict.fromkeys(["customers", "new", "export", "inbox/first"], table.to_csv(index=False)),
        **dict.fromkeys(
            ["exports/today/a", f"exports/{date.today()}", "lake/customers/day=2024-01-01/a"],
            customers.to_csv(),
        ),
        "segments": table.assign(segment=table.year % 3).to_csv(index=False),
        "visits": "user,pages\n" + "a,x y x\nb,z z y\nc,x w w w\n" * 3,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.csv").write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def session(spark, folder):
    """The shared session, with the folder as the JVM's working directory too."""
    hadoop = spark._jvm.org.apache.hadoop.fs
    local = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    before = local.getWorkingDirectory()
    local.setWorkingDirectory(hadoop.Path(str(folder)))
    yield spark
    local.setWorkingDirectory(before)


def localised(text, folder):
    """The example, with this machine for the cluster and the folder for its file systems."""
    for pattern, local in {
        r"--master \S+": "--master 'local[1]'",
        "hdfs://": str(folder),
        "s3a:/": str(folder),
        "/srv/segments": str(folder),
        r"\bINPUT\b": "customers.csv",
    }.items():
        text = re.sub(pattern, local, text)
    assert "://" not in text, "this example would reach another machine"
    return text


def shell(script, folder, **variables):
    path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    variables = {"PATH": path, "SPARK_CONF_DIR": folder / "conf", **variables}
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


def result_in(folder):
    (summary,) = folder.rglob("summary.json")
    return json.loads(summary.read_text())


def test_every_example_is_of_a_kind_that_is_run():
    assert [each for each in EXAMPLES if each.kind is None] == []
    fences = sum(len(re.findall("```+|~~~+", page.read_text("utf-8"))) for page in PAGES)
    assert fences == 2 * len(EXAMPLES)


@each_page("python", but="faiss")
def test_python_examples_run(page, session):
    names = {"spark": session, "__name__": "__main__"}
    for text in texts("python", page):
        exec(compile(text, page.name, "exec"), names)
    assert len(names) > 3


@pytest.mark.slow
@each_page("faiss")
def test_the_page_on_vectors_builds_an_index(page, session):
    names = {"spark": session}
    for text in [*texts("python", page), *texts("faiss", page)]:
        exec(compile(text, page.name, "exec"), names)
    assert names["index"].ntotal == len(names["vectors"])


@pytest.mark.slow
@each_page("command")
def test_commands_run(page, session):
    for line in "".join(texts("command", page)).splitlines():
        words = shlex.split(line, comments=True)[1:]
        assert main([*words, "--once"] if words[0] == "stream" else words) == 0, line


@pytest.mark.slow
@each_example("submit")
def test_submitted_jobs_run(text, folder):
    shell(localised(text, folder), folder)
    assert result_in(folder)["rows_used"] >= 342


def test_nothing_advises_a_properties_file_in_place_of_the_sites():
    comments = [file.read_text() for file in (ROOT / "conf").glob("*.conf")]
    for text in [*comments, *(each.text for each in EXAMPLES)]:
        assert "--properties-file" not in text


@pytest.mark.slow
def test_a_file_of_properties_goes_between_the_sites_and_the_flags(folder):
    site = "spark.io.encryption.enabled true\nspark.a site\nspark.b site\n"
    (folder / "conf/spark-defaults.conf").write_text(SPARK_DEFAULTS + site)
    (folder / "my.conf").write_text("# no\r\n spark.a = two $words * \r\n\r\nspark.b\tfile")
    (folder / "job.py").write_text("""
import json, sys
from pyspark import SparkConf, SparkContext
SparkContext._ensure_initialized()
json.dump([dict(SparkConf().getAll()), sys.argv[1:]], open("seen.json", "w"))
""")
    shell("sh conf/submit.sh my.conf --conf spark.b=flag job.py 'a b' ''", folder)
    seen, arguments = json.loads((folder / "seen.json").read_text())
    assert (seen["spark.io.encryption.enabled"], arguments) == ("true", ["a b", ""])
    assert (seen["spark.a"], seen["spark.b"]) == ("two $words *", "flag")


@pytest.mark.slow
@each_example("cron")
def test_the_crontab_line_runs_with_the_path_that_cron_gives(text, folder):
    (folder / ".venv").symlink_to(sys.prefix)
    command = text.split(maxsplit=5)[5]
    assert not re.search(r"(?<!\\)%", command), "cron ends a command at a bare %"
    java = os.environ.get("JAVA_HOME") or Path(shutil.which("java")).resolve().parents[1]
    script = localised(command.replace(r"\%", "%"), folder)
    shell(script, folder, PATH="/usr/bin:/bin", JAVA_HOME=java)
    assert result_in(folder)["k"] == 8
    assert "starts afresh" in (folder / "train.log").read_text()


@pytest.mark.slow
def test_the_architecture_page_adds_a_distance_and_an_algorithm_to_the_commands(folder):
    package = shutil.copytree(ROOT / "kmeans_spark", folder / "kmeans_spark")
    distance, _, algorithm, _ = texts("python", ROOT / "docs/architecture.md")
    (package / "distances/weighted.py").write_text(distance)
    (package / "ml/farthest.py").write_text(algorithm)
    for file, table, entries, imports in [
        ("ml/registry.py", "ESTIMATORS", '"farthest": Farthest', "from .farthest import *"),
        (
            "__init__.py",
            "_MODULES",
            '"Farthest": "ml.farthest", "FarthestModel": "ml.farthest"',
            "",
        ),
    ]:
        source = (package / file).read_text()
        listed = re.sub(rf"(?m)^{table}\b.*\{{$", rf"{imports}\n\g<0>{entries},", source)
        (package / file).write_text(listed)
    (folder / "xy.csv").write_text("x,y\n0,0\n0,9\n5,0\n5,9\n")
    train = "train --algorithm farthest --rounds 3 --input xy.csv --output out"
    train += " --distance weighted --second 0.02"
    (folder / "job.py").write_text(f"""
from pyspark.sql import SparkSession
from kmeans_spark.pipeline.cli import main

SparkSession.builder.config("spark.kmeans.driverBytes", 0).getOrCreate()
assert main({train.split()}) == 0
assert main("predict --model out --input xy.csv --output labelled".split()) == 0
""")
    shell("python job.py", folder, PYTHONPATH=folder)
    assert sorted(result_in(folder / "out")["centers"]) == [[0, 4.5], [5, 4.5]]
    assert result_in(folder / "labelled")["mean_distance"] == pytest.approx(0.02 * 4.5**2)


@pytest.mark.deploy
@each_example("install")
def test_the_package_installs_and_ships(text, folder):
    """In a new environment, which borrows the dependencies but not the package."""
    uncompiled = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "kmeans_spark", folder / "kmeans_spark", ignore=uncompiled)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    venv.create(folder / "new", with_pip=text.startswith("pip"), symlinks=True)
    variables = {
        "PATH": f"{folder}/new/bin:{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
        "PYSPARK_PYTHON": folder / "new/bin/python",
        "PYTHONPATH": sysconfig.get_path("purelib"),
        "PIP_NO_DEPS": 1,
        "PIP_IGNORE_INSTALLED": 1,
    }
    shell(localised(text, folder), folder, **variables)
    if "jobs/train.py" in text:
        assert result_in(folder)["rows_used"] == 342
    else:
        shell("new/bin/kmeans-spark train --help", folder, **variables)


@pytest.mark.deploy
@each_example("airflow")
def test_airflow_runs_the_dag(text, folder):
    assert shutil.which("airflow"), "run: make test-deploy"
    (folder / "airflow/dags").mkdir(parents=True)
    (folder / "airflow/dags/segments.py").write_text(localised(text, folder))
    script = """
        kmeans-spark train --input exports/today/a.csv --k 3 --no-report --output lake/segments
        airflow db migrate
        airflow dags test segments 2024-01-01
    """
    shell(
        script,
        folder,
        AIRFLOW_HOME=folder / "airflow",
        AIRFLOW__CORE__LOAD_EXAMPLES=False,
        AIRFLOW_CONN_SPARK_DEFAULT=json.dumps({"conn_type": "spark", "host": "local[1]"}),
    )
    assert result_in(folder / "lake/labels/day=2024-01-01")["drift"]["share_shift"] == 0


@pytest.fixture
def served(session):
    """The names that the page on serving defines, with its files in the folder."""
    names = {}
    for text in texts("python", ROOT / "docs/serving.md"):
        exec(text, names)
    return names


@pytest.mark.deploy
def test_mlflow_logs_and_serves_a_model_with_no_jvm(served, folder):
    (logging,), (serving,) = texts("mlflow"), texts("serve")
    (folder / "absent").mkdir()
    for name in "pyspark", "py4j":
        (folder / f"absent/{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    (folder / "log.py").write_text(logging)
    variables = {"PYTHONPATH": f"{folder}/absent:{ROOT}", "DO_NOT_TRACK": "true"}
    shell("python log.py", folder, **variables)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    rows = served["penguins"][served["sizes"]]
    body = json.dumps({"dataframe_records": json.loads(rows.to_json(orient="records"))})

    def answer():
        with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())

    variables["PATH"] = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    command = ["sh", "-ec", serving.replace("--port 5001", f"--port {port}")]
    with subprocess.Popen(command, env=os.environ | variables, start_new_session=True) as server:
        try:
            wait_until(lambda: server.poll() is not None or answer())
            assert answer() == {"predictions": served["model"].predict(rows).tolist()}
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


@pytest.mark.deploy
@each_example("scala")
def test_scala_labels_rows_with_the_exported_pipeline(text, served, folder):
    keep = (
        'java.nio.file.Files.write(java.nio.file.Paths.get("ids"), clusters.mkString(" ").getBytes)'
    )
    (folder / "job.scala").write_text(f"{text}\n{keep}\n")
    shell(f"spark-shell --driver-java-options -Duser.home={folder} < job.scala", folder)
    wanted = served["model"].predict(np.array([[39.1, 3750], [50, 5700]])).tolist()
    assert list(map(int, (folder / "ids").read_text().split())) == wanted != wanted[::-1]


@each_example("make")
def test_make_targets_are_ones_that_ci_runs(text):
    targets = " ".join(re.findall(r"(?m)^make (.*)", (ROOT / ".ci/run").read_text()))
    for line in text.splitlines():
        assert set(shlex.split(line, comments=True)[1:]) <= set(targets.split())


def test_benchmark_commands_name_real_scripts():
    """These say how figures were measured, which takes too long for a test."""
    for name in re.findall(r"benchmarks[./]((?:family[./])?\w+)", "".join(texts("benchmark"))):
        assert (ROOT / "benchmarks" / f"{name.replace('.', '/')}.py").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_an_algorithm_may_use_the_methods_under_their_other_names():
    scope, code = {}, texts("python", ROOT / "docs/architecture.md")[2]
    exec(re.sub(r"(def |self\.)(train|distance|model)\(", r"\1_\2(", code), scope)
    model = fit_in_memory(scope["Farthest"](k=2), [[0], [1], [8], [10]])
    assert sorted(centre[0] for centre in model.clusterCenters()) == [0.5, 9]
