"""What editors, mypy and `help` learn from the declared options."""

import pydoc
from pathlib import Path

import pytest

import kmeans_spark
from kmeans_spark import InputError, KMeans
from kmeans_spark.pipeline import stubs

ROOT = Path(__file__).parents[2]


def test_the_stub_is_current():
    assert stubs.PATH.read_text() == stubs.stub(), "run python -m kmeans_spark.pipeline.stubs"


def test_help_opens_with_an_example_and_the_most_used_parameters():
    text = pydoc.render_doc(KMeans, renderer=pydoc.plaintext).partition("Method resolution")[0]
    marks = [">>> model = KMeans(k=3", "k : int, at least 1", "'standard' | ", "oversampling :"]
    assert sorted(marks, key=text.index) == marks
    assert all(f"{name} : " in text for name in KMeans.options())


@pytest.mark.parametrize(
    ("theirs", "ours"), [("n_clusters", "k"), ("random_state", "seed"), ("max_iter", "maxIter")]
)
def test_a_name_from_scikit_learn_suggests_ours(theirs, ours):
    with pytest.raises(InputError, match=rf"did you mean {ours}\?"):
        KMeans(**{theirs: 3})


@pytest.mark.slow
def test_an_editor_completes_every_keyword_and_accessor():
    jedi = pytest.importorskip("jedi")

    def completions(code):
        script = jedi.Script(f"import kmeans_spark\n{code}", project=jedi.Project(ROOT))
        return {each.name for each in script.complete()}

    for name in ("KMeans", "SequenceKMeans", "ClusteringEvaluator"):
        kind = getattr(kmeans_spark, name)
        assert completions(f"kmeans_spark.{name}(") >= {f"{each}=" for each in kind.options()}
        setters = {each for each in dir(kind) if each.startswith("set")}
        assert completions(f"kmeans_spark.{name}().set") == setters


@pytest.mark.slow
def test_mypy_rejects_what_does_not_exist(monkeypatch, tmp_path):
    api = pytest.importorskip("mypy.api")
    good = [
        "import numpy as np; from kmeans_spark import KMeans",
        "model = KMeans(scaling='standard', p=3).setK(3).setSeed(1).fit(np.ones((3, 2)))",
        "k: int = model.setDistanceCol('far').getK()",
    ]
    bad = ["KMeans().setKK(3)", "KMeans(n_clusters=3)", "KMeans().setK('3')", "model.setM(2)"]
    monkeypatch.chdir(ROOT)
    (script := tmp_path / "script.py").write_text("\n".join(good + bad))
    report = api.run([str(script)])[0]
    lines = [int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line]
    assert lines == [len(good) + 1 + i for i in range(len(bad))], report
