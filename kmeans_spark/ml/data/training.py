"""From a DataFrame to checked, scaled rows that an algorithm can run on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame

from ...algorithms.columns import UsedColumns
from ...algorithms.sampling import collect
from ...distances import Distance
from ...errors import InputError
from ...memory import MemoryRows
from ...model.decoding import Decoder
from ...model.predictor import Predictor
from ...model.scaling import Scaling
from ...model.space import Space
from ...rows import Array, RowInfo, Rows
from ..params import InputOptions
from .columns import coordinate_names, declared_width, learnt
from .limits import VALUES, SizeLimits, setting
from .reading import Reading

DRIVER_BYTES = "spark.kmeans.driverBytes"  # tables up to this size are fitted on the driver
_DRIVER_BYTES = 32 << 20


@dataclass(frozen=True)
class Training:
    """What `fit` works on."""

    rows: Rows  # the points: scaled, and prepared for the distance
    space: Space
    source: Rows  # the rows before that
    raw: RowInfo  # of those
    df: DataFrame | None = None
    invalid: int = 0
    most_values: int = VALUES  # in all the centres that are held at once
    unseen: dict[str, int] = field(default_factory=dict)  # rows, by category column

    @staticmethod
    def of(
        rows: Rows, options: InputOptions, names: list[str], earlier: Space | None = None
    ) -> Training:
        """Scale rows as the options say, or as an earlier model did."""
        distance, name = options.distance(), options.value(options.scaling)
        scaling = earlier.scaling if earlier else Scaling.learn(rows, name, distance)
        space = Space.of(names, rows.info, scaling)
        return Training(space.points(rows, distance), space, rows, rows.info)

    @property
    def most_centres(self) -> int:
        return max(1, self.most_values // self.raw.width)

    def narrowed(self, distance: Distance, start: Array | None = None) -> Training:
        """Without the columns that neither the points nor the starting centres use, if many."""
        columns = UsedColumns.of(self.raw, start)
        if not columns or self.space.scaling.shift is not None:
            return self
        space = replace(self.space, scaling=replace(self.space.scaling, columns=columns))
        return replace(self, rows=space.points(self.source, distance), space=space)


@contextmanager
def training(
    df: DataFrame,
    options: InputOptions,
    earlier: Space | None = None,
    like: Predictor | None = None,
    asked: tuple[int, str] | None = None,
    tag: Column | None = None,
) -> Iterator[Training]:
    """Stage the rows, and release them on leaving, however that happens.

    An `earlier` model's categories and scaling are reused. With `like`, so are its columns and the
    means that it imputes. `asked` replaces the options' own count of centres, and `tag` is a whole
    number to keep beside each row.
    """
    if df.isStreaming:
        raise InputError("fit needs a batch DataFrame; for a stream, use StreamingKMeans.")
    earlier, features = (
        (like.fitted.space, like.features) if like else (earlier, options.features())
    )
    if earlier:
        features = replace(features, levels=earlier.levels, dates=earlier.dates)
    else:
        features = learnt(features, df, options.values())
    width = len(earlier.names) if earlier else None
    limits = SizeLimits.of(df, asked or options.centres_asked())
    limits.check(width or declared_width(features, df) or 0)
    decoder = Decoder(width, like.fill if like else None, options.distance().outside, limits.check)
    small, derived = setting(df, DRIVER_BYTES, _DRIVER_BYTES), options.derived_width()
    with closing(Reading(df, options, features, tag, 0 if derived else small)) as reading:
        rows, census = reading.valid_rows(decoder)
        if rows.info.nbytes + 8 * derived * rows.info.count <= small:
            rows = MemoryRows.split(collect(rows))
            reading.close()
        data = Training.of(rows, options, coordinate_names(features, df, rows.info.width), earlier)
        space = replace(data.space, levels=features.levels, dates=dict(features.dates))
        data = replace(data, space=space, df=df)
        unseen = features.unseen(census)
        yield replace(data, invalid=census.invalid, most_values=limits.values, unseen=unseen)
