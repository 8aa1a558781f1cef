"""The jobs' own options. Flags, TOML keys and the reference page all come from these fields."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from kmeans_spark.errors import InputError
from kmeans_spark.options import SHARE, setting

FORMATS = ("csv", "tsv", "parquet", "orc", "json", "libsvm", "xlsx", "npy")
_REPORT = "Write report.html."
_NAMES = "Names for the clusters, in the order of their ids, or as 0=regulars,3=lapsed."


@dataclass(frozen=True)
class SessionSettings:
    """Spark"""

    master: str | None = setting(
        None, "Spark master; all local cores if not given. Ignored under spark-submit."
    )
    conf: Mapping[str, str] | None = setting(
        None, "A Spark property as KEY=VALUE; repeatable. In TOML, a [conf] table.", dict
    )
    status_file: str | None = setting(
        None, "Also write the exit status here as JSON, for where spark-submit hides it."
    )
    verbose: bool = setting(False, "Show the stack trace of an unexpected failure.", bool)


@dataclass(frozen=True)
class InputSettings:
    """Input"""

    input: str | None = setting(None, "A file, folder or glob on any file system that Spark reads.")
    table: str | None = setting(None, "A catalogue table to read instead of --input.")
    format: str | None = setting(
        None, "The input's format; taken from its name and first bytes if not given.", str, FORMATS
    )
    sheet: str | None = setting(None, "The sheet of an .xlsx workbook; the first if not given.")
    where: str | None = setting(None, "Keep only the rows that meet this SQL condition.")
    separator: str | None = setting(
        None, "Cell separator: one character, or tab, space or none. Sniffed if not given."
    )
    quote: str = setting('"', "The character around quoted cells, or none.")
    escape: str | None = setting(
        None, "How a quote is written in a quoted cell.", str, ("double", "backslash")
    )
    header: bool | None = setting(None, "Whether a row names the columns.", bool)
    skip_rows: int | None = setting(
        None, "Lines above the header (or the data) to skip.", int, at_least=0
    )
    decimal: str | None = setting(
        None, "The decimal mark; found column by column if not given.", str, (".", ",")
    )
    encoding: str = setting("utf-8", "Encoding of delimited files, such as windows-1252 or utf-16.")
    missing_values: tuple[str, ...] = setting(
        (), "More markers of a missing value, such as -200. The model remembers them.", tuple
    )
    dry_run: bool = setting(False, "Show how the input is read, and write nothing.", bool)

    def __post_init__(self) -> None:
        try:
            b"\n".decode(self.encoding, "replace")
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not a known text encoding") from None

    def require_origin(self) -> None:
        if (self.input is None) == (self.table is None):
            raise InputError("give either --input or --table")


@dataclass(frozen=True)
class OutputSettings:
    """Output"""

    output: str | None = setting(None, "The folder for the results.")
    output_format: str = setting("parquet", "Format of the assignments.", str, ("parquet", "csv"))
    output_table: str | None = setting(
        None, "Write the assignments to this catalogue table instead of the folder."
    )
    overwrite: bool = setting(False, "Replace an earlier result.", bool)
    prediction_col: str = setting("prediction", "Name of the column that holds the cluster.")
    distance_col: str = setting("distance", "Name of the column that holds the distance to it.")
    max_invalid: float = setting(
        0.25, "Fail if more than this share of the rows gets no cluster.", float, **SHARE
    )

    def __post_init__(self) -> None:
        if self.output_table and self.output_format != "parquet":
            raise InputError("give either --output-table or --output-format")
        if len({self.prediction_col.lower(), self.distance_col.lower(), "reason", ""}) < 4:
            raise InputError(
                "--prediction-col and --distance-col need two different names, other than reason"
            )


@dataclass(frozen=True)
class FeatureSettings:
    """Features"""

    features: tuple[str, ...] = setting(
        (), "Columns to cluster on; the numeric ones if not given.", tuple
    )
    exclude: tuple[str, ...] = setting((), "Columns to leave out of the features.", tuple)
    categorical: tuple[str, ...] = setting(
        (), "Columns to use as categories, one-hot encoded inside the model.", tuple
    )
    id: str | None = setting(None, "The column that identifies a row; never a feature.")
    feature_names: str | None = setting(
        None, "A text file that names the positions of a vector or LIBSVM input, one a line."
    )


@dataclass(frozen=True)
class TrainSettings:
    """Training"""

    algorithm: str = setting("kmeans", "The algorithm.")
    warm_start: str | None = setting(
        None, "Start from this earlier result or model, which may be the output being replaced."
    )
    checkpoint_seconds: float = setting(30.0, "Least time between checkpoints of the fit.", float)
    report: bool = setting(True, _REPORT, bool)
    profile: tuple[str, ...] = setting(
        (), "Outcomes to compare the clusters on: rates, and shares of totals.", tuple
    )
    names: tuple[str, ...] = setting((), _NAMES, tuple)


@dataclass(frozen=True)
class PredictSettings:
    """Prediction"""

    model: str | None = setting(None, "A saved model, or the output folder that holds it.")
    flag_outliers: float | None = setting(
        None,
        "Add an outlier column: true beyond this quantile (such as 0.99) of the cluster's"
        " training distances, and in tiny clusters.",
        float,
        **SHARE,
    )
    tiny_cluster: float = setting(
        0.05,
        "A cluster is tiny if it trained on at most this share of the mean size.",
        float,
        **SHARE,
    )
    max_drift: float | None = setting(
        None,
        "Publish nothing, and end with status 3, if a column's drift is above this, such as 0.1.",
        float,
        **SHARE,
    )
    report: bool = setting(True, _REPORT, bool)
    names: tuple[str, ...] = setting((), _NAMES, tuple)


@dataclass(frozen=True)
class EvaluateSettings:
    """Evaluation"""

    prediction_col: str = setting("prediction", "The column that holds each row's cluster.")
    label_col: str | None = setting(None, "A column of true classes, to compare the clusters with.")
    model: str | None = setting(
        None,
        "A model that gives the features and scaling, and without --prediction-col the clusters.",
    )
    features: tuple[str, ...] = setting((), "The columns to measure distances in.", tuple)
    exclude: tuple[str, ...] = setting((), "Numeric columns that are not features.", tuple)
    categorical: tuple[str, ...] = setting((), "Features to one-hot encode.", tuple)
    weight_col: str | None = setting(None, "A column of row weights; the model's if not given.")
    scaling: str = setting("none", "How the features were scaled in training, if no model tells.")
    distance: str | None = setting(
        None, "Compare rows by position or direction.", str, ("euclidean", "cosine")
    )
    sample_size: int = setting(10_000, "The most rows in the classical silhouette.", int)
    seed: int = setting(0, "Decides which rows those are.", int)
    max_invalid: float = setting(
        0.25, "Fail if more than this share of rows is left out.", float, **SHARE
    )
    output: str | None = setting(None, "A folder for summary.json; without it, only print.")
    overwrite: bool = setting(False, "Replace an earlier result there.", bool)


@dataclass(frozen=True)
class StreamSettings:
    """Streaming"""

    output: str | None = setting(None, "The folder for the model and the checkpoint.")
    once: bool = setting(False, "Learn from what has arrived so far, and then stop.", bool)
    interval: float = setting(
        1.0, "Seconds between looks for new input.", float, at_least=0, at_most=10**8
    )
    files_per_batch: int | None = setting(
        None, "The most files in one batch.", int, at_least=1, below=2**31
    )
    warm_start: str | None = setting(None, "Start a new stream from this earlier result or model.")
    max_invalid: float = setting(
        0.25, "Stop if more than this share of a batch's rows is unusable.", float, **SHARE
    )
