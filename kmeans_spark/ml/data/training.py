"""From a DataFrame to checked, scaled rows that an algorithm can run on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from pyspark.sql import Column, DataFrame

from ...algorithms.columns import UsedColumns
from ...algorithms.sampling import collect
from ...distances import Distance
from ...engine.choose import stage
from ...engine.ingest import Report
from ...errors import InputError, NoRows
from ...memory import MemoryRows
from ...model.decoding import Decoder
from ...model.scaling import Scaling
from ...model.space import Space
from ...rows import Array, RowInfo, Rows
from ..model import ClusterModel
from ..params import InputOptions
from .columns import Features, column, field, number_type
from .limits import VALUES, SizeLimits, setting

M = TypeVar("M", bound=ClusterModel)
DRIVER_BYTES = "spark.kmeans.driverBytes"  # tables up to this size are fitted on the driver
_DRIVER_BYTES = 32 << 20


@dataclass(frozen=True)
class Training:
    """What `fit` works on."""

    rows: Rows  # scaled and prepared for the distance
    space: Space
    raw: RowInfo  # before scaling
    df: DataFrame | None = None
    invalid: int = 0
    source: Rows | None = None  # the rows before scaling
    most_values: int = VALUES  # in all the centres that are held at once
    unseen: dict[str, int] | None = None  # values outside an earlier model's categories, by column

    @property
    def most_centres(self) -> int:
        return max(1, self.most_values // self.raw.width)

    def narrowed(self, distance: Distance, start: Array | None = None) -> Training:
        """Without the columns that neither the points nor the starting centres use, if many."""
        columns = UsedColumns.of(self.raw, start)
        if not columns or self.source is None or self.space.scaling.shift is not None:
            return self
        space = replace(self.space, scaling=replace(self.space.scaling, columns=columns))
        return replace(self, rows=space.points(self.source, distance), space=space)

    def finished(self, model: M) -> M:
        """A model of these rows, with every column of the input."""
        if columns := self.space.scaling.columns:
            model._widen(columns)
            model._space = replace(model._space, scaling=replace(self.space.scaling, columns=None))
        return model

    @staticmethod
    def of(
        rows: Rows, options: InputOptions, names: list[str], earlier: Space | None = None
    ) -> Training:
        """Scale rows as the options say, or as an earlier model did."""
        distance = options._distance()
        if earlier:
            scaling = earlier.scaling
        else:
            scaling = Scaling.learn(rows, options.value(options.scaling), distance)
        space = Space.of(names, rows.info, scaling)
        return Training(space.points(rows, distance), space, rows.info, source=rows)


@contextmanager
def training(
    df: DataFrame,
    options: InputOptions,
    earlier: Space | None = None,
    features: Features | None = None,
    fill: Array | None = None,
    derived: int = 0,
    asked: tuple[int, str] | None = None,
    tag: Column | None = None,
) -> Iterator[Training]:
    """Stage the rows, and release them on leaving, however that happens.

    `features` replaces those that the options name, and `fill` the means to impute with.
    `derived` is the width of any rows that the caller will derive, which also take memory.
    `asked` replaces the options' own count of centres. `tag` is a whole number for each row.
    """
    if df.isStreaming:
        raise InputError("fit needs a batch DataFrame; for a stream, use StreamingKMeans.")
    features = features or Features.of(options, earlier.levels if earlier else ())
    features = features if earlier else features.learnt(df)
    with ExitStack() as staged:
        width = len(earlier.names) if earlier else None
        limit = setting(df, DRIVER_BYTES, _DRIVER_BYTES)
        limits = SizeLimits.of(df, asked or options._centres_asked(), options._distance().outside)
        limits.check(width or features.declared_width(df) or 0)
        decoder = Decoder(
            width, fill, limits, options.getHandleInvalid() == "impute" and fill is None
        )
        rows, report = _read(df, options, features, decoder, tag, staged, 0 if derived else limit)
        if rows.info.nbytes + 8 * derived * rows.info.count <= limit:
            rows = MemoryRows.split(collect(rows))
            staged.close()
        data = Training.of(rows, options, features.names(df, rows.info.width), earlier)
        space = replace(data.space, levels=features.levels)
        data = replace(data, invalid=report.census.invalid, unseen=features.unseen(report.census))
        yield replace(data, space=space, df=df, most_values=limits.values)


def _read(
    df: DataFrame,
    options: InputOptions,
    features: Features,
    plain: Decoder,
    tag: Column | None,
    staged: ExitStack,
    small_bytes: int,
) -> tuple[Rows, Report]:
    columns = [features.expression(df).alias("features")]
    weight, key = options.value(options.weightCol) or None, options.value(options.idCol)
    if weight:
        number_type(df, weight)
        columns.append(column(weight).cast("double").alias("weight"))
    if tag is not None:
        columns.append(tag.alias("tag"))
    if key:
        field(df, key)
    selected, distance = df.select(*columns), options._distance()
    policy = options.value(options.handleInvalid)

    def attempt(decoder: Decoder) -> tuple[Rows, Report]:
        staged.close()
        rows, report = stage(selected, decoder, small_bytes)
        staged.callback(rows.close)
        return rows, report

    decoder, width = features.decoder(plain), plain.width
    rows, report = attempt(decoder)
    widths = report.census.widths
    width = width or max(sorted(widths), key=lambda size: (size > 0, widths[size]), default=None)
    # Rare cases read the input again, once the first reading has shown how.
    if len(widths) > 1 and decoder.width is None:
        decoder = replace(decoder, width=width)
        rows, report = attempt(decoder)
    if decoder.survey and width and (report.census.incomplete or report.census.problems["null"]):
        fill = _means(report, features.names(df, width))
        rows, report = attempt(replace(decoder, width=width, fill=fill))
    census = report.census
    complaint = features.complaint(census, width, weight, distance.domain)
    if census.invalid and policy == "error":
        raise InputError(f'{complaint}. Fix the data, or set handleInvalid="skip" or "impute".')
    if report.info is None:
        reason = complaint or (f"all have weight 0 in column {weight!r}" if census.rows else "")
        raise NoRows(f"There are no rows to cluster{': ' * bool(reason)}{reason}.")
    return rows, report


def _means(report: Report, names: list[str]) -> Array:
    """Each column's mean over all its good values, in complete rows or not."""
    census, info = report.census, report.info
    sums, weights = (
        np.array([totals[j] for j in range(len(names))], np.float64)
        for totals in (census.good_sums, census.good_weights)
    )
    if info:
        sums, weights = sums + info.mean * info.weight, weights + info.weight
    if len(empty := np.flatnonzero(weights <= 1e-12 * weights.max())):
        raise InputError(
            f"Column {names[empty[0]]!r} has no value to impute from in its {census.rows:,} rows."
        )
    return sums / weights
