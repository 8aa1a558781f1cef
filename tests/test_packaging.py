import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_command_works_when_installed_from_a_wheel_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT / "kmeans_spark", source / "kmeans_spark", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    words = ["train", "--input", ROOT / "examples/penguins.csv", "--k", "3", "--output", "out"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([site / "bin/kmeans-spark", *words], cwd=tmp_path, env=environment, check=True)
    assert json.loads((tmp_path / "out/summary.json").read_text())["rows_used"] == 342
    assert (tmp_path / "out/report.html").exists()
    assert list(site.glob("kmeans_spark/kernels/__pycache__/*/*.nbc")), "another copy ran"


def test_the_manual_lists_what_to_install_beside_a_platforms_own_pyspark():
    needed = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    page = (ROOT / "docs/platforms.md").read_text()
    listed = re.findall(r"`(\w+>=[^`]+)`", page)
    assert listed == [each for each in needed if not each.startswith(("pyspark", "setuptools"))]
