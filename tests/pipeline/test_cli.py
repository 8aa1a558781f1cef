import logging
from pathlib import Path

import pytest
from pyspark.errors import AnalysisException

from kmeans_spark.ml.registry import ESTIMATORS
from kmeans_spark.pipeline import reference
from kmeans_spark.pipeline.cli import main, parse
from kmeans_spark.pipeline.config.commands import COMMANDS
from kmeans_spark.pipeline.config.request import SET_BY_THE_JOB
from kmeans_spark.pipeline.config.settings import FeatureSettings, OutputSettings, SessionSettings

ROOT = Path(__file__).parents[2]


def test_the_reference_page_is_current():
    hint = "run: python -m kmeans_spark.pipeline.reference > docs/options.md"
    assert (ROOT / "docs" / "options.md").read_text(encoding="utf-8") == reference.page(), hint


def test_every_option_of_every_estimator_is_a_flag(capsys):
    assert main(["train", "--help"]) == 0
    flags = capsys.readouterr().out.replace(",", " ").split()
    of_the_job = {o.flag for group in COMMANDS["train"].job_options().values() for o in group}
    for algorithm, options in COMMANDS["train"].estimator_options().items():
        assert ESTIMATORS[algorithm].options().keys() <= {o.name for o in options} | SET_BY_THE_JOB
        for option in options:
            assert f"--{option.flag}" in flags
            assert option.flag not in of_the_job


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/*.toml")), ids=lambda path: path.name)
def test_the_example_configurations_are_valid(path):
    name = next((name for name in COMMANDS if name in path.stem), "train")
    assert parse([name, "--config", str(path)]).settings(OutputSettings).output.startswith("out/")


def test_flags_win_over_the_file_and_properties_are_merged(save):
    text = (
        '\ufeffk = 3\noverwrite = true\nmax_invalid = 1\nexclude = ["a,b"]\n[conf]\nspark.a = true'
    )
    flags = ["--k", "4", "--no-overwrite", "--conf", "spark.b=x=y", "--features", 'c, "d,e"']
    request = parse(["train", "--config", str(save(text, "job.toml")), *flags, "--features=f"])
    assert request.estimator == {"k": "4"}
    assert request.settings(OutputSettings) == OutputSettings(max_invalid=1.0)
    assert request.settings(FeatureSettings) == FeatureSettings(("c", "d,e", "f"), ("a,b",))
    assert request.settings(SessionSettings).conf == {"spark.a": "true", "spark.b": "x=y"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required: command"),
        ("trian", "invalid choice"),
        ("train --inptu a", "did you mean --input?"),
        ("train --output o", "either --input or --table"),
        ("train --input a", "give --output"),
        ("train --k three", "--k takes a whole number"),
        ("train --k 0", "k must be"),
        ("train --max-iter -1", "--max-iter must be"),
        ("train --scaling standart", "did you mean standard?"),
        ("train --algorithm kmean", "did you mean kmeans?"),
        ("train --max-invalid 25", "a share from 0 to 1"),
        ("train --encoding klingon", "not a known text encoding"),
        ("train --skip-rows -1", "at least 0"),
        ("train --config nowhere.toml", "cannot read --config"),
        ("predict --input a --output o", "give --model"),
        ("predict --k 3", "predict has no option --k"),
    ],
)
def test_a_bad_command_line_gets_one_line_and_status_2(capsys, arguments, message):
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("text", "message"),
    [("ouptut = 'a'", "did you mean output?"), ("k = ", "not valid TOML"), ("k = 2.5", "whole")],
)
def test_a_bad_configuration_names_its_fault(capsys, save, text, message):
    assert main(["train", "--config", str(save(text, "job.toml"))]) == 2
    assert message in capsys.readouterr().err


def test_sparks_own_errors_are_unchanged_after_a_command(command, spark, tmp_path, monkeypatch):
    for kind in ("SQL", "DataFrame"):  # as in a process where no query has failed yet
        monkeypatch.delitem(logging.root.manager.loggerDict, f"{kind}QueryContextLogger", False)
    assert "there is no file" in command("train", input=tmp_path / "absent.csv").refusal
    with pytest.raises(AnalysisException, match="nowhere"):
        spark.sql("select nowhere")
