"""What a scheduler can learn of a command, and what a platform lets it import."""

import json
import subprocess
import sys

import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.cli import main
from kmeans_spark.pipeline.commands import train
from kmeans_spark.pipeline.console.failures import Drifted
from kmeans_spark.pipeline.session import submitted


@pytest.mark.parametrize(
    ("error", "status"), [(None, 0), (OSError("x"), 1), (InputError("x"), 2), (Drifted("x"), 3)]
)
def test_the_status_file_has_no_status_until_the_end(tmp_path, monkeypatch, error, status):
    file, during = tmp_path / "runs/status.json", []

    def run(_):
        during.append(json.loads(file.read_text())["status"])
        if error:
            raise error

    monkeypatch.setattr(train, "run", run)
    for _ in range(2):
        assert main(["train", "--status-file", str(file)]) == status
        assert json.loads(file.read_text()) == {
            "status": status,
            "message": "x" if error else "done",
        }
    assert during == [None, None]


def test_the_status_file_reports_a_bad_flag_and_replaces_no_other_file(tmp_path):
    file = tmp_path / "status.json"
    assert main(["train", "--kk=2", f"--status-file={file}"]) == 2
    assert "no option --kk" in json.loads(file.read_text())["message"]
    for flag in ("--kk=2", "--k=2"):
        file.write_text('{"status": "mine"}')
        assert main(["train", flag, f"--status-file={file}"]) == 2
        assert file.read_text() == '{"status": "mine"}'


def test_in_cluster_mode_a_config_is_found_where_files_puts_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nightly.toml").write_text("k = 2")
    with pytest.raises(FileNotFoundError):
        submitted.read_config("conf/nightly.toml")
    monkeypatch.setattr(submitted, "_in_cluster_mode", lambda: True)
    assert submitted.read_config("conf/nightly.toml") == b"k = 2"
    with pytest.raises(InputError, match=r"--files conf/other\.toml"):
        submitted.read_config("conf/other.toml")


@pytest.mark.slow
def test_the_package_imports_without_what_windows_lacks():
    code = """
import mmap, os, sys
import numba, pandas, pyarrow, pyspark.ml, scipy.sparse, tqdm.auto
import concurrent.futures.thread
del os.register_at_fork, os.sched_getaffinity, os.sysconf, mmap.MAP_SHARED, mmap.PROT_READ
sys.modules["fcntl"] = sys.modules["resource"] = None
import kmeans_spark
for name in kmeans_spark.__all__:
    getattr(kmeans_spark, name)
import kmeans_spark.pipeline.commands.train
"""
    subprocess.run([sys.executable, "-c", code], check=True)
