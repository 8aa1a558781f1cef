"""The example notebook, and what a person sees: displays and the progress bar."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import xml.etree.ElementTree as ET
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import kmeans_spark
from kmeans_spark import KMeans
from kmeans_spark.algorithms import checkpoints, fit, progress
from tests.support import blobs

ROOT = Path(__file__).parents[1]
RUN_CELLS = """
import json
from IPython.core.interactiveshell import InteractiveShell
shell, shown = InteractiveShell.instance(), []
for cell in json.load(open("penguins.ipynb"))["cells"]:
    if cell["cell_type"] == "code":
        done = shell.run_cell("".join(cell["source"]))
        done.raise_error()
        shown.append(shell.display_formatter.formatters["text/html"](done.result))
json.dump(shown, open("shown.json", "w"))
"""


@pytest.mark.slow
def test_the_example_runs_with_no_java(tmp_path):
    pytest.importorskip("IPython")
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    environment = {"PATH": "", "PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path / "ipython")}
    environment |= {name: os.environ[name] for name in os.environ if name.startswith("NUMBA")}
    command = [sys.executable, "-c", RUN_CELLS]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    _, choice, model, *_ = json.loads((tmp_path / "shown.json").read_text())
    assert "Recommended" in choice and choice.count("<svg") == 2 and "<table" in choice
    assert "body_mass_g" in model and model.count("<circle") == 3 * (4 + 1)
    penguins = pd.read_csv(tmp_path / "penguins.csv").dropna()
    ids = kmeans_spark.load(tmp_path / "penguins.model").predict(penguins)
    assert pd.crosstab(penguins.species, ids).max(axis=1).sum() > 0.9 * len(penguins)


def test_a_model_shows_its_centres_and_names_stay_text():
    days = pd.to_datetime(["2024-01-01", "2024-01-03", "2024-06-01", "2024-06-01", "2024-06-01"])
    frame = pd.DataFrame({"<b>&": [0, 2, 50, 50, 50], "day": days.date, "same": 1})
    model = KMeans(refine=False).fit(frame)
    expected = {"<b>&": [50, 1], "day": [days[2], pd.Timestamp("2024-01-02")], "same": [1, 1]}
    assert model.centers().to_dict("list") == expected
    page = ET.fromstring(model._repr_html_())
    assert [each.text for each in page.iter()].count("<b>&") == 2  # in the table and the plot
    assert [cell.text for cell in page.iter("td")][1:3] == ["3", "50"]


class Screen(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty, self.written = lambda: terminal, threading.Condition()

    def write(self, text):
        with self.written:
            self.written.notify_all()
            return super().write(text)

    def wait_for(self, word):
        with self.written:
            assert self.written.wait_for(lambda: word in self.getvalue(), 30)


@pytest.mark.parametrize("stream", ["stderr", "stdout"], ids=["terminal", "notebook"])
def test_a_long_fit_shows_every_stage(monkeypatch, stream):
    screen = Screen(terminal=stream == "stderr")
    monkeypatch.setattr(sys, stream, screen)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "_TICK", 0.01)
    if stream == "stdout":
        shell = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
        monkeypatch.setitem(sys.modules, "IPython", shell)

    def slowly(stage, *rest):
        screen.wait_for("reading")
        progress.announce(stage, *rest)
        screen.wait_for(stage)

    for module in (fit, checkpoints):
        monkeypatch.setattr(module, "announce", slowly)
    KMeans(k=3).fit(blobs()[0])
    stages = re.findall("|".join(progress.STAGES), screen.getvalue())
    assert tuple(dict.fromkeys(stages)) == progress.STAGES


@pytest.mark.parametrize("terminal", [False, True], ids=["log", "watched"])
def test_a_fit_is_quiet_in_a_log_or_when_it_is_watched(monkeypatch, terminal):
    drawn, seen = [], []
    monkeypatch.setattr(sys, "stderr", Screen(terminal))
    monkeypatch.setattr(progress, "_draw", lambda *_: drawn.append(1))
    model = KMeans(k=3).watch(seen.append if terminal else None).fit(blobs()[0])
    assert not drawn and seen == (model.summary.history if terminal else [])
